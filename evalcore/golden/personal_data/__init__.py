"""Personal data in cases: finding it, replacing it, and keeping it out of exports."""
