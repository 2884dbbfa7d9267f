"""Proposing a balanced batch of cases for review, from logs and from category examples."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import count as counting

import numpy as np
from pydantic import JsonValue
from sqlalchemy import select
from sqlalchemy.orm import Session

from evalcore.core.cases import KINDS, Case, Kind
from evalcore.core.errors import InputError
from evalcore.core.messages import Message, user_texts
from evalcore.core.progress import Progress, silent
from evalcore.core.settings import Settings
from evalcore.core.text import as_text, digest, shorten
from evalcore.models.encoders import embed
from evalcore.workspace.cases.coverage import (
    CATEGORY,
    THIN_TOPIC_CASES,
    coverage,
    require_fields,
    team_fields,
    topics_lacking_dev_cases,
    value_of_case,
)
from evalcore.workspace.cases.families import cache_vectors
from evalcore.workspace.cases.ids import TakenIds, stem_of
from evalcore.workspace.cases.lifecycle import new_row
from evalcore.workspace.cases.reclassification import sync_proposals_with_logs
from evalcore.workspace.cases.records import (
    AUTOMATIC,
    STARTER,
    VARIATION,
    case_rows,
    content,
    is_cut_from_log,
    queue_ends,
)
from evalcore.workspace.logs.log import (
    Log,
    LogTurn,
    failed_turn,
    proposed_turn,
    spread_turn,
    words_of,
)
from evalcore.workspace.logs.search import StoredLog, find_logs
from evalcore.workspace.privacy.tombstones import Tombstones
from evalcore.workspace.proposals.adversarial import template_name_of, templated_attacks
from evalcore.workspace.proposals.attacks import find_attacks
from evalcore.workspace.proposals.candidates import (
    Candidate,
    CandidateChooser,
    learn_from_rejections,
)
from evalcore.workspace.proposals.edge_cases import fragment_trait
from evalcore.workspace.proposals.log_cases import CaseCutter, suggest_from_logs
from evalcore.workspace.proposals.selection import DUPLICATE_COSINE, CaseSelector, Strata, quotas
from evalcore.workspace.proposals.traffic import EVERYTHING, Scope, Traffic, load_traffic
from evalcore.workspace.store.suites import SuiteStore
from evalcore.workspace.store.tables import (
    LIVE,
    CaseRow,
    CategoryRow,
    DecisionRow,
    ExampleRow,
    LogRow,
)
from evalcore.workspace.store.tables.topics import IS_TRAINING_EXAMPLE
from evalcore.workspace.topics.build import update_topics
from evalcore.workspace.topics.catalogue import drift, list_topics
from evalcore.workspace.topics.categories.catalogue import CategoryList, active_categories
from evalcore.workspace.topics.embeddings import last_options

EXAMPLE = "example"
"""The origin of a case that was made from a category's example."""


@dataclass(frozen=True)
class Example:
    """An example that is to become a case, with the label that a classifier should give it."""

    text: str
    category: str
    label: str | None


def choose_examples(suite: SuiteStore, limit: int, served: Collection[str] = ()) -> list[Example]:
    """Choose the most typical example of up to `limit` categories that lack a typical case.

    `served` names the categories that are about to get a case. No example repeats an existing case,
    even a rejected one, and a near-duplicate of a case is the last resort.
    """
    columns = select(CaseRow.category, CaseRow.kind, CaseRow.state, CaseRow.held_out, CaseRow.words)
    with suite.reading() as session:
        cases, names = session.execute(columns.filter_by(suite_key=suite.key)).all(), set(served)
        categories, tombstones = CategoryList(session, suite), Tombstones(session, suite)
        for category, kind, state, is_held_out, _ in cases:
            if kind == "typical" and state in LIVE and not is_held_out:
                names.add(categories.current_name(category))
        case_texts, lacking = {case.words for case in cases}, defaultdict[str, list[Example]](list)
        for each in _load_examples(session, suite) if limit else ():
            is_new = each.category not in names and each.text not in case_texts
            if is_new and not tombstones.has_message(each.text, None):
                lacking[each.category].append(each)
    options, chosen = last_options(suite), []
    existing = options.embed(suite, sorted(case_texts) if lacking else [])
    for examples in list(lacking.values())[:limit]:
        vectors = options.embed(suite, [each.text for each in examples])
        scores = vectors @ vectors.mean(axis=0)
        if len(existing):
            scores -= 2 * ((vectors @ existing.T).max(axis=1) >= DUPLICATE_COSINE)
        chosen.append(examples[int(np.argmax(scores))])
    return chosen


