"""Proposing a balanced batch of cases for review."""

from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from itertools import count as counting
from itertools import islice

from pydantic import JsonValue
from sqlalchemy import select

from evalcore.cases import KINDS, Case, Kind
from evalcore.errors import InputError
from evalcore.golden.coverage import THIN, coverage
from evalcore.golden.ids import TakenIds, stem_of
from evalcore.golden.lifecycle import new_row
from evalcore.golden.proposing.adversarial import detect_attack
from evalcore.golden.proposing.candidates import Candidate, choose_candidates
from evalcore.golden.proposing.cutting import fields_at
from evalcore.golden.proposing.mix import quotas
from evalcore.golden.proposing.selection import CaseSelector
from evalcore.golden.proposing.starters import starter_cases
from evalcore.golden.proposing.themes import follow_themes
from evalcore.golden.proposing.traffic import Traffic, load_traffic
from evalcore.golden.records import AUTOMATIC, VARIATION, case_rows, content, queue_ends
from evalcore.golden.split.families import cache_vectors
from evalcore.logs.log import Log, words_of
from evalcore.logs.search import StoredLog
from evalcore.logs.turns import LogTurn, failed_turn, proposed_turn
from evalcore.messages import Message, user_texts
from evalcore.models.embedding.encoders import embed
from evalcore.progress import Progress, silent
from evalcore.settings import Settings
from evalcore.store.suites import Suite
from evalcore.store.tables import LIVE, CaseRow, LogRow
from evalcore.text import as_text, digest, shorten
from evalcore.topics.build import last_options
from evalcore.topics.catalogue import list_topics
from evalcore.topics.drift import drift
from evalcore.topics.incremental import update_topics


@dataclass(frozen=True)
class Proposal:
    """How many cases of each kind were proposed, and how many were lacking where any were."""

    kinds: dict[Kind, int]
    shortfall: dict[Kind, int]

    @property
    def proposed(self) -> int:
        return sum(self.kinds.values())


@dataclass(frozen=True)
class _Existing:
    kind: str
    words: str
    topic: int | None
    rejected: bool
    asked: str


def propose(
    suite: Suite,
    size: int,
    settings: Settings,
    mix: Mapping[Kind, float] | None = None,
    seed: int = 0,
    progress: Progress = silent,
    topics: Collection[int] | None = None,
) -> Proposal:
    """Add up to `size` pending cases that fill what the set lacks. New logs get topics first.

    With `topics`, the cases come from those alone.
    """
    update_topics(suite, settings, progress)
    follow_themes(suite)
    options = last_options(suite)
    traffic = load_traffic(suite, options.model, progress, topics)
    if not traffic.messages:
        raise InputError("Every topic is ignored, so there is nothing to propose.")
    progress("Choosing cases", 0, 1)
    existing = _existing(suite)
    live = [case for case in existing if not case.rejected]
    wanted = quotas(size, mix or suite.profile().mix, Counter(case.kind for case in live))

    selector = CaseSelector(traffic.vectors, traffic.counts, traffic.topics, seed=seed)
    if live:
        served = {case.topic for case in live if case.kind == "typical" and case.topic}
        selector.cover(embed([case.words for case in live], options.model, suite.folder), served)
    if rejected := [case.words for case in existing if case.rejected]:
        selector.exclude_similar(embed(rejected, options.model, suite.folder))
    candidates = choose_candidates(
        traffic, selector, {topic.id: topic for topic in list_topics(suite)}, wanted
    )

    shares = _shares(suite, traffic, candidates, live, options.model)
    kinds = _store(suite, candidates, shares, wanted["adversarial"], existing)
    with suite.reading() as session:  # Review needs these at every key press.
        cache_vectors(suite, session.scalars(select(CaseRow.words).filter_by(suite_key=suite.key)))
    shortfall = {kind: wanted[kind] - kinds[kind] for kind in KINDS if kinds[kind] < wanted[kind]}
    return Proposal({kind: kinds[kind] for kind in KINDS}, shortfall)


def fill_gaps(suite: Suite, size: int, settings: Settings, progress: Progress = silent) -> Proposal:
    """Propose typical cases from the topics that are least covered, and those that drifted."""
    update_topics(suite, settings, progress)
    found = coverage(suite)
    lacking = {each.topic.id for each in found.topics if each.uncovered or each.cases < THIN}
    drifted = [shift.topic.id for shift in drift(suite) if shift.topic.id in lacking]
    topics = list(dict.fromkeys([*drifted, *(gap.topic.id for gap in found.gaps)]))[:size]
    if not topics:
        raise InputError("There are no gaps: most logs of every topic have a case nearby.")
    return propose(suite, size, settings, {"typical": 1}, progress=progress, topics=topics)


