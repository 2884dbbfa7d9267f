"""What is waiting, in the words that pages and commands share."""

from evalcore.status import Due
from evalcore.store.tables import now


def due_phrase(due: Due) -> str:
    if due.on == now().date():
        return "due today"
    return f"{'overdue since' if due.is_due else 'due on'} {due.on.day} {due.on:%B %Y}"
