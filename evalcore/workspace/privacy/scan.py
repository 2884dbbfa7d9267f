"""Scanning cases and shared texts for personal names with the local model.

A shared text is exported but belongs to no single case, such as a criterion or a topic's name. A
finding in one is replaced with a placeholder such as [NAME], since no customer sends that text.
"""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from evalcore.core.cases import FAILURE_MODE, Case
from evalcore.core.progress import Progress, silent
from evalcore.core.text import shorten, strings_in, words_in
from evalcore.core.words import ENGLISH, language_of, stop_words
from evalcore.formats.manifest import Manifest
from evalcore.models import ner
from evalcore.workspace.cases.drafts import REVIEW_DRAFTS
from evalcore.workspace.cases.queries import StoredCase
from evalcore.workspace.cases.records import case_rows, lineage_of
from evalcore.workspace.privacy.case_texts import CaseTexts, id_as_text, rewrite_value
from evalcore.workspace.privacy.detection import findings_in, names_in_fields
from evalcore.workspace.privacy.findings import (
    Finding,
    Matcher,
    Review,
    Scan,
    SharedScan,
    id_words,
    name_words,
)
from evalcore.workspace.proposals.suggestion_requests import suggestions_for_draft
from evalcore.workspace.store.suites import SuiteStore
from evalcore.workspace.store.tables import LIVE, WAITING, CaseRow, State
from evalcore.workspace.topics.vocabulary import Vocabulary, is_listed_name

_WORD = re.compile(r"[^\W\d_]{2,}")
_HANDLE = re.compile(r"(?<![^\W_])([^\W\d_]{2,})[._]([^\W\d_]{2,})(?=[._]?\d)")
_SENTENCE_START = re.compile(r"(?:^|[.!?\n])\W*$")
_FOREIGN_TITLE = re.compile(
    r"\b(?:herrn?|frau|sra?\.|se(?:ñ|nh)ora?|monsieur|madame|mme|signora?|meneer|mevrouw) \Z", re.I
)
_INTRODUCTION = re.compile(
    r"\b(?:name(?: is|'s)?|named|i am|i['’]?m|this is|it['’]?s|call(?:ed| me)?|ask|tell|text"
    r"|mrs?|ms|dr|dear|regards|thanks)\W+$",
    re.IGNORECASE,
)
_LOOK_BACK = 20
BATCH_SIZE = 8
"""Batches are small, so that the first findings appear soon and an interruption loses little."""
STEP = "Looking for names"
Unread = tuple[int, list[str], list[str]]
"""A case's key, the texts that the model has yet to read, and the names in its fields."""
OTHER_ID = "The id of a case that is not exported"


@dataclass(frozen=True)
class SharedText:
    """A shared text, with a description of where it appears in an export."""

    place: str
    text: str

    @property
    def is_id(self) -> bool:
        return self.place == OTHER_ID

    @property
    def prose(self) -> str:
        """The text in the form that the model reads."""
        return id_as_text(self.text) if self.is_id else self.text


class NameReader:
    """Finds personal names with the model, caching by text, since cases often share a prompt."""

    def __init__(self) -> None:
        self._names: dict[str, list[str]] = {}

    def read(self, texts: Iterable[str]) -> None:
        """Run the model on the texts that are not cached and have a word that could be a name."""
        new = {text: _plausible_words(text) for text in set(texts).difference(self._names)}
        self._names |= {text: _handles(text) for text in new}
        worth_reading = [text for text, places in new.items() if places]
        for text, spans in zip(worth_reading, ner.find_people(worth_reading), strict=True):
            self._names[text] += [
                text[start:end]
                for start, end in spans
                if not new[text].isdisjoint(range(start, end))
                and (language_of(text) == ENGLISH or _is_foreign_name(text, start, end))
            ]

    def names_in(self, texts: list[str], in_fields: Iterable[str] = ()) -> list[str]:
        """Return the names in the texts, plus each uncommon word of any name in lower case."""
        self.read(texts)
        names = [name for text in texts for name in self._names[text]]
        words = (word for name in (*names, *in_fields) for word in name_words(name))
        return [*names, *(word.lower() for word in words if not ner.is_common_word(word))]


