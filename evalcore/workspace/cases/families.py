"""Assigning each family of cases to one split, so that the held-out split mirrors the set."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from functools import lru_cache

from sqlalchemy import func, insert, select
from sqlalchemy.orm import Session

from evalcore.core.cases import Split
from evalcore.core.text import count, digest, listing, strings_in
from evalcore.formats.tables.rows import ImportReport
from evalcore.workspace.cases.family_links import (
    Link,
    conversation_links,
    find_links,
    history_links,
    linked_turns_of,
)
from evalcore.workspace.cases.records import AUTOMATIC, case_rows, content, record
from evalcore.workspace.cases.similarity import case_vectors
from evalcore.workspace.logs.undo import Undo, undo_import
from evalcore.workspace.store.holdout_filter import IN_SET
from evalcore.workspace.store.suites import Profile, SuiteStore
from evalcore.workspace.store.tables import CaseRow, LinkRow, ResultRow, RunRow, State

Member = tuple[str, str]
"""A case's category and kind."""


class SplitBalancer:
    """Assigns each family to the split that minimizes the squared error from the target shares.

    The error is summed over the whole set, each category and each kind. This is the minimisation
    method of clinical trials (Pocock and Simon, 1975).
    """

    def __init__(self, share: float) -> None:
        self._share = share
        self._total: Counter[str] = Counter()
        self._held: Counter[str] = Counter()

    def add(self, members: Sequence[Member], split: Split, times: int = 1) -> None:
        strata = Counter({name: times * number for name, number in _strata(members).items()})
        self._total += strata
        if split == "holdout":
            self._held += strata

    def choose(self, members: Sequence[Member]) -> Split:
        strata = _strata(members)
        total = self._total + strata
        # Regression cases are never held out, so the others make up for them.
        within = self._share * total["all"] / total["eligible"]
        wanted = {name: within * total[name] for name in strata if name != "eligible"}
        wanted["all"] = self._share * total["all"]
        pull = sum(
            strata[name] * (held - self._held[name] - strata[name] / 2)
            for name, held in wanted.items()
        )
        return "holdout" if pull > 0 else "dev"


def _strata(members: Sequence[Member]) -> Counter[str]:
    strata = Counter(all=len(members))
    for category, kind in members:
        if kind != "regression":
            strata.update(["eligible", f"category {category}", f"kind {kind}"])
    return strata


MAX_FAMILIES_IN_QUERY = 500
_LACKS_TURNS = CaseRow.linked_words.is_not(None), CaseRow.linked_turns.is_(None)
"""The conditions that match a case whose split was assigned by a release that ignored histories."""


def cache_vectors(suite: SuiteStore, words: Iterable[str]) -> None:
    """Embed texts in advance, so that `assign_splits` holds the write lock only briefly."""
    encoder = suite.profile().link_encoder
    _cache_earlier_vectors(suite, encoder)
    case_vectors(suite, encoder, list(words))


@lru_cache(maxsize=8)
def _cache_earlier_vectors(suite: SuiteStore, encoder: str) -> None:
    """Embed the cases that already have a split, since a restored workspace has no vectors."""
    link_histories(suite)
    placed = select(CaseRow.linked_words, CaseRow.linked_turns).filter_by(suite_key=suite.key)
    with suite.reading() as session:
        texts = [list(row) for row in session.execute(placed)]
    case_vectors(suite, encoder, list(strings_in(texts)))


