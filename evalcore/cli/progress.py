"""Progress and warnings, on stderr: a bar in a terminal, and an occasional line in a log."""

import logging
import os
import time
from typing import IO, Self

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

from evalcore.evals.reports.terminal import plain

SECONDS_BETWEEN_LINES = 10


class QuietConsole(Console):
    """A console that falls silent when its reader has gone, where Rich's own would exit with 1."""

    def on_broken_pipe(self) -> None:
        self.quiet = True
        discard(self.file)


def discard(stream: IO[str]) -> None:
    """Send a stream's further output nowhere, so that flushing it at the exit can't fail."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


class StatusLine(logging.Handler):
    """A `Progress` on stderr. While it is entered, it also shows the library's warnings."""

    def __init__(self) -> None:
        super().__init__()
        self._console = QuietConsole(stderr=True)
        columns = TextColumn("{task.description}"), BarColumn(), MofNCompleteColumn()
        self._bar = Progress(*columns, TimeElapsedColumn(), console=self._console, transient=True)
        self._task = self._bar.add_task("")
        self._last_line = time.monotonic()

    def __enter__(self) -> Self:
        logging.getLogger("evalcore").addHandler(self)
        return self

    def __exit__(self, *exception: object) -> None:
        logging.getLogger("evalcore").removeHandler(self)
        if self._bar.live.is_started:
            self._bar.stop()

    def __call__(self, step: str, done: int, total: int) -> None:
        if self._console.is_terminal:
            self._bar.update(self._task, description=step, completed=done, total=total)
            self._bar.start()
        elif time.monotonic() - self._last_line > SECONDS_BETWEEN_LINES:
            self._last_line = time.monotonic()
            self.say(f"{step}: {done:,} of {total:,}")

    def emit(self, record: logging.LogRecord) -> None:
        self.say(record.getMessage(), "yellow")

    def say(self, message: str, style: str = "") -> None:
        self._console.print(plain(message, style), soft_wrap=True)
