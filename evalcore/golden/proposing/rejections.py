"""What the reasons for rejecting cases teach the next proposal."""

import re
from collections.abc import Sequence

from evalcore.golden.proposing.selection import DUPLICATE_COSINE, CaseSelector
from evalcore.models.embedding.vectors import Vectors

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
