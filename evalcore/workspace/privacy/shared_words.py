"""Masking the words that must not appear in topic names: personal names, and one user's words."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from sqlalchemy import func, select

from evalcore.core.words import UNSPACED_SCRIPTS
from evalcore.workspace.store.holdout_filter import held_out_logs
from evalcore.workspace.store.suites import SuiteStore
from evalcore.workspace.store.tables import LogRow
from evalcore.workspace.topics.vocabulary import Vocabulary
from evalcore.workspace.topics.words import CHARACTERS_READ, GAP

_RUN = re.compile(rf"(?P<unspaced>[{UNSPACED_SCRIPTS}]+)|[^\W{UNSPACED_SCRIPTS}]+")
"""A word, or a run of a script without spaces, in which each bigram counts as a word."""
ROWS_AT_ONCE = 20_000
MAX_RESENDS = 5
"""If logs have no user ids, a message repeated up to this often may be from one user."""


def shareable(suite: SuiteStore, groups: Sequence[Sequence[str]]) -> list[list[str]]:
    """Remove held-out messages from each group, and mask the private words in the others.

    A word is private if it may be part of a person's name, or if no two people used it in logs that
    are not held out. A person is a user or, if the logs have at most one user, a conversation.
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
        [_mask_words(vocabulary.masked(text), unshared) for text in group]
        for group, vocabulary in zip(shown, map(Vocabulary, shown), strict=True)
    ]


def _messages(suite: SuiteStore) -> Iterator[tuple[str, str]]:
    """Yield the sender and the words of each log that is not held out, skipping likely resends."""
    with suite.reading() as session:
        users = select(func.count(func.coalesce(LogRow.user, "").distinct())).where(suite.live_logs)
        has_users = session.scalars(users).one() > 1
        user = func.coalesce(LogRow.user, LogRow.conversation)
        person = user if has_users else LogRow.conversation
        logs = select(person, LogRow.words).where(suite.live_logs, ~held_out_logs(suite))
        found = session.connection().execute(logs.execution_options(yield_per=ROWS_AT_ONCE))
        times = Counter[int]()
        for name, text in found:
            times[hash(text)] += 1
            if has_users or not 1 < times[hash(text)] <= MAX_RESENDS:
                yield name, text


def _words(text: str) -> Iterator[str]:
    for run in _RUN.finditer(text[:CHARACTERS_READ].casefold()):
        yield from _bigrams(run[0]) if run["unspaced"] else [run[0]]


def _bigrams(run: str) -> list[str]:
    return [run[start : start + 2] for start in range(max(1, len(run) - 1))]


def _mask_words(text: str, private: set[str]) -> str:
    """Replace each run of private words in a text with a gap marker."""

    def mask(run: re.Match[str]) -> str:
        if not run["unspaced"]:
            return GAP if run[0].casefold() in private else run[0]
        shared = [pair not in private for pair in _bigrams(run[0])]
        kept = (any(shared[max(0, index - 1) : index + 1]) for index in range(len(run[0])))
        return "".join(each if keep else GAP for each, keep in zip(run[0], kept, strict=True))

    return re.sub(rf"{GAP}(\W*{GAP})+", GAP, _RUN.sub(mask, text[:CHARACTERS_READ]))
