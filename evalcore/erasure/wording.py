"""An erasure in words."""

from collections.abc import Sequence

from evalcore.erasure.reach import Erasure
from evalcore.text import count, listing


def erasure_lines(erasure: Erasure) -> list[str]:
    """Return the counts, and then a line for each list that is not empty."""
    lists: dict[str, Sequence[object]] = {
        "Cases": erasure.cases,
        "Exported versions that hold the text, whose files you must replace": erasure.versions,
        "These may hold it too": erasure.elsewhere,
        "Jobs that are stopped": erasure.jobs,
    }
    found = (f"{name}: {listing(map(str, some), 50)}." for name, some in lists.items() if some)
    return [f"{count(len(erasure.logs), 'log')} and {count(len(erasure.cases), 'case')}.", *found]
