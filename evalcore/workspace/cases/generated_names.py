"""Names that were generated from logs, and taking a person's name out of them."""

import re
import unicodedata
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from itertools import count

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from evalcore.core.text import folded, words_in
from evalcore.workspace.cases.ids import is_made_id, original_id
from evalcore.workspace.cases.records import case_rows, content
from evalcore.workspace.cases.renames import generated_ids, renaming, replace_in_suite
from evalcore.workspace.store.personal_data import Erased
from evalcore.workspace.store.scrub import Mentions
from evalcore.workspace.store.suites import SuiteStore
from evalcore.workspace.store.tables import (
    CaseRow,
    CategoryRow,
    EventRow,
    LogRow,
    State,
    TopicRow,
    VersionRow,
)
from evalcore.workspace.topics.vocabulary import Vocabulary, is_listed_name
from evalcore.workspace.topics.words import STOP_WORDS

TOPIC_EVENTS = ("edited a topic", "edited a theme", "merged topics")
MESSAGES_READ = 200
MOST_USERS = 2
"""An unknown word that more users wrote is taken for the name of a product, not of a person."""


def name_removal(
    session: Session, suite: SuiteStore, old_names: Collection[str], new_name: str
) -> Erased | None:
    """Return what else must be replaced if giving something a new name drops a person's name.

    That is the old name throughout the suite's history, other generated names with the person's,
    and the ids that were made from them. Call this before the renaming.
    """
    words = {
        word
        for old in old_names
        if old != new_name
        for word in _persons_words(session, suite, old, new_name)
    }
    if not words:
        return None
    rows = [row for row in case_rows(session, suite) if row.state != State.ERASED]
    generated, vocabulary = names_from_logs(session, suite, rows), Vocabulary()
    categories = session.scalars(select(CategoryRow.name).filter_by(suite_key=suite.key))
    taken = {*generated, *categories, *(row.category for row in rows)}
    others = (name for name in sorted(generated) if words & possible_names(name))
    new_names: dict[str, str] = {}
    for name in dict.fromkeys([*(old for old in old_names if words & words_in(old)), *others]):
        # Two names must not become one, or stored runs would mix up their categories' figures.
        wanted = [new_name if name in old_names else "", vocabulary.name_free(name)]
        used = set(map(folded, taken))
        free = (each for each in wanted if each and folded(each) not in used)
        new_names[name] = next(free, None) or next(placeholders(taken))
        taken.add(new_names[name])
    words |= {_unaccented(word) for word in words}
    named = [row for row in named_after(rows, words) if words & possible_names(row.id)]
    renamed = renaming(generated_ids(session, suite, named))
    # A restored set can have a family whose first case it lacks.
    ids = {row.id for row in rows}
    families = {
        row.family: renamed.id(row.id)
        for row in rows
        if row.family and row.family not in ids and words & words_in(row.family)
    }
    new_ids = {**families, **renamed.new_ids}
    return replace(renamed, new_ids=new_ids, words=words, new_names=new_names)


def remove_name(session: Session, suite: SuiteStore, removal: Erased | None, by: str) -> list[str]:
    """Carry out a `name_removal` after the renaming, and return the new ids of cases."""
    if removal is None:
        return []
    rows = session.scalars(select(CategoryRow).filter_by(suite_key=suite.key)).all()
    known_by = {row: [*(row.former_names or ()), row.name] for row in rows}
    replace_in_suite(session, suite, Mentions(removal), by)
    for row, names in known_by.items():
        # Logs that state the old name would otherwise start that category again.
        row.former_names = [name for name in names if name != row.name]
    return sorted(removal.renamed_from)


def possible_names(
    text: str, messages: Sequence[str] = (), *, with_numbers: bool = False
) -> set[str]:
    """Return the words of a text that may be a person's name, or else an order number or the like.

    `messages` that use the words show which of them are ordinary words.
    """
    words = words_in(text) - STOP_WORDS
    numbers = {word for word in words if with_numbers and len(re.findall(r"\d", word)) > 3}
    vocabulary, sentences = Vocabulary(messages), re.split(r"(?<=[.!?])\s|\n", text)
    return numbers | words - words_in(" ".join(map(vocabulary.name_free, sentences)))


def names_from_logs(
    session: Session, suite: SuiteStore, rows: Sequence[CaseRow], others: Collection[str] = ()
) -> set[str]:
    """Return the names that topics, themes and their categories have or had, with `others`.

    The team's own categories and labels are left out, whoever else happened to use their words.
    """
    topics = session.scalars(select(TopicRow).filter_by(suite_key=suite.key))
    names = {*others, *(name for topic in topics for name in (topic.name, topic.theme))}
    names |= {row.theme for row in rows if row.theme}
    names |= {name for row in rows if row.log_key for name in re.findall("“(.*)”", row.why)}
    edited = select(EventRow.subject).filter_by(suite_key=suite.key)
    names.update(session.scalars(edited.where(EventRow.action.in_(TOPIC_EVENTS))))
    for manifest in session.scalars(select(VersionRow.manifest).filter_by(suite_key=suite.key)):
        names |= {topic[part] for topic in manifest["topics"] for part in ("name", "theme")}
    categories = session.scalars(select(CategoryRow).filter_by(suite_key=suite.key)).all()
    every = [(row, {row.name, *(row.former_names or ())}) for row in categories]
    names = names.union(*(own for row, own in every if row.named_from_logs))
    labels = {row.label for row in rows}
    return names.difference(labels, *(own for row, own in every if not row.named_from_logs))


def placeholders(taken: Collection[str]) -> Iterator[str]:
    """Yield the names that stand in for erased ones, apart from those that are taken."""
    return (name for number in count(1) if (name := f"Unnamed {number}") not in taken)


def named_after(rows: Sequence[CaseRow], words: set[str]) -> list[CaseRow]:
    """Return the cases whose ids evalcore made from these words, and their variations."""
    words = words | set(map(_unaccented, words))
    originals = {row.id for row in rows if _is_named_after(row, words)}
    return [row for row in rows if original_id(row.id) in originals]


def _unaccented(word: str) -> str:
    return unicodedata.normalize("NFKD", word).encode("ascii", "ignore").decode()


def _is_named_after(row: CaseRow, words: set[str]) -> bool:
    """Whether evalcore made a case's id with one of these words from its topic or its category."""
    if words.isdisjoint(words_in(row.id)) or not is_made_id(row.id):
        return False
    first = content(row, 1)
    return first.origin == "log" or not words.isdisjoint(words_in(first.category))


def _persons_words(session: Session, suite: SuiteStore, old_name: str, new_name: str) -> set[str]:
    """Return the words that a renaming drops, if they may be a person's name."""
    dropped = possible_names(old_name) - words_in(new_name)

    def is_personal(word: str) -> bool:
        saying = select(LogRow.words).where(suite.live_logs, LogRow.search_text.contains(word))
        users = session.scalars(saying.with_only_columns(func.count(LogRow.user.distinct()))).one()
        messages = session.scalars(saying.limit(MESSAGES_READ)).all()
        is_rare_or_listed = users <= MOST_USERS or is_listed_name(word)
        return is_rare_or_listed and word in possible_names(old_name, messages)

    return dropped if any(map(is_personal, dropped)) else set()
