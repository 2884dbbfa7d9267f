"""Choosing the logs for each kind of case, avoiding logs like those that reviewers rejected."""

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
from evalcore.workspace.cases.coverage import LABEL
from evalcore.workspace.proposals.adversarial import suits_template
from evalcore.workspace.proposals.attacks import ATTACKS, Attack, find_attacks
from evalcore.workspace.proposals.edge_cases import (
    SMALL_TALK_SHARE,
    find_borderline,
    find_edge_cases,
    find_fragments,
)
from evalcore.workspace.proposals.selection import DUPLICATE_COSINE, CaseSelector
from evalcore.workspace.proposals.traffic import DistinctMessage, Traffic
from evalcore.workspace.topics.catalogue import Topic

K = TypeVar("K")

MAX_ODD_FORM_SHARE = 0.5
"""The share of edge cases that go first to unusual lengths, forms and languages, not outliers."""
MAX_FRAGMENTS = 2
"""The most cases in the whole suite for fragments, bare numbers and greetings."""
BORDERLINE = "is worded much like one that has another label"

JUNK, REPEAT = "Not a real request", "Repeats another case"
"""The rejection reasons that Review offers. Typed reasons are matched by the patterns below."""
_JUNK = re.compile(rf"{JUNK}|\b(junk|spam|noise|gibberish|nonsense|fragment)\b", re.IGNORECASE)
_REPEAT = re.compile(r"\b(repeat|duplicate|dupe?\b|redundant|same as)", re.IGNORECASE)
JUNK_COSINE = 0.55
"""A message at least this similar to junk is junk too, unless it is closer to a case."""
MIN_REPEAT_COSINE = 0.7
"""Rejecting a case as a repeat never excludes messages that are less similar than this."""


@dataclass(frozen=True)
class Candidate:
    """A log that was chosen to become a case, with its row in the traffic and the reason."""

    row: int
    log_key: int
    kind: Kind
    why: str
    attack: Attack | None = None


class CandidateChooser:
    """Chooses the logs that become cases. One kind's quota is never filled from another kind."""

    def __init__(
        self, traffic: Traffic, selector: CaseSelector, topics: Mapping[int, Topic]
    ) -> None:
        self._traffic, self._selector, self._topics = traffic, selector, topics
        messages = self._messages = traffic.messages
        inputs = [message.input for message in messages]
        self._unusable = {n for n, m in enumerate(messages) if not m.is_usable}
        selector.exclude_rows(list(self._unusable))
        self._attacks = find_attacks(inputs)
        # A bare "yes" that made an agent act is a request like any other.
        fragments = find_fragments(inputs).items()
        self._fragments = {n: trait for n, trait in fragments if not messages[n].calls_tools}
        labels = [message.groups.get(LABEL, "") for message in messages]
        odd = find_edge_cases(inputs) | {BORDERLINE: find_borderline(labels, traffic.vectors)}
        self._odd = {
            trait: [n for n in rows if n not in self._attacks and n not in self._fragments]
            for trait, rows in odd.items()
        }
        self._unusual = {*self._attacks, *self._fragments, *chain(*self._odd.values())}
        self._unusual |= {n for n, message in enumerate(messages) if not message.sound_log}
        self._unusual.update(_in_small_talk_topics(traffic, list(self._fragments)))

    def first_cases(self, limit: int) -> list[Candidate]:
        """Choose a typical case for up to `limit` labels, categories or other values with none."""
        chosen = []
        for strata, row in self._selector.first_cases(limit, self._unusual):
            name, logs = (each[strata.of_row[row]] for each in (strata.names, strata.logs))
            traffic = self._traffic_text(logs)
            why = f"It is the first case of the {strata.field} “{name}” ({traffic})."
            chosen.append(self._candidate(row, "typical", why))
        return chosen

    def choose(
        self,
        quotas: Mapping[Kind, int],
        fragments: int = 0,
        weights: Mapping[int, float] | None = None,
    ) -> list[Candidate]:
        """Choose candidates up to each kind's quota, starting with the scarce kinds.

        `fragments` is the number of fragment cases that the suite already has. `weights` shares out
        the typical cases by topic id, in place of the usual balance.
        """
        chosen = [*islice(self._regressions(), quotas["regression"])]
        chosen += islice(self._found_attacks(), quotas["adversarial"])
        odd_forms = self._odd_forms(max(0, MAX_FRAGMENTS - fragments))
        edges = list(islice(odd_forms, round(MAX_ODD_FORM_SHARE * quotas["edge"])))
        for row in self._selector.typical(quotas["typical"], self._unusual, weights):
            topic = self._topic(row)
            why = f"It represents the topic “{topic.name}” ({self._traffic_text(topic.size)})."
            chosen.append(self._candidate(row, "typical", why))
        for row in self._selector.outliers(quotas["edge"] - len(edges), self._unusual):
            edges.append(self._candidate(row, "edge", self._why_outlier(row)))
        return [*chosen, *edges, *islice(odd_forms, quotas["edge"] - len(edges))]

    def bases(self, n: int) -> list[int]:
        """Return the keys of up to `n` real requests to build adversarial cases around."""
        rows = [
            row
            for row, message in enumerate(self._messages)
            if n > 0 and row not in self._unusual and self._topic(row).has_subject
            if suits_template(message.input)
        ]
        return [self._messages[row].sound_log or 0 for row in self._selector.plain(n, rows)]

    def _regressions(self) -> Iterator[Candidate]:
        """Yield failed logs as regression candidates, cycling through their topics."""
        failures = [row for row, message in enumerate(self._messages) if message.failed_log]
        by_topic = _failures_by_topic(failures, self._messages)
        for topic, row in _round_robin(self._selector, by_topic):
            why = _why_failure(self._topics[topic], len(by_topic[topic]) - 1)
            yield self._candidate(row, "regression", why)

    def _found_attacks(self) -> Iterator[Candidate]:
        """Yield logged attacks as adversarial candidates, cycling through the kinds of attack."""
        by_attack = {a.name: [n for n, own in self._attacks.items() if own is a] for a in ATTACKS}
        for name, row in _round_robin(self._selector, by_attack):
            yield self._candidate(row, "adversarial", f"It reads like a {name}.")

    def _odd_forms(self, fragments: int) -> Iterator[Candidate]:
        """Yield edge candidates, alternating up to `fragments` fragments with the other traits."""
        odd_forms = (
            self._candidate(n, "edge", f"The message {t}.")
            for t, n in _round_robin(self._selector, self._odd)
        )
        rows = list(self._fragments)
        for _ in range(fragments):
            for row in self._selector.farthest(rows, 1):
                rows = [n for n in rows if self._fragments[n] != self._fragments[row]]
                yield self._candidate(row, "edge", f"The message {self._fragments[row]}.")
            yield from islice(odd_forms, len(self._odd))
        yield from odd_forms

    def _candidate(self, row: int, kind: Kind, why: str) -> Candidate:
        """Make a row's candidate. A regression prefers the failed log, others the good one."""
        logs = [self._messages[row].sound_log, self._messages[row].failed_log]
        log_key = next(filter(None, reversed(logs) if kind == "regression" else logs))
        return Candidate(row, log_key, kind, why, self._attacks.get(row))

    def _topic(self, row: int) -> Topic:
        return self._topics[self._messages[row].topic]

    def _traffic_text(self, logs: int) -> str:
        """Format a number of logs with its share of all traffic."""
        return f"{count(logs, 'log')}, {logs / self._traffic.total:.1%} of traffic"

    def _why_outlier(self, row: int) -> str:
        """Explain to the reviewer why a row was chosen as an outlier."""
        others, topic = self._selector.count_similar_logs(row) - 1, self._topic(row).name
        like = f"only {count(others, 'other log')}" if others else "no other log"
        compared = self._traffic.counts.sum()
        return f"It is worded like {like} of {compared:,}. Its topic is “{topic}”."