def assign_splits(session: Session, suite: SuiteStore, approved: Sequence[CaseRow]) -> None:
    """Link newly approved cases to their relatives, and assign each family to one split."""
    if not approved:
        return
    join_histories(session, suite)
    suite_row = suite.row(session)
    profile = Profile.model_validate(suite_row.profile)
    seen_in_dev = {*_shown_in_runs(session, suite, approved), *(suite_row.dev_elsewhere or ())}
    _keep_first_cases_in_dev(session, suite, approved)
    changed = []
    for row in approved:
        turns = linked_turns_of(content(row), row.linked_turns)
        if (row.linked_words, row.linked_turns) != (row.words, turns) or row.parent_id:
            changed.append(row)
        row.linked_turns = turns
        if row.linked_words not in (None, row.words):
            row.former_words = [*(row.former_words or ()), row.linked_words]
        row.linked_words, row.family = row.words, row.family or row.id
        if row.id in seen_in_dev:
            row.split = "dev"
    links = list(find_links(session, suite, profile, changed))
    _insert_links(session, links)

    names = {row.family for row in approved} | {link.other_family for link in links}
    touched = (
        CaseRow.family.in_(names) if len(names) <= MAX_FAMILIES_IN_QUERY else CaseRow.family != ""
    )
    found = select(CaseRow).filter_by(suite_key=suite.key).where(touched).order_by(CaseRow.key)
    rows = {row.key: row for row in session.scalars(found)}
    pairs = [(rows[link.case_key], rows[link.other_key]) for link in links]
    new, free = set(approved), []
    for family in _merge_families(rows.values(), pairs):
        if split := _required_split(family):
            _set_split(session, family, split, _approval_reason(family, new))
        elif _members(family):
            free.append(family)
    if not free:
        return
    balancer = _load_balancer(session, suite, profile)
    # Large families go first, so that small ones can even out the shares.
    for family in sorted(free, key=lambda family: (-len(family), digest(family[0].family))):
        split = balancer.choose(_members(family))
        _set_split(session, family, split, _approval_reason(family, new))
        balancer.add(_members(family), split)


def join_conversations(session: Session, suite: SuiteStore) -> int:
    """Merge the families that share a conversation, and return how many cases moved to dev.

    Importing logs, or undoing an import, can change the conversation of an approved case.
    """
    why = "Its logs' conversations tied its family to a dev or regression case."
    return _apply_links(session, suite, list(conversation_links(session, suite)), why)


def link_histories(suite: SuiteStore) -> int:
    """Run `join_histories` in a transaction of its own, if any case needs it."""
    unlinked = select(CaseRow.key).filter_by(suite_key=suite.key).where(*_LACKS_TURNS).limit(1)
    with suite.reading() as session:
        if suite.read_only or not session.scalar(unlinked):
            return 0
    with suite.writing() as session:
        return join_histories(session, suite)


def join_histories(session: Session, suite: SuiteStore) -> int:
    """Add history links to cases that an earlier release approved. Return how many moved to dev."""
    if not (rows := case_rows(session, suite, *_LACKS_TURNS)):
        return 0
    for row in rows:
        row.linked_turns = linked_turns_of(content(row, row.approved_revision))
    session.flush()
    why = "A question in a history tied its family to a dev or regression case."
    return _apply_links(session, suite, list(history_links(session, suite)), why)


def _apply_links(session: Session, suite: SuiteStore, links: Sequence[Link], why: str) -> int:
    """Merge the families of cases that have splits, and return how many cases moved to dev."""
    if not links:
        return 0
    _insert_links(session, links)
    found = select(CaseRow).filter_by(suite_key=suite.key).where(CaseRow.family != "")
    rows = {row.key: row for row in session.scalars(found.order_by(CaseRow.key))}
    held = [row for row in rows.values() if row.held_out]
    pairs = [(rows[link.case_key], rows[link.other_key]) for link in links]
    names = {row.family for pair in pairs for row in pair}
    for family in _merge_families((row for row in rows.values() if row.family in names), pairs):
        if split := _required_split(family):
            _set_split(session, family, split, why)
    return sum(not row.held_out for row in held)


def keep_in_dev(session: Session, suite: SuiteStore, rows: Sequence[CaseRow]) -> None:
    """Assign imported dev cases and their families to the dev split."""
    keys, families = {row.key for row in rows}, {row.family for row in rows if row.family}
    held = select(CaseRow).filter_by(suite_key=suite.key, split="holdout")
    for row in session.scalars(held).all():
        if row.family in families or row.key in keys:
            record(session, row, "moved to dev", AUTOMATIC, "A file has it, or a relative, in dev.")
            row.split = "dev"
    for row in rows:
        row.split = "dev"


def _keep_first_cases_in_dev(
    session: Session, suite: SuiteStore, approved: Sequence[CaseRow]
) -> None:
    """Assign the first case, and the first typical case, of each category and label to dev.

    Otherwise every case of a rare category could be held out, and CI would not see it break.
    """
    if not (new := [row for row in approved if row.split is None and not row.parent_id]):
        return
    in_dev = select(CaseRow.category, CaseRow.label, CaseRow.kind).where(IN_SET).distinct()
    rows = session.execute(in_dev.filter_by(suite_key=suite.key, split="dev"))
    served = {group for each in rows for group in _groups(*each)}
    for row in sorted(new, key=lambda row: (row.kind != "typical", row.position, row.key)):
        if not served.issuperset(groups := _groups(row.category, row.label, row.kind)):
            served.update(groups)
            row.split = "dev"


