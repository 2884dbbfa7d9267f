"""Choosing logs for each kind of case, apart from those like the ones that reviewers rejected."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from typing import TypeVar

import numpy as np

from evalcore.core.cases import Kind
from evalcore.core.text import count
from evalcore.models.vectors import Vectors
from evalcore.workspace.cases.groups import LABEL
from evalcore.workspace.proposals.adversarial import ATTACKS, Attack, detect_attack
from evalcore.workspace.proposals.edge_cases import find_borderline, find_edge_cases, find_fragments
from evalcore.workspace.proposals.selection import DUPLICATE_COSINE, CaseSelector
from evalcore.workspace.proposals.traffic import DistinctMessage, Traffic
from evalcore.workspace.topics.catalogue import Topic

K = TypeVar("K")

ODD_SHARE = 0.5
"""Odd shapes take at most this much of the edge cases. Outliers get the rest."""
MOST_FRAGMENTS = 2
"""Fragments, bare numbers and greetings get no more cases than this in the whole suite."""
SMALL_TALK_SHARE = 0.5
LONGEST_BASE = 300
BORDERLINE = "is worded much like one that has another label"


@dataclass(frozen=True)
class Candidate:
    row: int
    log_key: int
    kind: Kind
    why: str
    attack: Attack | None = None


class CandidateChooser:
    """Chooses the logs that become cases. No kind is ever filled with another's logs."""

    def __init__(
        self, traffic: Traffic, selector: CaseSelector, topics: Mapping[int, Topic]
    ) -> None:
        self._traffic, self._selector, self._topics = traffic, selector, topics
        messages = self._messages = traffic.messages
        said = [message.input for message in messages]
        self._unusable = {n for n, m in enumerate(messages) if not m.is_usable}
        selector.exclude_rows(list(self._unusable))
        self._attacks = {n: found for n, text in enumerate(said) if (found := detect_attack(text))}
        # A bare "yes" that made an agent act is a request like any other.
        fragments = find_fragments(said).items()
        self._fragments = {n: trait for n, trait in fragments if not messages[n].calls_tools}
        labels = [message.groups.get(LABEL, "") for message in messages]
        odd = find_edge_cases(said) | {BORDERLINE: find_borderline(labels, traffic.vectors)}
        self._odd = {
            trait: [n for n in rows if n not in self._attacks and n not in self._fragments]
            for trait, rows in odd.items()
        }
        self._unusual = {*self._attacks, *self._fragments, *chain(*self._odd.values())}
        self._unusual |= {n for n, message in enumerate(messages) if not message.sound_log}
        self._unusual.update(_in_small_talk_topics(traffic, list(self._fragments)))

    def first_cases(self, most: int) -> list[Candidate]:
        """Choose a plain, typical case for each label, category or other value that lacks one."""
        chosen = []
        for strata, row in self._selector.first_cases(most, self._unusual):
            name, logs = (each[strata.of_row[row]] for each in (strata.names, strata.logs))
            why = f"It is the first case of the {strata.field} “{name}” ({self._share(logs)})."
            chosen.append(self._pick(row, "typical", why))
        return chosen

    def choose(self, quotas: Mapping[Kind, int], fragments: int = 0) -> list[Candidate]:
        """Choose up to each kind's quota, given how many `fragments` the suite has had.

        The scarce kinds choose first.
        """
        chosen = [*islice(self._regressions(), quotas["regression"])]
        chosen += islice(self._found_attacks(), quotas["adversarial"])
        shapes = self._odd_shapes(max(0, MOST_FRAGMENTS - fragments))
        edges = list(islice(shapes, round(ODD_SHARE * quotas["edge"])))
        for row in self._selector.typical(quotas["typical"], self._unusual):
            topic = self._topic(row)
            why = f"It represents the topic “{topic.name}” ({self._share(topic.size)})."
            chosen.append(self._pick(row, "typical", why))
        for row in self._selector.outliers(quotas["edge"] - len(edges), self._unusual):
            edges.append(self._pick(row, "edge", self._why_outlier(row)))
        return [*chosen, *edges, *islice(shapes, quotas["edge"] - len(edges))]

    def bases(self, n: int) -> list[int]:
        """Return the keys of n short, plain logs to build adversarial cases around."""
        rows = [
            row
            for row, message in enumerate(self._messages)
            if row not in self._unusual and len(message.input) <= LONGEST_BASE
            if not message.input.startswith(("{", "["))
        ]
        return [self._messages[row].sound_log or 0 for row in self._selector.plain(n, rows)]

    def _regressions(self) -> Iterator[Candidate]:
        failures = [row for row, message in enumerate(self._messages) if message.failed_log]
        by_topic = _worst_first(failures, self._messages)
        for topic, row in _in_turn(self._selector, by_topic):
            why = _why_failure(self._topics[topic], len(by_topic[topic]) - 1)
            yield self._pick(row, "regression", why)

    def _found_attacks(self) -> Iterator[Candidate]:
        by_attack = {a.name: [n for n, own in self._attacks.items() if own is a] for a in ATTACKS}
        for name, row in _in_turn(self._selector, by_attack):
            yield self._pick(row, "adversarial", f"It reads like a {name}.")

    def _odd_shapes(self, fragments: int) -> Iterator[Candidate]:
        """Yield a fragment, then a message of each odd shape, in turn."""
        shapes = (
            self._pick(n, "edge", f"The message {t}.")
            for t, n in _in_turn(self._selector, self._odd)
        )
        rows = list(self._fragments)
        for _ in range(fragments):
            for row in self._selector.farthest(rows, 1):
                rows = [n for n in rows if self._fragments[n] != self._fragments[row]]
                yield self._pick(row, "edge", f"The message {self._fragments[row]}.")
            yield from islice(shapes, len(self._odd))
        yield from shapes

    def _pick(self, row: int, kind: Kind, why: str) -> Candidate:
        logs = [self._messages[row].sound_log, self._messages[row].failed_log]
        log_key = next(filter(None, reversed(logs) if kind == "regression" else logs))
        return Candidate(row, log_key, kind, why, self._attacks.get(row))

    def _topic(self, row: int) -> Topic:
        return self._topics[self._messages[row].topic]

    def _share(self, logs: int) -> str:
        return f"{count(logs, 'log')}, {logs / self._traffic.total:.1%} of traffic"

    def _why_outlier(self, row: int) -> str:
        others, topic = self._selector.logs_like(row) - 1, self._topic(row).name
        like = f"only {count(others, 'other log')}" if others else "no other log"
        compared = self._traffic.counts.sum()
        return f"It is worded like {like} of {compared:,}. Its topic is “{topic}”."


