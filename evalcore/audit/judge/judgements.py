"""What the judge and people made of one output, as a whole or on one criterion."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import median

from evalcore.audit.judge.items import LABELLING
from evalcore.errors import InputError
from evalcore.store.tables import ItemRow, RulingRow
from evalcore.text import listing


@dataclass(frozen=True)
class Vote:
    """One reviewer's label, with the rating that it came from, if any."""

    label: str
    rating: float | None
    note: str


@dataclass(frozen=True)
class Judgement:
    """An item under one criterion or, with none, as a whole.

    `final` is the ruling's label, or else the reviewers' majority. It may be unsure or a tie.
    """

    item: ItemRow
    criterion: str | None
    verdict: str
    score: float | None
    reason: str
    rubric: str | None
    votes: dict[str, Vote]
    ruling: RulingRow | None
    final: str | None

    @property
    def rating(self) -> float | None:
        """The median of the reviewers' ratings."""
        ratings = [vote.rating for vote in self.votes.values() if vote.rating is not None]
        return median(ratings) if ratings else None

    @property
    def is_labelled(self) -> bool:
        """Whether it has a label. The criteria of a whole may each have had another reviewer."""
        parts = parts_of(self.item) if self.criterion is None and self.item.criteria else [self]
        return bool(self.votes) or all(part.votes for part in parts)

    @property
    def is_tied(self) -> bool:
        """Whether no label has more votes than every other."""
        return _is_tied(_tally(self.votes))

    @property
    def is_split(self) -> bool:
        """Whether one reviewer passed it and another failed it."""
        return {"pass", "fail"} <= {vote.label for vote in self.votes.values()}


def criteria_of(items: Iterable[ItemRow]) -> list[str]:
    return list(dict.fromkeys(name for item in items for name in item.criteria or ()))


def judgements(items: Sequence[ItemRow], criterion: str | None) -> list[Judgement]:
    """Return the judgements of the items that have a criterion, or of all as a whole."""
    if criterion is None:
        return [judgement(item) for item in items]
    if criterion not in (known := criteria_of(items)):
        hint = f" They have {listing(known)}." if known else ""
        raise InputError(f"These verdicts have no criterion “{criterion}”.{hint}")
    return [judgement(item, criterion) for item in items if criterion in (item.criteria or ())]


def judgement(item: ItemRow, criterion: str | None = None) -> Judgement:
    """Read an item. As a whole, it passes where every one of its criteria does."""
    labels = (each for each in item.labels if each.criterion == criterion and not each.undone)
    votes = {each.by: Vote(each.label, each.rating, each.note) for each in labels}
    rulings = [each for each in item.rulings if each.criterion == criterion and not each.undone]
    ruling = rulings[-1] if rulings else None
    if criterion is not None:
        own = item.criteria[criterion]
        marks = own["verdict"], own["score"], own["reason"], own.get("rubric")
        final = ruling.label if ruling else majority_of(votes)
        return Judgement(item, criterion, *marks, votes, ruling, final)
    parts = [judgement(item, name) for name in item.criteria or ()]
    finals = [part.final for part in parts if part.final]
    by_parts = _all_of(finals) if parts and len(finals) == len(parts) else None
    final = ruling.label if ruling else by_parts or majority_of(votes)
    marks = item.verdict, item.score, item.reason, item.judge_input.get("rubric")
    return Judgement(item, None, *marks, _votes_on_all(parts) | votes, ruling, final)


def parts_of(item: ItemRow) -> list[Judgement]:
    """Return what a reviewer labels of an item: each criterion or, with none, the whole."""
    return [judgement(item, name) for name in item.criteria or (None,)]


def labellers(item: ItemRow) -> set[str]:
    """Name those who have labelled all of an item."""
    return set(judgement(item).votes)


def awaits_label(item: ItemRow) -> bool:
    """Whether someone has yet to label it blind, so that its verdict must stay out of sight."""
    if item.drawn is None:
        return False
    whole = judgement(item)
    return not whole.is_labelled or bool(LABELLING.assignees(item) - set(whole.votes))


def majority_of(votes: dict[str, Vote]) -> str | None:
    if not (tally := _tally(votes)):
        return "unsure" if votes else None
    return "tie" if _is_tied(tally) else tally[0][0]


def _tally(votes: dict[str, Vote]) -> list[tuple[str, int]]:
    return Counter(vote.label for vote in votes.values() if vote.label != "unsure").most_common()


def _is_tied(tally: Sequence[tuple[str, int]]) -> bool:
    return len(tally) > 1 and tally[0][1] == tally[1][1]


def _all_of(labels: Sequence[str]) -> str:
    return next((worst for worst in ("fail", "tie", "unsure") if worst in labels), "pass")


def _votes_on_all(parts: Sequence[Judgement]) -> dict[str, Vote]:
    """Combine the votes of each reviewer who labelled every criterion."""
    combined = {}
    for name in parts[0].votes if parts else ():
        own = [part.votes[name] for part in parts if name in part.votes]
        if len(own) == len(parts):
            rating = own[0].rating if len(own) == 1 else None
            notes = " ".join(filter(None, (vote.note for vote in own)))
            combined[name] = Vote(_all_of([vote.label for vote in own]), rating, notes)
    return combined