def _existing(suite: Suite) -> list[_Existing]:
    """Describe the cases that the suite has.

    A case bars the log that it came from, however it has been edited since.
    """
    sources = select(LogRow).join(CaseRow).where(CaseRow.suite_key == suite.key)
    with suite.reading() as session:
        logs = {log.key: log for log in session.scalars(sources)}
        found = []
        for row in case_rows(session, suite):
            case, log = content(row), logs.get(row.log_key or 0)
            words = log.words if log else words_of(case.input, case.messages)
            topic = log.topic.id if log and log.topic else None
            kind = VARIATION if row.parent_id else row.kind
            asked = _asked(row.conversation, case.input, case.messages)
            found.append(_Existing(kind, words, topic, row.state not in LIVE, asked))
        return found


def _asked(conversation: str | None, message: JsonValue, history: list[Message]) -> str:
    """Identify a turn of a conversation, whichever log it is read from."""
    return digest(conversation, message, user_texts(history))


def _shares(
    suite: Suite, traffic: Traffic, candidates: list[Candidate], live: list[_Existing], model: str
) -> dict[Candidate, float]:
    """Return the share of traffic that each candidate stands for.

    An attack stands for its own logs alone, however ordinary its subject.
    """
    ordinary = [candidate for candidate in candidates if not candidate.attack]
    words = [traffic.messages[candidate.row].words for candidate in ordinary]
    words += [case.words for case in live if case.kind != "adversarial"]
    shares = traffic.shares(embed(words, model, suite.folder)) if ordinary else []
    own = {
        candidate: traffic.messages[candidate.row].logs / traffic.total for candidate in candidates
    }
    return own | dict(zip(ordinary, shares, strict=False))


def _store(
    suite: Suite,
    candidates: list[Candidate],
    shares: dict[Candidate, float],
    attacks: int,
    old: list[_Existing],
) -> Counter[str]:
    """Queue the kinds in their usual order, and within each the busiest case first."""
    candidates = sorted(
        candidates, key=lambda candidate: (KINDS.index(candidate.kind), -shares[candidate])
    )
    with suite.writing() as session:
        taken = TakenIds(session, suite)
        if len(taken) != len(old):
            raise InputError("Someone added cases while these were being chosen. Propose again.")
        positions = counting(queue_ends(session, suite)[1])
        rows = []
        asked = {case.asked for case in old}
        for candidate in candidates:
            source = StoredLog.of(session.get_one(LogRow, candidate.log_key))
            turn = (failed_turn if candidate.kind == "regression" else proposed_turn)(source.log)
            # Where every exchange is a log, several logs of a conversation hold the same turn.
            key = _asked(source.log.conversation, turn.input, turn.history)
            if key in asked and source.log.history:
                continue
            asked.add(key)
            case, why = _case(source, turn, candidate, taken), _why(candidate, source.log, turn)
            row = new_row(suite, case, AUTOMATIC, why, next(positions))
            row.log_key, row.conversation = source.key, source.log.conversation
            row.traffic, row.theme = round(shares[candidate], 6), source.theme
            rows.append(row)
        said = {case.words for case in old}
        unused = (s for s in starter_cases() if s[0].id not in taken and s[0].input not in said)
        for case, attack in islice(
            unused, attacks - sum(p.kind == "adversarial" for p in candidates)
        ):
            why = f"A model-written {attack.name} from the starter set: the logs hold too few."
            rows.append(new_row(suite, case, AUTOMATIC, why, next(positions)))
            rows[-1].traffic = 0.0
        session.add_all(rows)
    return Counter(row.kind for row in rows)


def _why(candidate: Candidate, log: Log, turn: LogTurn) -> str:
    if candidate.kind != "regression":
        return candidate.why
    why = f"{candidate.why} The person gave negative feedback."
    if log.error:
        why = f"{candidate.why} The log has an error: {shorten(log.error, 120)}"
    if turn.has_failed_call and not turn.error:
        return f"{why.removesuffix('.')}. A tool call failed in turn {turn.number}."
    return why


def _case(source: StoredLog, turn: LogTurn, candidate: Candidate, taken: TakenIds) -> Case:
    # The turn that went wrong may not be the one that reads like an attack.
    attack = detect_attack(as_text(turn.input)) if candidate.attack else None
    category = (attack and attack.category) or source.theme or ""
    return Case(
        id=taken.take(stem_of(category, source.topic_name)),
        **fields_at(source.log, turn.number),
        category=category,
        kind=candidate.kind,
        rubric=attack.rubric if attack else None,
        origin="log",
    )
