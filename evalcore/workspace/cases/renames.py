"""Renaming cases, and removing a person's name from the ids and names generated from it.

Like erasure, this is an exception to fixed ids: the old id is replaced in all of the suite's
history. The case keeps a digest of the old id, so that baselines and old files still match it.
"""

import re
import unicodedata
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache
from itertools import count

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from evalcore.core.cases import Case, id_digest
from evalcore.core.errors import InputError
from evalcore.core.text import folded, storable, strings_in, words_in
from evalcore.core.words import STOP_WORDS
from evalcore.workspace.cases.ids import TakenIds, is_generated_id, original_id
from evalcore.workspace.cases.records import case_rows, content, set_current_revision
from evalcore.workspace.privacy.tombstones import Tombstones
from evalcore.workspace.store.personal_data import Rewrites
from evalcore.workspace.store.scrub import Mentions, Rows, derived_rows, scrub
from evalcore.workspace.store.scrubbers import without_words
from evalcore.workspace.store.suites import SuiteStore, require_reviewer
from evalcore.workspace.store.tables import (
    AuditRow,
    CaseRow,
    CategoryRow,
    EventRow,
    ItemRow,
    LogRow,
    ResultRow,
    RunRow,
    State,
    TopicRow,
    VersionRow,
)
from evalcore.workspace.sync.ledger import approval_hash
from evalcore.workspace.topics.vocabulary import Vocabulary, is_listed_name

MAX_ID_LENGTH = 200
TOPIC_EVENTS = ("edited a topic", "edited a theme", "merged topics")
MESSAGE_SAMPLE_SIZE = 200
MAX_USERS_OF_NAME = 2
"""An unknown word that more users wrote is treated as a product's name, not a person's."""


def rename_case(suite: SuiteStore, case_id: str, new_id: str | None, by: str) -> dict[str, str]:
    with suite.writing() as session:
        return rename_cases(session, suite, {case_id: new_id}, by)


def rename_cases(
    session: Session, suite: SuiteStore, new_ids: Mapping[str, str | None], by: str
) -> dict[str, str]:
    """Give cases new ids throughout the suite, and return a map from old ids to new ids.

    A new id of None is generated. A variation whose id derives from a renamed case's id is renamed
    too. Approvals stay valid, and the old id is never reused.
    """
    by, rows = require_reviewer(by), {row.id: row for row in case_rows(session, suite)}
    for old in new_ids:
        if old not in rows or rows[old].state == State.ERASED:
            raise InputError(f"There is no case {old!r}.")
    chosen = {old: storable(new or "").strip() for old, new in new_ids.items()}
    for old, new in list(chosen.items()):
        variations = (name for name in rows if re.fullmatch(rf"{re.escape(old)}(-v-\d+)+", name))
        chosen = {name: new and new + name.removeprefix(old) for name in variations} | chosen
    _require_free(session, suite, [new for new in chosen.values() if new])
    unnamed = [rows[old] for old, new in chosen.items() if not new]
    chosen |= generated_ids(session, suite, unnamed)
    replace_in_suite(session, suite, Mentions(id_replacements(chosen)), by)
    return chosen


def follow_renames(session: Session, suite: SuiteStore, cases: Iterable[Case], by: str) -> None:
    """Apply to the suite the renames that imported `cases` record in `renamed_from`."""
    own = session.scalars(
        select(CaseRow.id).filter_by(suite_key=suite.key).where(CaseRow.state != State.ERASED)
    )
    by_digest, taken = {id_digest(name): name for name in own}, TakenIds(session, suite)
    renamed = {
        case.id: (case, old)
        for case in cases
        for earlier in case.renamed_from
        if (old := by_digest.get(earlier)) and case.id not in taken
    }.values()
    if new_ids := {old: case.id for case, old in renamed}:
        earlier_ids = {case.id: case.renamed_from for case, _ in renamed}
        replace_in_suite(session, suite, Mentions(Rewrites(new_ids, earlier_ids)), by)


