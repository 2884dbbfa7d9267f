"""The description of an erasure, shared by pages and commands."""

from collections.abc import Sequence

from evalcore.core.text import count
from evalcore.workspace.privacy.erasure_plan import Erasure


def erasure_lines(erasure: Erasure) -> list[str]:
    """Describe an erasure: its counts, each effect with its reason, and what it can't reach."""
    lists: dict[str, Sequence[object]] = {
        "Cases that stay, with the same message but another source": erasure.same_message,
        "Exported versions that hold the text, whose files you must replace": erasure.versions,
        "These may hold it too": erasure.elsewhere,
        "Jobs that are stopped": erasure.jobs,
    }
    return [
        f"{count(len(erasure.logs), 'log')} and {count(len(erasure.cases), 'case')}.",
        *(f"{effect.what}. {effect.why}" for effect in erasure.effects),
        *(f"{name}: {', '.join(map(str, items))}." for name, items in lists.items() if items),
    ]
