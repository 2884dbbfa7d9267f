"""Having the model read a suite's cases, and storing the names that it finds."""

from collections.abc import Iterable

from evalcore.golden.drafts import REVIEW_DRAFTS
from evalcore.golden.personal_data.finding import name_words
from evalcore.golden.personal_data.findings import names_in_fields
from evalcore.golden.personal_data.records import Scan
from evalcore.golden.personal_data.texts import CaseTexts
from evalcore.golden.queries import StoredCase
from evalcore.golden.records import case_rows
from evalcore.golden.suggestions.requesting import suggestions_for_draft
from evalcore.models import ner
from evalcore.progress import Progress, silent
from evalcore.store.suites import Suite
from evalcore.store.tables import LIVE, WAITING, CaseRow

CASES_AT_ONCE = 8
"""So few that a reviewer soon has the first case's findings, and a kill loses little."""
STEP = "Looking for names"


class NameReader:
    """Reads texts with the model, each only once, since cases often share a system prompt."""

    def __init__(self) -> None:
        self._names: dict[str, list[str]] = {}

    def read(self, texts: Iterable[str]) -> None:
        new = sorted(set(texts).difference(self._names))
        self._names.update(zip(new, ner.find_people(new), strict=True))

    def names_in(self, texts: list[str], in_fields: Iterable[str] = ()) -> list[str]:
        """Return the names in texts, and those words of any name that are safe in lower case."""
        self.read(texts)
        names = [name for text in texts for name in self._names[text]]
        words = (word for name in (*names, *in_fields) for word in name_words(name))
        return [*names, *(word.lower() for word in words if not ner.is_common_word(word))]


def scan_cases(suite: Suite, progress: Progress = silent) -> int:
    """Scan what is new in the waiting and approved cases, and return how many cases that was.

    Waiting cases come first, in the queue's order. With nothing new, no model is loaded.
    """
    default_rubric = suite.profile().default_rubric
    with suite.reading() as session:
        rows = case_rows(session, suite, CaseRow.state.in_(LIVE))
        every = (
            _unread(suite, row) for row in sorted(rows, key=lambda row: row.state not in WAITING)
        )
        waiting = [(key, texts, in_fields) for key, texts, in_fields in every if texts]
    reader = NameReader()
    for start in range(0, len(waiting), CASES_AT_ONCE):
        progress(STEP, start, len(waiting))
        batch = waiting[start : start + CASES_AT_ONCE]
        reader.read(text for _, texts, _ in batch for text in texts)
        names = {key: reader.names_in(texts, in_fields) for key, texts, in_fields in batch}
        with suite.writing() as session:
            for key, texts, _ in batch:
                row = session.get_one(CaseRow, key)
                if row.state in LIVE:  # It may have been erased meanwhile.
                    # Approving may add the default rubric, which holds no customer's words.
                    Scan.of(row).adding([*texts, default_rubric], names[key]).save(row)
    return len(waiting)


def _unread(suite: Suite, row: CaseRow) -> tuple[int, list[str], list[str]]:
    """Return a case's key, the texts that the model has yet to read, and its fields' names."""
    entry = StoredCase.of(row)
    versions = [CaseTexts(entry.case, entry.offered)]
    if entry.approved and row.approved_revision != row.revision:
        versions.append(CaseTexts(entry.approved))
    if entry.draft:
        draft = REVIEW_DRAFTS.open(row).draft.case
        versions.append(CaseTexts(draft, suggestions_for_draft(suite, entry, draft)))
    unread = entry.scan.unread(text for each in versions for text in each.prose)
    return row.key, unread, [name for each in versions for name in names_in_fields(each) if unread]
