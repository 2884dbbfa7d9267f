"""Reading a file of cases in a test. The files in `faults/` were written by a model."""

from pathlib import Path

from evalcore.cases import Case
from evalcore.files.interop.reader import foreign_cases
from evalcore.files.tables.rows import Rejected

FAULTS = Path(__file__).parent / "faults"


def sorted_out(source, **mapping):
    """Return a file's cases, its rejected rows and its warnings."""
    found = list(foreign_cases(source, mapping))
    return [[each for each in found if isinstance(each, kind)] for kind in (Case, Rejected, str)]
