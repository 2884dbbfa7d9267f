"""Choosing the other case's answer and the other label that a case's faults use."""

from bisect import bisect
from collections.abc import Callable, Iterable, Sequence
from zlib import crc32

from pydantic import JsonValue

from evalcore.cases import Case
from evalcore.scoring.factual.words import content_words
from evalcore.strength.faults import Distractors
from evalcore.text import as_text, folded

MOST_TRIED = 4
UNRELATED = "The museum opens at nine on weekdays, and the garden is closed in winter."
"""It stands in where the next cases have no answer that differs enough."""
MOST_SHARED = 0.3
"""An answer with more of the good one's words might be right too."""


class DistractorPicker:
    """Picks for each case the next suitable answer, in an order of the ids that is fixed but mixed.

    So a new case changes the faults of few others, and one case's can be found by reading a few.
    """

    def __init__(
        self,
        ids: Iterable[str],
        answers_of: Callable[[list[str]], Iterable[JsonValue]],
        labels: Callable[[], Sequence[str]],
    ) -> None:
        self._order = sorted(sorted(ids), key=_hash)
        self._answers_of, self._labels = answers_of, labels

    def pick(self, case: Case, good: JsonValue) -> Distractors:
        label = case.expected_label
        if label is not None and good == label:
            return Distractors(label=self._other_label(case.id, label))
        start, size = bisect(self._order, _place(case.id), key=_place), len(self._order)
        others = (self._order[(start + step) % size] for step in range(min(size, MOST_TRIED)))
        answers = self._answers_of([name for name in others if name != case.id])
        own = " ".join([as_text(good), *case.expected_contains])
        answer = next((each for each in answers if _is_unlike(as_text(each), own)), UNRELATED)
        return Distractors(answer, None if label is None else self._other_label(case.id, label))

    def _other_label(self, case_id: str, own: str) -> str:
        others = [name for name in self._labels() if folded(name) != folded(own)] or [f"not {own}"]
        return others[_hash(case_id) % len(others)]


def distractor_answer(case: Case) -> JsonValue:
    """Return a case's answer for use in others' faults. An attack's may suit any attack."""
    if case.kind == "adversarial":
        return None
    return case.expected_label if case.expected_output is None else case.expected_output


def _hash(case_id: str) -> int:
    return crc32(case_id.encode())


def _place(case_id: str) -> tuple[int, str]:
    return _hash(case_id), case_id


def _is_unlike(answer: str, own: str) -> bool:
    if not answer.strip() or folded(answer.strip()) == folded(own.strip()):
        return False
    theirs, ours = set(content_words(answer)), set(content_words(own))
    return len(theirs & ours) <= MOST_SHARED * min(len(theirs), len(ours))
