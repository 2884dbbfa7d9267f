"""Readable ids for new cases, such as `billing-refund-twice-01`."""

import re
import unicodedata
from itertools import count

from sqlalchemy import select
from sqlalchemy.orm import Session

from evalcore.core.cases import UNCATEGORISED
from evalcore.workspace.privacy.tombstones import Tombstones
from evalcore.workspace.store.suites import SuiteStore
from evalcore.workspace.store.tables import CaseRow
from evalcore.workspace.topics.vocabulary import Vocabulary
from evalcore.workspace.topics.words import content_words


class TakenIds:
    """The ids that a suite's cases have, or had until they were erased."""

    def __init__(self, session: Session, suite: SuiteStore) -> None:
        self._ids = set(session.scalars(select(CaseRow.id).filter_by(suite_key=suite.key)))
        self._tombstones = Tombstones(session, suite)

    def __contains__(self, case_id: str) -> bool:
        return case_id in self._ids or self._tombstones.new_id(case_id) is not None

    def __len__(self) -> int:
        return len(self._ids)

    def take(self, stem: str) -> str:
        """Reserve and return the first unused id with this stem."""
        name = next(name for number in count(1) if (name := f"{stem}-{number:02}") not in self)
        self._ids.add(name)
        return name


def stem_of(category: str, topic: str = "") -> str:
    """Build an id's stem from the words of a category and a topic, without people's names.

    Ids are committed to git and never change, so they use no word from a message.
    """
    words = _slugs("" if category == UNCATEGORISED else category)[:1] + _slugs(topic)
    return "-".join(list(dict.fromkeys(words))[:4]) or "case"


def is_generated_id(case_id: str) -> bool:
    """Whether an id has the generated form: a stem, then a number or a hash."""
    return re.fullmatch(r"([a-z]+-){1,4}(\d{2,}|[0-9a-f]{4,8})", case_id) is not None


def original_id(case_id: str) -> str:
    """Return the id that a variation's id was made from. Any other id is returned as it is."""
    return re.sub(r"(-v-\d{2,})+$", "", case_id)


def _slugs(name: str) -> list[str]:
    safe = Vocabulary().name_free(name)
    plain = unicodedata.normalize("NFKD", safe).encode("ascii", "ignore").decode()
    return [slug for word in content_words(plain) if (slug := re.sub(r"[^a-z]", "", word))]
