"""Readable ids for new cases, such as `billing-refund-twice-01`."""

import re
import unicodedata
from itertools import count

from pydantic import JsonValue
from sqlalchemy import select
from sqlalchemy.orm import Session

from evalcore.logs.tombstones import Tombstones
from evalcore.store.suites import Suite
from evalcore.store.tables import CaseRow
from evalcore.text import as_text
from evalcore.topics.naming import content_words


class TakenIds:
    """The ids that a suite's cases have, or had until they were erased."""

    def __init__(self, session: Session, suite: Suite) -> None:
        self._ids = set(session.scalars(select(CaseRow.id).filter_by(suite_key=suite.key)))
        self._tombstones = Tombstones(session, suite)

    def __contains__(self, case_id: str) -> bool:
        return case_id in self._ids or self._tombstones.new_id(case_id) is not None

    def __len__(self) -> int:
        return len(self._ids)

    def take(self, stem: str) -> str:
        """Return the first free id with this stem, which is taken from then on."""
        name = next(name for number in count(1) if (name := f"{stem}-{number:02}") not in self)
        self._ids.add(name)
        return name


def stem_of(category: str, subject: JsonValue) -> str:
    """Make the stem of an id. A log's subject is its topic, never its message, as ids travel."""
    words = _slugs(category)[:1] + _slugs(as_text(subject))
    return "-".join(list(dict.fromkeys(words))[:4]) or "case"


def _slugs(text: str) -> list[str]:
    plain = unicodedata.normalize("NFKD", text[:400]).encode("ascii", "ignore").decode()
    return [slug for word in content_words(plain) if (slug := re.sub(r"[^a-z]", "", word))]