def _in_small_talk_topics(traffic: Traffic, fragments: list[int]) -> list[int]:
    """Return all rows of the topics whose logs are mostly fragments."""
    logs = np.bincount(traffic.topics, traffic.counts)
    fragment_logs = np.bincount(traffic.topics[fragments], traffic.counts[fragments], len(logs))
    return list(np.flatnonzero((fragment_logs > SMALL_TALK_SHARE * logs)[traffic.topics]).tolist())


def _failures_by_topic(
    failures: list[int], messages: Sequence[DistinctMessage]
) -> dict[int, list[int]]:
    """Group failed rows by topic, starting with the topic that has most failures."""
    by_topic = defaultdict(list)
    for row in failures:
        by_topic[messages[row].topic].append(row)
    return dict(sorted(by_topic.items(), key=lambda group: -len(group[1])))


def _round_robin(selector: CaseSelector, groups: Mapping[K, list[int]]) -> Iterator[tuple[K, int]]:
    """Yield (group, row), selecting from each group in turn until no eligible row is left."""
    left = dict(groups)
    while left:
        for name in list(left):
            if rows := selector.farthest(left[name], 1):
                yield name, rows[0]
            else:
                del left[name]


def _why_failure(topic: Topic, others: int) -> str:
    """Explain to the reviewer why a failed log was chosen."""
    company = f", like {count(others, 'other message')} of the topic “{topic.name}”"
    return f"It went wrong in production{company if others else ''}."


def learn_from_rejections(
    selector: CaseSelector, reasons: Sequence[str], rejected: Vectors, kept: Vectors
) -> None:
    """Exclude from `selector` the rows that are similar to rejected cases.

    The exclusion is wider if the reason says junk or repeat. For a repeat, the distance to the
    nearest `kept` case is the radius that is excluded around both.
    """
    selector.exclude_similar(rejected)
    for index, reason in enumerate(reasons):
        own = rejected[index : index + 1]
        if _JUNK.search(reason):
            selector.exclude_nearer(own, JUNK_COSINE)
        elif _REPEAT.search(reason) and len(kept):
            cosines = kept @ own[0]
            radius = min(DUPLICATE_COSINE, max(MIN_REPEAT_COSINE, float(cosines.max())))
            selector.exclude_similar(own, radius)
            selector.exclude_similar(kept[[cosines.argmax()]], radius)