def _plausible_words(text: str) -> set[int]:
    """Return the start positions of the words that could be part of a name.

    The model takes most unknown words for names, including typos and brands. So a word in lower
    case counts only if it is a listed name, or follows an introduction such as "my name is".
    """
    return {word.start() for word in _WORD.finditer(text) if _is_plausible(word, text)}


def _is_foreign_name(text: str, start: int, end: int) -> bool:
    """Whether a span outside English has a listed name, two capitals, or a title before it.

    The model reads only English, and takes many other words for names, such as German nouns.
    """
    common = stop_words(language_of(text))
    words = [word for word in _WORD.findall(text, start, end) if word.casefold() not in common]
    is_titled = _FOREIGN_TITLE.search(text, max(0, start - _LOOK_BACK), start)
    named = words if text.islower() else list(filter(str.istitle, words))
    return bool(is_titled) or any(map(is_listed_name, named)) or sum(map(str.istitle, words)) > 1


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
    """Whether a word, such as "billing", is in the dictionary and is not a common name."""
    return Vocabulary().masked(word) == word


def _handles(text: str) -> list[str]:
    """Return the user names, such as `lucas.brown47`, that are two listed names and a number."""
    return [
        " ".join(words)
        for words in _HANDLE.findall(text)
        if all(map(is_listed_name, words)) and not ner.is_common_word(words[0])
    ]


def scan_cases(suite: SuiteStore, progress: Progress = silent) -> int:
    """Scan the unread texts of waiting and approved cases, and return how many cases had any.

    Waiting cases come first, in queue order. If nothing is unread, no model is loaded.
    """
    with suite.reading() as session:
        rows = case_rows(session, suite, CaseRow.state.in_(LIVE))
        rows = sorted(rows, key=lambda row: row.state not in WAITING)
        unread = [_unread(row, _revision_texts(suite, row)) for row in rows]
    return _scan(suite, unread, progress)


def scan_export(
    suite: SuiteStore, cases: Sequence[Case], shared: Sequence[SharedText], progress: Progress
) -> None:
    """Scan the case revisions and shared texts of an export, and store the names found."""
    with suite.reading() as session:
        rows = {row.id: row for row in case_rows(session, suite)}
        unread = [_unread(rows[case.id], [CaseTexts(case)]) for case in cases]
    _scan(suite, unread, progress)
    if texts := [each.prose for each in shared]:
        names = NameReader().names_in(texts)
        with suite.writing() as session:
            SharedScan.of_suite(session, suite).adding(texts, names).save_for_suite(session, suite)


def _scan(suite: SuiteStore, unread: Iterable[Unread], progress: Progress) -> int:
    """Run the model on the unread texts, store each case's scan, and return the number of cases."""
    waiting, reader = [(key, texts, names) for key, texts, names in unread if texts], NameReader()
    for start in range(0, len(waiting), BATCH_SIZE):
        progress(STEP, start, len(waiting))
        batch = waiting[start : start + BATCH_SIZE]
        reader.read(text for _, texts, _ in batch for text in texts)
        names = {key: reader.names_in(texts, in_fields) for key, texts, in_fields in batch}
        with suite.writing() as session:
            for key, texts, _ in batch:
                row = session.get_one(CaseRow, key)
                if row.state != State.ERASED:  # It may have been erased meanwhile.
                    Scan.of(row).adding(texts, names[key]).save(row)
    return len(waiting)


def _revision_texts(suite: SuiteStore, row: CaseRow) -> list[CaseTexts]:
    """Return the texts of a case's latest revision, its approved revision and its draft."""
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