def id_replacements(new_ids: Mapping[str, str]) -> Rewrites:
    """Return the replacements that rename cases and record digests of their old ids."""
    return Rewrites(new_ids, renamed_from={new: [id_digest(old)] for old, new in new_ids.items()})


def replace_in_suite(
    session: Session,
    suite: SuiteStore,
    mentions: Mentions,
    by: str,
    erased_rows: Rows | None = None,
) -> None:
    """Apply replacements to every table, and update the values derived from the old text.

    The text of `erased_rows` is erased first.
    """
    replacements = mentions.in_suite
    remembered = list(Tombstones(session, suite).replacement_rows(replacements))
    scrub(session, suite, erased_rows or derived_rows(session, suite, {}), mentions)
    session.add_all(remembered)
    rows = {row.id: row for row in case_rows(session, suite)}
    for new_id in sorted(rows.keys() & replacements.renamed_from.keys()):
        set_current_revision(rows[new_id], rows[new_id].revision)  # Its search text has its id.
        suite.note(session, by, "renamed a case", rows[new_id].name)
    _forget_findings(rows.values(), [*replacements.new_ids, *replacements.new_wordings])
    _rehash_approvals(session, suite, rows)


def generated_ids(session: Session, suite: SuiteStore, rows: Iterable[CaseRow]) -> dict[str, str]:
    """Map each case's id to an unused id of the form `case-12`."""
    taken, elsewhere = TakenIds(session, suite), _ids_in_runs_and_audits(session, suite)

    def first_free(stem: str) -> str:
        names = (f"{stem}-{number}" if number > 1 else stem for number in count(1))
        return next(name for name in names if name not in taken and name not in elsewhere)

    return {row.id: first_free(f"case-{row.key}") for row in rows}


def _require_free(session: Session, suite: SuiteStore, new_ids: Sequence[str]) -> None:
    taken, elsewhere = TakenIds(session, suite), _ids_in_runs_and_audits(session, suite)
    families = set(session.scalars(select(CaseRow.family).filter_by(suite_key=suite.key)))
    for new_id in new_ids:
        if len(new_id) > MAX_ID_LENGTH or not new_id.isprintable():
            raise InputError(f"An id is one line of at most {MAX_ID_LENGTH} characters.")
        if new_id in taken or new_id in families or new_ids.count(new_id) > 1:
            raise InputError(
                f"A case or a family has, or once had, the id {new_id!r}. Choose another."
            )
        if new_id in elsewhere:
            raise InputError(
                f"A stored run or audit has another case {new_id!r}. Choose another id."
            )


def _ids_in_runs_and_audits(session: Session, suite: SuiteStore) -> set[str]:
    stored = select(ResultRow.case_id).join(RunRow), select(ItemRow.id).join(AuditRow)
    return {
        name
        for ids in stored
        for name in session.scalars(ids.filter_by(suite_key=suite.key).distinct())
    }


def _forget_findings(rows: Iterable[CaseRow], former_texts: Iterable[str]) -> None:
    """Remove from the cases' scans the names that occurred only in a former id or wording."""
    former = words_in(" ".join(former_texts))
    for row in rows:
        if names := row.scan and row.scan.get("names"):
            own = strings_in([row.suggestions, *(each.content for each in row.revisions)])
            row.scan = row.scan | without_words({"names": names}, former - words_in(" ".join(own)))


def _rehash_approvals(session: Session, suite: SuiteStore, rows: Mapping[str, CaseRow]) -> None:
    """Keep the approvals in earlier versions valid, so that their exports can be restored."""
    hash_of = cache(lambda name, revision: approval_hash(content(rows[name], revision)))
    for version in session.scalars(select(VersionRow).filter_by(suite_key=suite.key)):
        ledger = version.manifest["ledger"]
        rehashed = {
            name: ledger["cases"][name] | {"hash": hash_of(name, revision)}
            for name, (revision, *_) in version.members.items()
            if name in ledger["cases"] and rows[name].state != State.ERASED
        }
        ledger = ledger | {"cases": ledger["cases"] | rehashed}
        version.manifest = version.manifest | {"ledger": ledger}