def example_row(suite: SuiteStore, example: Example, ids: TakenIds, position: int) -> CaseRow:
    """Make the pending case of an example, for the caller to add to its session."""
    fields = {"input": example.text, "category": example.category, "expected_label": example.label}
    case = Case.parse(fields | {"id": ids.take(stem_of(example.category)), "origin": EXAMPLE})
    why = f"It is one of your examples of “{example.category}”, since no log could give it a case."
    row = new_row(suite, case, AUTOMATIC, why, position)
    row.traffic = 0.0
    return row


def _load_examples(session: Session, suite: SuiteStore) -> list[Example]:
    """Return the active categories' examples. A text in several categories keeps the latest.

    If the logs use their labels as categories, each example is labelled with its category's name,
    unless the category was renamed.
    """
    labelled = select(LogRow.key).where(LogRow.label.is_not(None), LogRow.stated_category.is_(None))
    are_labels = session.scalar(labelled.where(suite.live_logs).limit(1)) is not None
    rows = {
        row.key: row for row in session.scalars(select(CategoryRow).where(active_categories(suite)))
    }
    taught = select(ExampleRow.text, ExampleRow.category_key).filter_by(suite_key=suite.key)
    latest = dict(session.execute(taught.where(IS_TRAINING_EXAMPLE).order_by(ExampleRow.key)).all())
    return [
        Example(text, row.name, row.name if are_labels and not row.former_names else None)
        for text, key in latest.items()
        if text and (row := rows.get(key or 0))
    ]


@dataclass(frozen=True)
class Proposal:
    """How many cases of each kind were proposed, and by how many each kind missed its quota."""

    kinds: dict[Kind, int]
    shortfall: dict[Kind, int]

    @property
    def proposed(self) -> int:
        return sum(self.kinds.values())


@dataclass(frozen=True)
class _ExistingCase:
    """A case that the suite already has, with what a proposal needs to avoid repeating it."""

    case: Case
    kind: str
    words: str
    topic: int | None
    groups: dict[str, str]
    held_out: bool
    rejection: str | None
    """The reason, if the case was rejected or retired."""
    turn_hash: str