def _in_small_talk_topics(traffic: Traffic, fragments: list[int]) -> list[int]:
    """Return the rows of the topics that are mostly fragments. The rest of those say as little."""
    logs = np.bincount(traffic.topics, traffic.counts)
    idle = np.bincount(traffic.topics[fragments], traffic.counts[fragments], len(logs))
    return list(np.flatnonzero((idle > SMALL_TALK_SHARE * logs)[traffic.topics]).tolist())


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


JUNK, REPEAT = "Not a real request", "Repeats another case"
"""The reasons that Review offers. Typed reasons are read for the words below."""
_JUNK = re.compile(rf"{JUNK}|\b(junk|spam|noise|gibberish|nonsense|fragment)\b", re.IGNORECASE)
_REPEAT = re.compile(r"\b(repeat|duplicate|dupe?\b|redundant|same as)", re.IGNORECASE)
LIKE_JUNK = 0.55
"""From this cosine up, a message is junk too, unless it is nearer to a case."""
WIDEST_REPEAT = 0.7
"""However far a repeat was from its case, messages below this cosine to both stay."""


def learn_from_rejections(
    selector: CaseSelector, reasons: Sequence[str], rejected: Vectors, kept: Vectors
) -> None:
    """Rule out what is like each rejected case, more widely for junk and for repeats.

    A repeat shows how far its nearest case reaches, so nothing that near to either is proposed.
    """
    selector.exclude_similar(rejected)
    for place, reason in enumerate(reasons):
        own = rejected[place : place + 1]
        if _JUNK.search(reason):
            selector.exclude_nearer(own, LIKE_JUNK)
        elif _REPEAT.search(reason) and len(kept):
            cosines = kept @ own[0]
            reach = min(DUPLICATE_COSINE, max(WIDEST_REPEAT, float(cosines.max())))
            selector.exclude_similar(own, reach)
            selector.exclude_similar(kept[[cosines.argmax()]], reach)
