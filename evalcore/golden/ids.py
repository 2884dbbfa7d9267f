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
from evalcore.topics.words import content_words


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


def is_made_id(case_id: str) -> bool:
    """Whether an id has the form that evalcore makes: a stem, and a number or a hash."""
    return re.fullmatch(r"([a-z]+-){1,4}(\d{2,}|[0-9a-f]{4,8})", case_id) is not None


def original_id(case_id: str) -> str:
    """Return the id that a variation's id was made from. Any other id is returned as it is."""
    return re.sub(r"(-v-\d{2,})+$", "", case_id)


def _slugs(text: str) -> list[str]:
    plain = unicodedata.normalize("NFKD", text[:400]).encode("ascii", "ignore").decode()
    return [slug for word in content_words(plain) if (slug := re.sub(r"[^a-z]", "", word))]