def shared_texts(cases: Sequence[Case], manifest: Manifest | None) -> list[SharedText]:
    """List the distinct shared texts in these cases and their manifest."""
    places = [*_texts_in_cases(cases), *(_texts_in_manifest(manifest) if manifest else ())]
    own_ids = {(OTHER_ID, case.id) for case in cases}
    distinct: dict[tuple[bool, str], SharedText] = {}
    for place, values in places:
        for text in strings_in(values):
            if text.strip() and (place, text) not in own_ids:
                distinct.setdefault((place == OTHER_ID, text), SharedText(place, text))
    return list(distinct.values())


def shared_findings(
    source: SharedText,
    scan: SharedScan,
    patterns: Mapping[str, str],
    names_by_word: Mapping[str, Collection[Finding]],
) -> list[Finding]:
    """Return a shared text's unreviewed findings. `names_by_word` indexes the names in cases."""
    text, words = source.prose, id_words(source.prose)
    own = Scan(names=tuple(name for name in scan.names if words & id_words(name)))
    candidates = {
        *findings_in(Case(id="0", input=text), own, patterns).in_text,
        *(name for word in words for name in names_by_word.get(word, ())),
    }
    found = {
        Finding(kind=each.kind, text=text[start:end])
        for each in candidates
        if each.kind != "placeholder"
        for start, end in Matcher([each], scan.kept).spans(text)
    }
    kept = set(map(str.lower, scan.kept))
    unreviewed = (each for each in found if each.text.lower() not in kept)
    return sorted(unreviewed, key=lambda each: (each.text, each.kind))


def _texts_in_cases(cases: Sequence[Case]) -> Iterator[tuple[str, object]]:
    for case in cases:
        yield _describe("category", case.category), case.category
        yield OTHER_ID, [case.family, lineage_of(case).get("parent")]
        for each in case.shared_criteria:
            texts = [each.name, each.rubric, each.must_not_contain, each.replaces]
            yield _describe("shared criterion", each.name), texts
        yield "The name of a failure mode", case.metadata.get(FAILURE_MODE)


def _texts_in_manifest(manifest: Manifest) -> Iterator[tuple[str, object]]:
    for each in manifest.criteria or ():
        texts = [each.name, each.rubric, each.must_not_contain, each.replaces, each.categories]
        yield _describe("shared criterion", each.name), texts
    for category in manifest.categories or ():
        yield _describe("category", category.name), [category.name, category.description]
    for topic in manifest.topics:
        yield _describe("topic", topic.name), topic.name
        yield _describe("theme", topic.theme), topic.theme
    yield "The suite's description", manifest.settings.get("description")
    yield "The suite's default rubric", manifest.settings.get("default_rubric")
    yield "The name of the suite or its version", [manifest.suite, manifest.version_name]
    yield OTHER_ID, manifest.ledger.been_in_dev


def _describe(noun: str, name: str) -> str:
    return f"The {noun} “{shorten(name, 60)}”"


def masked(value: Any, patterns: Mapping[str, str], reviewed: Case | None = None) -> Any:
    """Return JSON data with its personal data replaced by placeholders such as [NAME].

    The values that are invented or kept in the case `reviewed` stay.
    """
    holder = Case(id="0", input=[value])
    holder = Review.of(reviewed).saved_in(holder) if reviewed else holder
    texts = CaseTexts(holder)
    names = NameReader().names_in(texts.prose, names_in_fields(texts))
    found = findings_in(holder, Scan(names=tuple(names)), patterns)
    personal = [each for each in found.in_text if each.kind != "placeholder"]
    longest_first = sorted(personal, key=lambda each: -len(each.text))
    matchers = [(f"[{each.kind.upper()}]", Matcher([each], found.kept)) for each in longest_first]

    field_words = {word for name in names_in_fields(texts) for word in name_words(name)}
    field_words -= words_in(" ".join(Review.of(holder).invented)) | set(found.kept)

    def mask(text: str) -> str:
        if text.strip() in field_words and text.islower():  # As in a field `first_name`.
            return "[NAME]"
        for placeholder, matcher in matchers:
            for start, end in reversed(matcher.spans(text)):
                text = text[:start] + placeholder + text[end:]
        return text

    return rewrite_value(value, mask)
