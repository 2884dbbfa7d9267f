"""Advice on which encoder suits a suite's logs."""

from sqlalchemy import select

from evalcore.store.suites import Suite
from evalcore.store.tables import LogRow
from evalcore.topics.languages import non_english_share
from evalcore.topics.options import last_options

MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
SAMPLE = 500
SUGGEST_FROM = 0.2


def encoder_advice(suite: Suite) -> str | None:
    """Suggest the multilingual encoder if many logs aren't English and the topics' encoder is."""
    if "multilingual" in last_options(suite).model:
        return None
    sample = select(LogRow.words).where(suite.logs).order_by(LogRow.fingerprint).limit(SAMPLE)
    with suite.reading() as session:
        texts = session.scalars(sample).all()
    if (share := non_english_share(texts)) <= SUGGEST_FROM:
        return None
    return (
        f"About {share:.0%} of the logs seem not to be in English. The "
        "default encoder would group those by language; the multilingual one groups by meaning."
    )
