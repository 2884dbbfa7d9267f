"""The parts of the pages that audit the judge."""
