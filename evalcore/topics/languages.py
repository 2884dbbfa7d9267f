"""Noticing logs that the English encoder can't read."""

import re

from sqlalchemy import select

from evalcore.store.suites import Suite
from evalcore.store.tables import LogRow
from evalcore.topics.build import last_options

MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
SAMPLE = 500
SUGGEST_FROM = 0.2
FEWEST_WORDS = 5
"""A shorter message can be English without any of these words."""

_ENGLISH = re.compile(
    r"\b(the|my|you|your|this|that|with|and|it|what|how|why|when|where|who|can|does|not|please|"
    r"of|for|to|is|are|have|be|from|about|if|i'm|i've|don't|can't|should|would|need|want|get)\b",
    re.IGNORECASE,
)
_OTHER_SCRIPT = re.compile(r"[^\W\d_\x00-\u024f]")


def encoder_advice(suite: Suite) -> str | None:
    """Say so when many logs aren't English and the topics' encoder is."""
    if "multilingual" in last_options(suite).model:
        return None
    sample = select(LogRow.words).where(suite.logs).order_by(LogRow.fingerprint).limit(SAMPLE)
    with suite.reading() as session:
        verdicts = [
            v for words in session.scalars(sample) if (v := _is_foreign(words[:400])) is not None
        ]
    if sum(verdicts) <= SUGGEST_FROM * len(verdicts):
        return None
    return (
        f"About {sum(verdicts) / len(verdicts):.0%} of the logs seem not to be in English. The "
        "default encoder would group those by language; the multilingual one groups by meaning."
    )


def _is_foreign(text: str) -> bool | None:
    if len(_OTHER_SCRIPT.findall(text)) > len(text) / 3:
        return True
    words = [word for word in text.split() if word.strip(".,?!").isalpha()]
    return not _ENGLISH.search(text) if len(words) >= FEWEST_WORDS else None
