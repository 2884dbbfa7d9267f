"""Drawing a random sample of logged answers, without reading every log."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from itertools import islice

import numpy as np
from sqlalchemy import func, select
from sqlalchemy.orm import Session

from evalcore.core.messages import Response
from evalcore.workspace.logs.log import LogTurn, proposed_turn
from evalcore.workspace.logs.search import StoredLog
from evalcore.workspace.store.database import KEYS_AT_ONCE
from evalcore.workspace.store.holdout_filter import held_out_logs
from evalcore.workspace.store.suites import SuiteStore
from evalcore.workspace.store.tables import ImportRow, LogRow


@dataclass(frozen=True)
class LoggedAnswer:
    """The answered turn of a log. `at` is the log's time or, without one, that of its import."""

    source: StoredLog
    at: datetime

    @cached_property
    def turn(self) -> LogTurn:
        return proposed_turn(self.source.log)

    @cached_property
    def response(self) -> Response:
        return self.turn.response


def conversations_of(logs: Iterable[tuple[str | None, str]]) -> list[str]:
    """Name the conversation of each log, given its stored conversation and its words.

    Logs with no conversation id share one if they open alike. A repeat of the same words in one
    conversation is therefore taken for another person's.
    """
    repeats, names = Counter[tuple[str | None, str]](), []
    for conversation, words in logs:
        repeats[conversation, words] += 1
        names.append(f"{conversation}:{repeats[conversation, words]}")
    return names


def draw_answers(
    suite: SuiteStore,
    size: int,
    since: datetime | None = None,
    imports: Collection[int] | None = None,
    seed: int = 0,
) -> list[LoggedAnswer]:
    """Draw up to `size` logs that have an answer, and that reveal no held-out case.

    A log's place in the draw depends on its key and the seed alone, so a larger sample contains a
    smaller one, and new logs displace few of the old.
    """
    at = func.coalesce(LogRow.timestamp, ImportRow.at)
    logs = select(LogRow, at).join(ImportRow).where(suite.live_logs, ~held_out_logs(suite))
    logs = logs if since is None else logs.where(at >= since)
    logs = logs if imports is None else logs.where(LogRow.import_key.in_(imports))

    def answers(session: Session) -> Iterator[LoggedAnswer]:
        keys, start, step = _shuffled_keys(session, suite, imports, seed), 0, size
        while batch := keys[start : start + min(step, KEYS_AT_ONCE)].tolist():
            found = {r.key: (r, t) for r, t in session.execute(logs.where(LogRow.key.in_(batch)))}
            for row, time in (found[key] for key in batch if key in found):
                answer = LoggedAnswer(StoredLog.of(row), time)
                if answer.turn.output is not None or answer.turn.tools:
                    yield answer
            start, step = start + len(batch), step if start == 0 else 2 * len(batch)

    with suite.reading() as session:
        return sorted(islice(answers(session), size), key=lambda each: each.source.key)


def _shuffled_keys(
    session: Session, suite: SuiteStore, imports: Collection[int] | None, seed: int
) -> np.ndarray:
    """Return every key from the first log of the imports to the last, in a pseudo-random order."""
    ends = [
        select(end(LogRow.key)).filter_by(import_key=ImportRow.key).scalar_subquery()
        for end in (func.min, func.max)
    ]
    ranges = select(*ends).select_from(ImportRow).filter_by(suite_key=suite.key)
    ranges = ranges if imports is None else ranges.where(ImportRow.key.in_(imports))
    known = [key for row in session.execute(ranges) for key in row if key]
    keys = np.arange(min(known, default=1), max(known, default=0) + 1, dtype=np.uint64)
    mixed = (keys + np.uint64(seed << 32)) * np.uint64(0x9E3779B97F4A7C15)  # SplitMix64.
    for shift, factor in (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB):
        mixed = (mixed ^ (mixed >> np.uint64(shift))) * np.uint64(factor)
    return keys[np.argsort(mixed)]
