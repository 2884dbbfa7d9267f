"""Keeping people's names, one person's words and held-out logs out of the names of topics."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from sqlalchemy import func, select

from evalcore.workspace.store.holdout_filter import held_out_logs
from evalcore.workspace.store.suites import SuiteStore
from evalcore.workspace.store.tables import LogRow
from evalcore.workspace.topics.vocabulary import Vocabulary
from evalcore.workspace.topics.words import CHARACTERS_READ, GAP, UNSPACED_SCRIPTS

_RUN = re.compile(rf"(?P<unspaced>[{UNSPACED_SCRIPTS}]+)|[^\W{UNSPACED_SCRIPTS}]+")
"""In a script that has no spaces, two characters stand in for a word."""
ROWS_AT_ONCE = 20_000
MOST_RESENT = 5
"""Where logs name no users, a message that came this often may be one person's, sent again."""


def shareable(suite: SuiteStore, groups: Sequence[Sequence[str]]) -> list[list[str]]:
    """Return groups of messages without the held-out ones, and with gaps for private words.

    A word is private if it may be part of a person's name, or if no two people used it in logs
    that are not held out. A person is a user or, where the logs name none or only one, a
    conversation.
    """
    texts = {text for group in groups for text in group}
    unshared = {word for text in texts for word in _words(text)}
    first_used_by: dict[str, str] = {}
    visible = set()
    for person, text in _messages(suite):
        if text in texts:
            visible.add(text)
        for word in unshared.intersection(_words(text)):
            if first_used_by.setdefault(word, person) != person:
                unshared.remove(word)
    shown = [[text for text in group if text in visible] for group in groups]
    return [
        [_masked(vocabulary.masked(text), unshared) for text in group]
        for group, vocabulary in zip(shown, map(Vocabulary, shown), strict=True)
    ]


def _messages(suite: SuiteStore) -> Iterator[tuple[str, str]]:
    with suite.reading() as session:
        users = select(func.count(func.coalesce(LogRow.user, "").distinct())).where(suite.live_logs)
        has_users = session.scalars(users).one() > 1
        person = (
            func.coalesce(LogRow.user, LogRow.conversation) if has_users else LogRow.conversation
        )
        logs = select(person, LogRow.words).where(suite.live_logs, ~held_out_logs(suite))
        found = session.connection().execute(logs.execution_options(yield_per=ROWS_AT_ONCE))
        times = Counter[int]()
        for name, text in found:
            times[hash(text)] += 1
            if has_users or not 1 < times[hash(text)] <= MOST_RESENT:
                yield name, text


def _words(text: str) -> Iterator[str]:
    for run in _RUN.finditer(text[:CHARACTERS_READ].casefold()):
        yield from _pairs(run[0]) if run["unspaced"] else [run[0]]


def _pairs(run: str) -> list[str]:
    return [run[start : start + 2] for start in range(max(1, len(run) - 1))]


def _masked(text: str, private: set[str]) -> str:
    def mask(run: re.Match[str]) -> str:
        if not run["unspaced"]:
            return GAP if run[0].casefold() in private else run[0]
        shared = [pair not in private for pair in _pairs(run[0])]
        kept = (any(shared[max(0, place - 1) : place + 1]) for place in range(len(run[0])))
        return "".join(each if keep else GAP for each, keep in zip(run[0], kept, strict=True))

    return re.sub(rf"{GAP}(\W*{GAP})+", GAP, _RUN.sub(mask, text[:CHARACTERS_READ]))
