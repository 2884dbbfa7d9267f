"""Reading a file of cases in a test. The files in `faults/` were written by a model."""

from pathlib import Path

from evalcore.formats.other_tools.conversion import FileCase, grouped_warnings
from evalcore.formats.other_tools.reader import foreign_cases
from evalcore.formats.tables.rows import Rejected

FAULTS = Path(__file__).parent / "faults"


def sorted_out(source, **mapping):
    """Return a file's cases, its rejected rows and its warnings."""
    found = list(foreign_cases(source, mapping))
    cases, rejected, warnings = (
        [each for each in found if isinstance(each, kind)] for kind in (FileCase, Rejected, str)
    )
    return [each.case for each in cases], rejected, grouped_warnings(cases) + warnings


def released_ids(source):
    """Return the ids that release 0.2.0 gave a file's cases."""
    return [each.released_id for each in foreign_cases(source) if isinstance(each, FileCase)]