def _groups(category: str, label: str | None, kind: str) -> list[tuple[str, str, str]]:
    fields = [("category", category), *([("label", label)] if label else [])]
    kinds = ["any", "typical"] if kind == "typical" else ["any"]
    return [(field, name, each) for field, name in fields for each in kinds]


def _shown_in_runs(session: Session, suite: SuiteStore, rows: Sequence[CaseRow]) -> set[str]:
    """Return the case ids that appear in stored runs. Those cases count as having been in dev."""
    shown = select(ResultRow.case_id).join(RunRow).where(RunRow.suite_key == suite.key).distinct()
    shown = shown.where(ResultRow.case_id == rows[0].id) if len(rows) == 1 else shown
    return set(session.scalars(shown))


def _insert_links(session: Session, links: Sequence[Link]) -> None:
    """Insert links in one statement, which is far quicker than adding a row for each."""
    values = [
        {"case_key": link.case_key, "other_key": link.other_key, "reason": link.reason}
        for link in links
    ]
    if values:
        session.execute(insert(LinkRow), values)


def _load_balancer(session: Session, suite: SuiteStore, profile: Profile) -> SplitBalancer:
    groups = CaseRow.category, CaseRow.kind, CaseRow.split
    counted = select(*groups, func.count()).filter_by(suite_key=suite.key).group_by(*groups)
    balancer = SplitBalancer(profile.holdout_share)
    for category, kind, split, number in session.execute(counted.where(IN_SET)):
        if split:
            balancer.add([(category, kind)], "dev" if split == "dev" else "holdout", number)
    return balancer


def _merge_families(
    rows: Iterable[CaseRow], links: list[tuple[CaseRow, CaseRow]]
) -> list[list[CaseRow]]:
    """Merge linked families. The result keeps the name of the oldest family that has a split."""
    families: defaultdict[str | None, list[CaseRow]] = defaultdict(list)
    for row in rows:
        families[row.family].append(row)
    groups = {name: [name] for name in families}
    for a, b in links:
        smaller, larger = sorted((groups[a.family], groups[b.family]), key=len)
        if smaller is not larger:
            larger += smaller
            groups |= dict.fromkeys(smaller, larger)
    joined = []
    for names in {group[0]: group for group in groups.values()}.values():
        kept = min(names, key=lambda name: _seniority(families[name]))
        joined.append([row for name in names for row in families[name]])
        for row in joined[-1]:
            row.family = kept
    return joined


def _seniority(family: list[CaseRow]) -> tuple[bool, int]:
    return not any(row.split for row in family), min(row.key for row in family)


def _required_split(family: list[CaseRow]) -> Split | None:
    """Return the split that a family must be in, or None if it is free to go in either."""
    in_set = (row for row in family if row.state == State.APPROVED)
    if any(row.split == "dev" for row in family) or any(row.kind == "regression" for row in in_set):
        return "dev"
    return "holdout" if any(row.split == "holdout" for row in family) else None


def _approval_reason(family: list[CaseRow], new: Collection[CaseRow]) -> str:
    causes = listing((row.id for row in family if row in new), 3)
    return f"Approving {causes} tied its family to a dev or regression case."


def _set_split(session: Session, family: list[CaseRow], split: Split, why: str) -> None:
    for row in family:
        if row.split == "holdout" and split == "dev":
            record(session, row, "moved to dev", AUTOMATIC, why)
        if row.split or row.linked_words is not None:
            row.split = split


def _members(family: list[CaseRow]) -> list[Member]:
    return [(row.category, row.kind) for row in family if row.approved_revision]


def relink(suite: SuiteStore, session: Session, report: ImportReport) -> None:
    """Merge the families that a log import connects. This is the `on_commit` of `import_logs`."""
    if report.updated and (moved := join_conversations(session, suite)):
        report.warnings.append(
            "Moved to dev, because a conversation now ties them to a dev case: "
            f"{count(moved, 'held-out case')}."
        )


def undo_and_relink(suite: SuiteStore, key: int, by: str) -> Undo:
    """Undo an import, and merge the families that share a restored conversation."""
    return undo_import(suite, key, by, on_commit=lambda session: join_conversations(session, suite))