def propose(
    suite: SuiteStore,
    size: int,
    settings: Settings,
    mix: Mapping[Kind, float] | None = None,
    seed: int = 0,
    progress: Progress = silent,
    scope: Scope = EVERYTHING,
    balance: Sequence[str] = (),
) -> Proposal:
    """Add up to `size` pending cases that fill the set's gaps. New logs are given topics first.

    Each label, category and value of the `balance` fields first gets a typical case, even beyond
    that kind's share of the mix. A category with no usable log gets a case from its examples.
    """
    require_fields(suite, balance)
    if find_logs(suite, limit=1):
        update_topics(suite, settings, progress)
    sync_proposals_with_logs(suite)
    options, mix = last_options(suite), mix or suite.profile().mix
    fields = list(dict.fromkeys([*team_fields(suite), *balance]))
    traffic = load_traffic(suite, options, progress, scope, fields)
    progress("Choosing cases", 0, 1)
    existing = _load_existing(suite, fields)
    max_first = size if mix.get("typical") else 0
    if not traffic.messages:
        return _propose_without_logs(suite, max_first if scope.examples else 0, existing)
    live = [each for each in existing if each.rejection is None]
    selector = _create_selector(suite, traffic, existing, fields, seed)
    chooser = CandidateChooser(traffic, selector, {t.id: t for t in list_topics(suite)})

    first = chooser.first_cases(max_first)
    served = {traffic.messages[each.row].groups.get(CATEGORY, "") for each in first}
    examples = choose_examples(suite, max_first - len(first), served) if scope.examples else []
    firsts = len(first) + len(examples)
    wanted = quotas(size - firsts, mix, Counter(e.kind for e in live) + Counter(typical=firsts))
    fragments = sum(
        bool(fragment_trait(as_text(e.case.input))) for e in existing if e.kind == "edge"
    )
    candidates = first + chooser.choose(wanted, fragments, scope.weights)
    bases = chooser.bases(wanted["adversarial"] - sum(c.kind == "adversarial" for c in candidates))
    wanted["typical"] += firsts

    shares = _traffic_shares(suite, traffic, candidates, live, options.model)
    # The first cases stay first, since the earliest to be approved is the one that is kept in dev.
    rest = sorted(candidates[len(first) :], key=lambda c: (KINDS.index(c.kind), -shares[c]))
    kinds = _store_cases(suite, [*first, *examples, *rest], shares, bases, existing, progress)
    shortfall = {kind: wanted[kind] - kinds[kind] for kind in KINDS if kinds[kind] < wanted[kind]}
    return Proposal({kind: kinds[kind] for kind in KINDS}, shortfall)


def fill_gaps(
    suite: SuiteStore,
    size: int,
    settings: Settings,
    progress: Progress = silent,
    balance: Sequence[str] = (),
) -> Proposal:
    """Propose typical cases for the groups with no dev case, and the least covered topics."""
    require_fields(suite, balance)
    if find_logs(suite, limit=1):
        update_topics(suite, settings, progress)
    topics = dict(list(topics_with_gaps(suite, balance).items())[:size])
    if not (topics or choose_examples(suite, 1)):
        raise InputError(
            "There are no gaps: most logs of every topic have an approved or waiting case nearby."
        )
    scope = Scope(list(topics), examples=True, weights=topics)
    return propose(suite, size, settings, {"typical": 1}, 0, progress, scope, balance)


def propose_for_topic(
    suite: SuiteStore, size: int, settings: Settings, topic: int, progress: Progress = silent
) -> Proposal:
    """Propose typical cases from the logs of one topic."""
    if topic not in {each.id for each in list_topics(suite) if not each.ignored}:
        raise InputError(f"There is no topic {topic}, or it is ignored.")
    return propose(suite, size, settings, {"typical": 1}, 0, progress, Scope([topic]))


def topics_with_gaps(suite: SuiteStore, balance: Sequence[str] = ()) -> dict[int, float]:
    """Map the id of each topic that lacks cases to its uncovered traffic, most pressing first."""
    found = coverage(suite, with_waiting=True)
    uncovered = {each.topic.id: each.uncovered for each in found.topics}
    lacking = {
        each.topic.id
        for each in found.topics
        if each.needs_cases and (each.uncovered or each.cases < THIN_TOPIC_CASES)
    }
    drifted = [shift.topic.id for shift in drift(suite) if shift.topic.id in lacking]
    unguarded = topics_lacking_dev_cases(suite, [*team_fields(suite), *balance])
    ids = [*unguarded, *drifted, *(gap.topic.id for gap in found.gaps)]
    return {topic: uncovered.get(topic, 0) for topic in ids}


def _propose_without_logs(suite: SuiteStore, size: int, existing: list[_ExistingCase]) -> Proposal:
    """Propose cases from category examples alone. Raise InputError if there are none."""
    if examples := choose_examples(suite, size):
        kinds = _store_cases(suite, examples, {}, [], existing, silent)
        return Proposal({kind: kinds[kind] for kind in KINDS}, {})
    if find_logs(suite, limit=1):
        raise InputError("Every topic is ignored, so there is nothing to propose.")
    raise InputError("There are no logs yet. Import some first.")


