"""The pool of messages that a proposal chooses from, where there are too many to embed."""

from collections.abc import Iterable, Sequence
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from evalcore.golden.proposing.adversarial import detect_attack
from evalcore.golden.proposing.distinct import DistinctMessage
from evalcore.golden.proposing.edge_cases import find_odd_forms
from evalcore.topics.clustering import Indices
from evalcore.topics.sampling import sampling_order

OF_EACH_GROUP, OF_ALL_GROUPS = 30, 3000
"""Each topic and value of a field has up to the first in the pool, within the second in all."""
LEAST_TYPICAL, FAILURES = 1000, 1000
"""The least typical messages include those in another language."""
OF_EACH_TRAIT = 200


def choose_pool(
    messages: Sequence[DistinctMessage], size: int, seed: int
) -> tuple[Indices, NDArray[np.float64]]:
    """Return the rows of a sample of `size`, and of what a sample would miss.

    Also return how many logs each row stands for. They add up within each topic and group.
    """
    logs = np.array([message.logs for message in messages])
    order = sampling_order([message.words for message in messages], logs, seed)
    groups = _group_numbers(messages)
    usable = [row for row in order.tolist() if messages[row].is_usable]
    said = [messages[row].input for row in usable]
    traits = find_odd_forms(said).values() if said else ()
    sampled = np.union1d(order[:size], _first_of_each(groups, [*usable, *order.tolist()]))
    unusual = [
        *islice((row for row in usable if messages[row].failed_log), FAILURES),
        *islice((row for row in usable if detect_attack(messages[row].input)), OF_EACH_TRAIT),
        *(usable[place] for places in traits for place in places[:OF_EACH_TRAIT]),
        *sorted(usable, key=lambda row: messages[row].typicality)[:LEAST_TYPICAL],
    ]
    rows = np.union1d(sampled, np.array(unusual, np.intp))
    # The logs that are left out count for the sampled rows of their group.
    left_out = np.bincount(groups, logs) - np.bincount(groups[rows], logs[rows])
    weights = logs.astype(np.float64)
    weights[sampled] += (left_out / np.bincount(groups[sampled]))[groups[sampled]]
    return rows, weights[rows]


def _group_numbers(messages: Iterable[DistinctMessage]) -> Indices:
    numbers: dict[tuple[object, ...], int] = {}
    keys = ((message.topic, *message.groups.values()) for message in messages)
    return np.array([numbers.setdefault(key, len(numbers)) for key in keys])


def _first_of_each(groups: Indices, order: Sequence[int]) -> Indices:
    """Return the first few rows of each group, in this order."""
    most = np.clip(OF_ALL_GROUPS // (groups.max() + 1), 1, OF_EACH_GROUP)
    rows = np.array(order)
    rows = rows[np.argsort(groups[rows], kind="stable")]
    places = np.arange(len(rows)) - np.searchsorted(groups[rows], groups[rows])
    first: Indices = rows[places < most]
    return first
