"""A run's finished work, kept until the run ends so that a killed one can go on."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from filelock import FileLock, Timeout
from pydantic import TypeAdapter, ValidationError

from evalcore.results import Trial

_ENTRY = TypeAdapter(tuple[str, int, Trial])


class Journal:
    """One line for each answer and each scored trial. A later line replaces an earlier one."""

    def __init__(self, stream: IO[bytes] | None, *, replaces_unfinished: bool = False) -> None:
        self._stream = stream
        self.replaces_unfinished = replaces_unfinished
        self.earlier: dict[tuple[str, int], Trial] = {}
        self.finished = False
        if stream:
            stream.seek(0)
            for line in stream:
                with suppress(ValidationError):  # A kill can cut the last line short.
                    case_id, number, trial = _ENTRY.validate_json(line)
                    trial.cached = True
                    trial.target_spend.new_cost = trial.judge_spend.new_cost = 0.0
                    self.earlier[case_id, number] = trial

    def write(self, case_id: str, number: int, trial: Trial) -> None:
        if self._stream:
            self._stream.write(b"\n" + _ENTRY.dump_json((case_id, number, trial)))
            self._stream.flush()


@contextmanager
def open_journal(workspace: Path, run_key: str, *, resume: bool) -> Iterator[Journal]:
    """Open the journal of a run, under a lock.

    A twin of a run that is still going gets no journal, so neither takes the other's outputs.
    """
    path = workspace / "journal" / f"{run_key}.jsonl"
    path.parent.mkdir(exist_ok=True)
    lock = FileLock(path.with_suffix(".lock"))
    if not _acquired(lock):
        yield Journal(None)
        return
    try:
        is_unfinished = path.exists() and path.stat().st_size > 0
        with path.open("a+b" if resume else "w+b") as stream:
            journal = Journal(stream, replaces_unfinished=is_unfinished and not resume)
            yield journal
        if journal.finished:
            path.unlink(missing_ok=True)  # An erasure deletes the journals.
    finally:
        lock.release()


def _acquired(lock: FileLock) -> bool:
    try:
        lock.acquire(blocking=False)
    except Timeout:
        return False
    return True
