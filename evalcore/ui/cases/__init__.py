"""Components that display and edit a golden case."""
