"""What each judge made of some pairs, and how well it agrees with people."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

from evalcore import stats
from evalcore.audit.judge.design import Labelled, random_labels
from evalcore.audit.judge.items import CHOICES, audit_row, item_rows
from evalcore.audit.judge.judgements import judgements
from evalcore.audit.judge.pairs import ORDERS, both_orders
from evalcore.audit.judge.reviewers import Reviewers
from evalcore.store.suites import Suite
from evalcore.store.tables import ItemRow


@dataclass(frozen=True)
class PairJudge:
    """One judge's verdicts. `agreement` counts a flip as a tie, and the others see no flip."""

    name: str
    verdicts: dict[str, int]
    second_wins: stats.Rate
    """How often it prefers the second output, of the pairs in which it prefers one."""
    flips: stats.Rate
    agreement: stats.Estimate | None
    agreement_first_order: stats.Estimate | None
    agreement_unflipped: stats.Estimate | None

    def to_json(self) -> dict[str, Any]:
        measures = {name: own for name, own in vars(self).items() if name.startswith("agreement")}
        return {
            "judge": self.name,
            "total": self.flips.total,
            "verdicts": self.verdicts,
            "flip_rate": self.flips.value,
            **{name: each and each.value for name, each in measures.items()},
            "intervals": {
                name: [each.low, each.high]
                for name, each in ({"flip_rate": self.flips} | measures).items()
                if each
            },
        }


@dataclass(frozen=True)
class PairReport:
    name: str
    total: int
    labelled: int
    judges: list[PairJudge]
    reviewers: Reviewers | None

    def to_json(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "total": self.total,
            "labelled": self.labelled,
            "judges": [each.to_json() for each in self.judges],
            "reviewers": self.reviewers and asdict(self.reviewers),
            "reviewer_alpha": self.reviewers and self.reviewers.alpha,
        }


def pair_report(suite: Suite, name: str) -> PairReport:
    with suite.reading() as session:
        items = item_rows(session, audit_row(session, suite, name))
    labelled = random_labels(judgements(items, None))
    decided = [e for e in labelled if e.judgement.final in CHOICES and not e.judgement.is_tied]
    names = dict.fromkeys(opinion.by for item in items for opinion in item.opinions)
    judges = [_judge(each, items, decided) for each in names]
    return PairReport(name, len(items), len(decided), judges, Reviewers.of(labelled))


def _judge(name: str, items: Sequence[ItemRow], decided: Sequence[Labelled]) -> PairJudge:
    given = {item: {o.source: o.verdict for o in item.opinions if o.by == name} for item in items}
    orders = {item: (own[ORDERS[0]], own[ORDERS[1]]) for item, own in given.items() if own}
    verdicts = {item: both_orders(*own) for item, own in orders.items()}
    unflipped = {item: own[0] for item, own in orders.items() if own[0] == own[1]}
    preferred = [item for item in verdicts if verdicts[item] != "tie"]
    counts = Counter(verdicts.values())

    def agreement(said: dict[ItemRow, str]) -> stats.Estimate | None:
        own = [(each, said[each.judgement.item]) for each in decided if each.judgement.item in said]
        matches = [(verdict == e.judgement.final, e.weight, e.family) for e, verdict in own]
        return stats.weighted_rate(matches) if matches else None

    return PairJudge(
        name,
        {choice: counts[choice] for choice in CHOICES},
        stats.rate(counts["2"], [item.family for item in preferred]),
        stats.rate(len(orders) - len(unflipped), [item.family for item in orders]),
        agreement(verdicts),
        agreement({item: own[0] for item, own in orders.items()}),
        agreement(unflipped),
    )
