"""The callback by which long operations report their progress."""

from collections.abc import Callable

Progress = Callable[[str, int, int], None]
"""Called with the step's name, the units done and the total units."""


def silent(step: str, done: int, total: int) -> None:
    """Ignore a progress report."""
