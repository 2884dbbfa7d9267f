"""Messages about undoing an import, shared by pages and commands."""

import shlex
from datetime import datetime, timedelta

from evalcore.core.errors import remedy
from evalcore.workspace.logs.undo import Undo


def undo_details(undo: Undo) -> list[str]:
    """Describe the effects of undoing an import, other than removing logs, one on each line."""
    details = {
        "Logs that stay, because a later import held them too": undo.kept,
        "Earlier logs that lose this import's updates": undo.reverted,
        "Cases that were made from the removed logs, and stay": undo.cases,
        "Audit labels on the removed logs, which go too": undo.labels,
    }
    lines = [f"{what}: {number:,}." for what, number in details.items() if number]
    if pull := undo.pull:
        again = how_to_pull_again(pull.source, pull.first, pull.last)
        lines.append(f"Later pulls leave these logs out. {again}")
    return lines


def how_to_pull_again(source: str, first: datetime, last: datetime) -> str:
    """Return instructions for restoring the traces of an undone pull."""
    return "To bring them back, " + remedy(
        terminal=f"run: evalcore logs pull {shlex.quote(source)} --since {first:%Y-%m-%d} "
        f"--until {last + timedelta(days=1):%Y-%m-%d}",
        app=f"pull with the period “Between two dates”, from {first:%Y-%m-%d} to {last:%Y-%m-%d}.",
    )
