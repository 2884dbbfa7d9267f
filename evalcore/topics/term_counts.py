"""Sparse counts of the terms of many documents."""

from array import array
from collections import defaultdict
from collections.abc import Iterable
from itertools import count
from typing import Any

import numpy as np
from scipy.sparse import csr_array


def count_terms(documents: Iterable[Iterable[str]]) -> tuple[Any, list[str]]:
    """Return a sparse row of term counts for each document, and the terms of its columns.

    A row has an entry for each use of a term, in the document's order. scikit-learn's counts lose
    that order, and importing it would be a quarter of a category correction's time.
    """
    columns: defaultdict[str, int] = defaultdict(count().__next__)
    found, ends = array("i"), array("i", [0])
    for terms in documents:
        found.extend(map(columns.__getitem__, terms))
        ends.append(len(found))
    entries = np.ones(len(found), np.float32), np.asarray(found), np.asarray(ends)
    return csr_array(entries, (len(ends) - 1, len(columns))), list(columns)
