"""What is done to logs, in the words that pages and commands share."""

from evalcore.logs.undo import Undo


def undo_details(undo: Undo) -> list[str]:
    """Say what an undo does besides removing logs."""
    details = {
        "Logs that stay, because a later import held them too": undo.kept,
        "Earlier logs that lose this import's updates": undo.reverted,
        "Cases that were made from the removed logs, and stay": undo.cases,
    }
    return [f"{what}: {number:,}." for what, number in details.items() if number]
