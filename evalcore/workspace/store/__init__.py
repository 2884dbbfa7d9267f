"""Tables, migrations and the workspace."""
