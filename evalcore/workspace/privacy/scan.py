"""Scanning cases for people's names with the local model, and storing the results."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache

from evalcore.core.cases import Case
from evalcore.core.progress import Progress, silent
from evalcore.models import ner
from evalcore.workspace.cases.drafts import REVIEW_DRAFTS
from evalcore.workspace.cases.queries import StoredCase
from evalcore.workspace.cases.records import case_rows
from evalcore.workspace.privacy.case_texts import CaseTexts
from evalcore.workspace.privacy.detection import names_in_fields
from evalcore.workspace.privacy.findings import Scan, SharedScan, name_words
from evalcore.workspace.privacy.shared_texts import SharedText
from evalcore.workspace.proposals.suggestion_requests import suggestions_for_draft
from evalcore.workspace.store.suites import SuiteStore
from evalcore.workspace.store.tables import LIVE, WAITING, CaseRow, State
from evalcore.workspace.topics.vocabulary import Vocabulary, is_listed_name

_WORD = re.compile(r"[^\W\d_]{2,}")
_HANDLE = re.compile(r"(?<![^\W_])([^\W\d_]{2,})[._]([^\W\d_]{2,})(?=[._]?\d)")
_SENTENCE_START = re.compile(r"(?:^|[.!?\n])\W*$")
_INTRODUCTION = re.compile(
    r"\b(?:name(?: is|'s)?|named|i am|i['’]?m|this is|it['’]?s|call(?:ed| me)?|ask|tell|text"
    r"|mrs?|ms|dr|dear|regards|thanks)\W+$",
    re.IGNORECASE,
)
_LOOK_BACK = 20


class NameReader:
    """Reads texts with the model, each only once, since cases often share a system prompt."""

    def __init__(self) -> None:
        self._names: dict[str, list[str]] = {}

    def read(self, texts: Iterable[str]) -> None:
        """Read new texts. A name needs a plausible word, so a text with none skips the model."""
        new = {text: _plausible_words(text) for text in set(texts).difference(self._names)}
        self._names |= {text: _handles(text) for text in new}
        worth_reading = [text for text, places in new.items() if places]
        for text, spans in zip(worth_reading, ner.find_people(worth_reading), strict=True):
            self._names[text] += [
                text[start:end]
                for start, end in spans
                if not new[text].isdisjoint(range(start, end))
            ]

    def names_in(self, texts: list[str], in_fields: Iterable[str] = ()) -> list[str]:
        """Return the names in texts, and those words of any name that are safe in lower case."""
        self.read(texts)
        names = [name for text in texts for name in self._names[text]]
        words = (word for name in (*names, *in_fields) for word in name_words(name))
        return [*names, *(word.lower() for word in words if not ner.is_common_word(word))]


def _plausible_words(text: str) -> set[int]:
    """Return where the words start that could be part of a name.

    The model takes most unknown words for names, typos and brands among them. So a word in lower
    case counts only if it is a listed name, or follows an introduction such as "my name is".
    """
    return {word.start() for word in _WORD.finditer(text) if _is_plausible(word, text)}


def _is_plausible(word: re.Match[str], text: str) -> bool:
    before = max(0, word.start() - _LOOK_BACK), word.start()
    is_lower = word[0][0].islower()
    if not (is_lower or _SENTENCE_START.search(text, *before)):
        return True
    if (is_lower and ner.is_common_word(word[0])) or _is_ordinary(word[0].lower()):
        return False
    return not is_lower or is_listed_name(word[0]) or bool(_INTRODUCTION.search(text, *before))


@lru_cache(maxsize=65_536)
def _is_ordinary(word: str) -> bool:
    """Whether a word is in the dictionary and is no usual name, as "billing" is."""
    return Vocabulary().masked(word) == word


def _handles(text: str) -> list[str]:
    """Return the user names, such as `lucas.brown47`, that are two listed names and a number."""
    return [
        " ".join(words)
        for words in _HANDLE.findall(text)
        if all(map(is_listed_name, words)) and not ner.is_common_word(words[0])
    ]


CASES_AT_ONCE = 8
"""So few that a reviewer soon has the first case's findings, and a kill loses little."""
STEP = "Looking for names"

Unread = tuple[int, list[str], list[str]]
"""A case's key, the texts that the model has yet to read, and the names in its fields."""


def scan_cases(suite: SuiteStore, progress: Progress = silent) -> int:
    """Scan what is new in the waiting and approved cases, and return how many cases that was.

    Waiting cases come first, in the queue's order. With nothing new, no model is loaded.
    """
    with suite.reading() as session:
        rows = case_rows(session, suite, CaseRow.state.in_(LIVE))
        rows = sorted(rows, key=lambda row: row.state not in WAITING)
        unread = [_unread(row, _versions(suite, row)) for row in rows]
    return _scan(suite, unread, progress)


def scan_export(
    suite: SuiteStore, cases: Sequence[Case], shared: Sequence[SharedText], progress: Progress
) -> None:
    """Scan these revisions of the suite's cases, and these shared texts."""
    with suite.reading() as session:
        rows = {row.id: row for row in case_rows(session, suite)}
        unread = [_unread(rows[case.id], [CaseTexts(case)]) for case in cases]
    _scan(suite, unread, progress)
    if texts := [each.prose for each in shared]:
        names = NameReader().names_in(texts)
        with suite.writing() as session:
            SharedScan.of_suite(session, suite).adding(texts, names).save_for_suite(session, suite)


def _scan(suite: SuiteStore, unread: Iterable[Unread], progress: Progress) -> int:
    waiting, reader = [(key, texts, names) for key, texts, names in unread if texts], NameReader()
    for start in range(0, len(waiting), CASES_AT_ONCE):
        progress(STEP, start, len(waiting))
        batch = waiting[start : start + CASES_AT_ONCE]
        reader.read(text for _, texts, _ in batch for text in texts)
        names = {key: reader.names_in(texts, in_fields) for key, texts, in_fields in batch}
        with suite.writing() as session:
            for key, texts, _ in batch:
                row = session.get_one(CaseRow, key)
                if row.state != State.ERASED:  # It may have been erased meanwhile.
                    Scan.of(row).adding(texts, names[key]).save(row)
    return len(waiting)


def _versions(suite: SuiteStore, row: CaseRow) -> list[CaseTexts]:
    """Return the texts of a case as it is now, as it was approved, and as it is being edited."""
    entry = StoredCase.of(row)
    versions = [CaseTexts(entry.case, entry.offered)]
    if entry.approved and row.approved_revision != row.revision:
        versions.append(CaseTexts(entry.approved))
    if entry.draft:
        draft = REVIEW_DRAFTS.open(row).draft.case
        versions.append(CaseTexts(draft, suggestions_for_draft(suite, entry, draft)))
    return versions


def _unread(row: CaseRow, versions: Sequence[CaseTexts]) -> Unread:
    unread = Scan.of(row).unread(text for each in versions for text in each.prose)
    return row.key, unread, [name for each in versions for name in names_in_fields(each) if unread]
