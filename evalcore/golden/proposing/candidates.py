"""Choosing logs for each kind of case, with the reason for each choice."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import TypeVar

from evalcore.cases import Kind
from evalcore.golden.proposing.adversarial import ATTACKS, Attack, detect_attack
from evalcore.golden.proposing.edge_cases import find_edge_cases
from evalcore.golden.proposing.selection import CaseSelector
from evalcore.golden.proposing.traffic import DistinctMessage, Traffic
from evalcore.text import count
from evalcore.topics.catalogue import Topic

K = TypeVar("K")

ODD_SHARE = 0.5
"""Odd shapes take at most this much of the edge cases. Outliers get the rest."""
SMALL_TOPIC = 5


@dataclass(frozen=True)
class Candidate:
    row: int
    log_key: int
    kind: Kind
    why: str
    attack: Attack | None = None


def choose_candidates(
    traffic: Traffic,
    selector: CaseSelector,
    topics: Mapping[int, Topic],
    quotas: Mapping[Kind, int],
) -> list[Candidate]:
    """Choose the logs that become cases, up to each kind's quota.

    The scarce kinds choose first. No kind is ever filled with another's logs.
    """
    messages = traffic.messages
    selector.exclude_rows(
        [row for row, m in enumerate(messages) if not (m.sound_log or m.failed_log)]
    )
    attacks = {row: found for row, m in enumerate(messages) if (found := detect_attack(m.input))}
    odd = {
        trait: [row for row in rows if row not in attacks]
        for trait, rows in find_edge_cases([message.input for message in messages]).items()
    }
    failures = [row for row, message in enumerate(messages) if message.failed_log]
    unusual = {*attacks, *(row for rows in odd.values() for row in rows)}
    unusual |= {row for row in failures if not messages[row].sound_log}

    def pick(row: int, kind: Kind, why: str) -> Candidate:
        logs = [messages[row].sound_log, messages[row].failed_log]
        log_key = next(filter(None, reversed(logs) if kind == "regression" else logs))
        return Candidate(row, log_key, kind, why, attacks.get(row))

    by_topic = _worst_first(failures, messages)
    chosen = [
        pick(row, "regression", _why_failure(topics[topic], len(by_topic[topic]) - 1))
        for topic, row in islice(_in_turn(selector, by_topic), quotas["regression"])
    ]
    by_attack = {a.name: [row for row in attacks if attacks[row] is a] for a in ATTACKS}
    chosen += [
        pick(row, "adversarial", f"It reads like a {name}.")
        for name, row in islice(_in_turn(selector, by_attack), quotas["adversarial"])
    ]
    shapes = _in_turn(selector, odd)
    edges = [
        pick(row, "edge", f"The message {trait}.")
        for trait, row in islice(shapes, round(ODD_SHARE * quotas["edge"]))
    ]
    for row in selector.typical(quotas["typical"], unusual):
        topic = topics[messages[row].topic]
        share = f"{count(topic.size, 'log')}, {topic.size / traffic.total:.1%} of traffic"
        chosen.append(pick(row, "typical", f"It represents the topic “{topic.name}” ({share})."))
    for row in selector.outliers(quotas["edge"] - len(edges), unusual):
        edges.append(pick(row, "edge", _why_outlier(topics[messages[row].topic])))
    for trait, row in islice(shapes, quotas["edge"] - len(edges)):
        edges.append(pick(row, "edge", f"The message {trait}."))
    return chosen + edges


def _worst_first(failures: list[int], messages: Sequence[DistinctMessage]) -> dict[int, list[int]]:
    """Group failures by topic, so that what fails most is sure of a case."""
    by_topic = defaultdict(list)
    for row in failures:
        by_topic[messages[row].topic].append(row)
    return dict(sorted(by_topic.items(), key=lambda group: -len(group[1])))


def _in_turn(selector: CaseSelector, groups: Mapping[K, list[int]]) -> Iterator[tuple[K, int]]:
    """Take one from each group, round after round, until all are used up."""
    left = dict(groups)
    while left:
        for name in list(left):
            if rows := selector.farthest(left[name], 1):
                yield name, rows[0]
            else:
                del left[name]


def _why_failure(topic: Topic, others: int) -> str:
    company = f", like {count(others, 'other message')} of the topic “{topic.name}”"
    return f"It went wrong in production{company if others else ''}."


def _why_outlier(topic: Topic) -> str:
    if topic.size <= SMALL_TOPIC:
        return f"It comes from the small topic “{topic.name}” ({count(topic.size, 'log')})."
    return f"It is an outlier: nearest to the topic “{topic.name}”, but unlike every other case."