def plan_name_removal(
    session: Session, suite: SuiteStore, old_names: Collection[str], new_name: str
) -> Rewrites | None:
    """Plan the replacements that are needed if a rename drops a person's name, or return None.

    They cover the old name throughout the suite's history, other generated names that contain the
    person's name, and the ids made from those names. Call this before renaming.
    """
    words = {
        word
        for old in old_names
        if old != new_name
        for word in _dropped_name_words(session, suite, old, new_name)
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
    named = [row for row in cases_named_after(rows, words) if words & possible_names(row.id)]
    renamed = id_replacements(generated_ids(session, suite, named))
    # A restored set can have a family whose first case it lacks.
    ids = {row.id for row in rows}
    families = {
        row.family: renamed.id(row.id)
        for row in rows
        if row.family and row.family not in ids and words & words_in(row.family)
    }
    new_ids = {**families, **renamed.new_ids}
    return replace(renamed, new_ids=new_ids, words=words, new_names=new_names)


def remove_name(
    session: Session, suite: SuiteStore, removal: Rewrites | None, by: str
) -> list[str]:
    """Apply a `plan_name_removal` after the rename, and return the new case ids."""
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
    """Return the words that may be a person's name or, `with_numbers`, an order number or similar.

    `messages` that contain the words are used to recognize ordinary words.
    """
    words = words_in(text) - STOP_WORDS
    numbers = {word for word in words if with_numbers and len(re.findall(r"\d", word)) > 3}
    vocabulary, sentences = Vocabulary(messages), re.split(r"(?<=[.!?])\s|\n", text)
    return numbers | words - words_in(" ".join(map(vocabulary.name_free, sentences)))


def names_from_logs(
    session: Session, suite: SuiteStore, rows: Sequence[CaseRow], others: Collection[str] = ()
) -> set[str]:
    """Return the current and former generated names of topics, themes and categories, and `others`.

    The team's own categories and labels are excluded, even if a generated name matches one.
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
    """Yield unused placeholder names to replace erased names."""
    return (name for number in count(1) if (name := f"Unnamed {number}") not in taken)


def cases_named_after(rows: Sequence[CaseRow], words: set[str]) -> list[CaseRow]:
    """Return the cases whose ids were generated from any of `words`, and their variations."""
    words = words | set(map(_unaccented, words))
    originals = {row.id for row in rows if _is_named_after(row, words)}
    return [row for row in rows if original_id(row.id) in originals]


def _unaccented(word: str) -> str:
    return unicodedata.normalize("NFKD", word).encode("ascii", "ignore").decode()


def _is_named_after(row: CaseRow, words: set[str]) -> bool:
    """Whether a case's id was generated from a topic or category that contains one of `words`."""
    if words.isdisjoint(words_in(row.id)) or not is_generated_id(row.id):
        return False
    first = content(row, 1)
    return first.origin == "log" or not words.isdisjoint(words_in(first.category))


def _dropped_name_words(
    session: Session, suite: SuiteStore, old_name: str, new_name: str
) -> set[str]:
    """Return the words that a rename drops, if any of them may be a person's name."""
    dropped = possible_names(old_name) - words_in(new_name)

    def is_personal(word: str) -> bool:
        matching = select(LogRow.words).where(suite.live_logs, LogRow.search_text.contains(word))
        users = session.scalars(
            matching.with_only_columns(func.count(LogRow.user.distinct()))
        ).one()
        messages = session.scalars(matching.limit(MESSAGE_SAMPLE_SIZE)).all()
        is_rare_or_listed = users <= MAX_USERS_OF_NAME or is_listed_name(word)
        return is_rare_or_listed and word in possible_names(old_name, messages)

    return dropped if any(map(is_personal, dropped)) else set()