def _create_selector(
    suite: SuiteStore,
    traffic: Traffic,
    existing: list[_ExistingCase],
    fields: Sequence[str],
    seed: int,
) -> CaseSelector:
    """Create a selector that accounts for the suite's current and rejected cases."""
    live = [each for each in existing if each.rejection is None]
    typical = [each for each in live if each.kind == "typical"]
    strata = [Strata(f, [m.groups[f] for m in traffic.messages], traffic.weights) for f in fields]
    for own in strata:
        own.count(each.groups[own.field] for each in live if each.kind != VARIATION)
        own.serve(each.groups[own.field] for each in typical if not each.held_out)
    selector = CaseSelector(
        traffic.vectors, traffic.counts, traffic.topics, seed=seed, strata=strata
    )
    options = last_options(suite)
    kept = options.embed(suite, [each.words for each in live])
    selector.cover(kept, {each.topic for each in typical if each.topic})
    case_texts = {each.words for each in live}
    selector.exclude_rows(
        [n for n, message in enumerate(traffic.messages) if message.words in case_texts]
    )
    reasons = {each.words: each.rejection for each in existing if each.rejection is not None}
    rejected = options.embed(suite, list(reasons))
    learn_from_rejections(selector, list(reasons.values()), rejected, kept)
    return selector


def _load_existing(suite: SuiteStore, fields: Sequence[str]) -> list[_ExistingCase]:
    """Load the suite's cases in every state.

    A case made from a log has the log's text, so that the log isn't proposed again after an edit.
    """
    sources = select(LogRow).join(CaseRow).where(CaseRow.suite_key == suite.key)
    rejections = select(DecisionRow.case_key, DecisionRow.reason).join(CaseRow)
    rejections = rejections.where(CaseRow.suite_key == suite.key, DecisionRow.action == "rejected")
    with suite.reading() as session:
        logs = {log.key: log for log in session.scalars(sources)}
        reasons = dict(session.execute(rejections.order_by(DecisionRow.key)).all())
        categories, found = CategoryList(session, suite), []
        for row in case_rows(session, suite):
            case = content(row)
            log = logs.get(row.log_key or 0) if is_cut_from_log(row) else None
            found.append(
                _ExistingCase(
                    case,
                    kind=VARIATION if row.parent_id else row.kind,
                    words=log.words if log else words_of(case.input, case.messages),
                    topic=log.topic.id if log and log.topic else None,
                    groups={name: value_of_case(case, name, categories) for name in fields},
                    held_out=row.held_out,
                    rejection=None if row.state in LIVE else reasons.get(row.key, ""),
                    turn_hash=_turn_hash(
                        row.conversation,
                        case.input,
                        case.messages,
                        is_whole=case.scenario is not None,
                    ),
                )
            )
        return found


def _turn_hash(
    conversation: str | None, message: JsonValue, history: list[Message], *, is_whole: bool
) -> str:
    """Hash a turn of a conversation, so that it is recognized in any log that contains it."""
    return digest(conversation) if is_whole else digest(conversation, message, user_texts(history))


def _traffic_shares(
    suite: SuiteStore,
    traffic: Traffic,
    candidates: list[Candidate],
    live: list[_ExistingCase],
    model: str,
) -> dict[Candidate, float]:
    """Return the share of traffic that each candidate represents.

    An attack represents only its own logs, however ordinary its subject.
    """
    ordinary = [candidate for candidate in candidates if not candidate.attack]
    words = [traffic.messages[candidate.row].words for candidate in ordinary]
    words += [case.words for case in live if case.kind != "adversarial"]
    shares = traffic.shares(embed(words, model, suite.folder)) if ordinary else []
    own = {
        candidate: traffic.messages[candidate.row].logs / traffic.total for candidate in candidates
    }
    return own | dict(zip(ordinary, shares, strict=False))


