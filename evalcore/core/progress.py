"""How long work reports where it stands."""

from collections.abc import Callable

Progress = Callable[[str, int, int], None]
"""Called with the step's name, the units done and the units in all."""


def silent(step: str, done: int, total: int) -> None:
    """Report nothing."""