def _store_cases(
    suite: SuiteStore,
    candidates: Sequence[Candidate | Example],
    shares: dict[Candidate, float],
    bases: list[int],
    old: list[_ExistingCase],
    progress: Progress,
) -> Counter[str]:
    """Store the candidates as pending cases, then one templated attack per log in `bases`.

    Returns the number of new cases of each kind.
    """
    with suite.writing() as session:
        cutter = CaseCutter(session, suite)
        if len(cutter.ids) != len(old):
            raise InputError("Someone added cases while these were being chosen. Propose again.")
        positions = counting(queue_ends(session, suite)[1])
        agent_logs = counting()  # Every second one becomes a scenario, and the rest one turn each.
        rows, sources = [], []
        seen_turns = {case.turn_hash for case in old}
        for candidate in candidates:
            if isinstance(candidate, Example):
                rows.append(example_row(suite, candidate, cutter.ids, next(positions)))
                continue
            source = StoredLog.of(session.get_one(LogRow, candidate.log_key))
            turn = (failed_turn if candidate.kind == "regression" else proposed_turn)(source.log)
            is_spread = candidate.kind == "typical" and source.log.is_agent_conversation
            place = next(agent_logs) if is_spread else None
            if place is not None:
                turn = spread_turn(source.log, place // 2)
            is_whole = place is not None and place % 2 == 0
            # Where every exchange is a log, several logs of a conversation hold the same turn.
            key = _turn_hash(source.log.conversation, turn.input, turn.history, is_whole=is_whole)
            if key in seen_turns and source.log.history:
                continue
            seen_turns.add(key)
            sources.append(source)
            case, why = (
                cutter.cut(source, None)
                if is_whole
                else _candidate_case(source, turn, candidate, cutter),
                _proposal_reason(candidate, source.log, turn),
            )
            row = new_row(suite, case, AUTOMATIC, why, next(positions))
            cutter.link(row, source)
            row.traffic = round(shares[candidate], 6)
            rows.append(row)
        used = Counter(template_name_of(each.case) for each in old if each.case.origin == STARTER)
        logs = [StoredLog.of(session.get_one(LogRow, key)) for key in bases]
        for base, case, why in templated_attacks(logs, logs + sources, used, cutter):
            row = new_row(suite, case, AUTOMATIC, why, next(positions))
            cutter.link(row, base)
            row.traffic = 0.0
            rows.append(row)
        session.add_all(rows)
    suggest_from_logs(suite, [row.id for row in rows], progress)
    with suite.reading() as session:  # Review needs these at every key press.
        cache_vectors(suite, session.scalars(select(CaseRow.words).filter_by(suite_key=suite.key)))
    return Counter(row.kind for row in rows)


def _proposal_reason(candidate: Candidate, log: Log, turn: LogTurn) -> str:
    """Explain why a candidate was proposed, with the evidence of failure for a regression."""
    if candidate.kind != "regression":
        return candidate.why
    why = f"{candidate.why} The person gave negative feedback."
    if log.error:
        why = f"{candidate.why} The log has an error: {shorten(log.error, 120)}"
    if turn.has_failed_call and not turn.error:
        return f"{why.removesuffix('.')}. A tool call failed in turn {turn.number}."
    return why


def _candidate_case(
    source: StoredLog, turn: LogTurn, candidate: Candidate, cutter: CaseCutter
) -> Case:
    """Build a candidate's case. An attack gets a rubric, unless its log has a label."""
    # The turn that went wrong may not be the one that reads like an attack.
    attack = find_attacks([as_text(turn.input)]).get(0) if candidate.attack else None
    if attack is None or source.log.label:
        return cutter.cut(source, turn.number).edit(kind=candidate.kind)
    category = attack.category or source.default_category
    case = cutter.cut(source, turn.number, stem_of(category, source.topic_name or ""))
    return case.edit(kind=candidate.kind, category=category, rubric=attack.rubric)
