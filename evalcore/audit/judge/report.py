"""What the labels say about a judge, and about the true pass rate."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from datetime import datetime
from itertools import combinations
from typing import Any

from sqlalchemy import select

from evalcore import stats
from evalcore.audit.judge.estimates import Confusion, Sample, Stratum
from evalcore.audit.judge.items import VERDICTS, audit_row, current_labels, final_label, item_rows
from evalcore.audit.judge.trust import Trust, trust
from evalcore.store.suites import Suite
from evalcore.store.tables import AuditRow, ItemRow, LabelRow

MEASURES = ("agreement", "kappa", "false_pass_rate", "false_fail_rate")


@dataclass(frozen=True)
class Findings:
    """The estimates for all items or one category's. An unknown measure is None."""

    labelled: int
    judge_rate: stats.Rate
    corrected: stats.Estimate | None
    measures: dict[str, stats.Estimate | None]

    @classmethod
    def of(cls, sample: Sample, items: Sequence[ItemRow]) -> "Findings":
        labelled = round(sample.passed.labelled + sample.failed.labelled)
        return cls(
            labelled,
            stats.rate(sample.passed.size, [item.family for item in items]),
            sample.corrected_rate() if labelled else None,
            {n: sample.measure(getattr(Confusion, n)) if labelled else None for n in MEASURES},
        )

    def to_json(self) -> dict[str, Any]:
        rate, judge = self.corrected, self.judge_rate
        ends = (rate.value, rate.low, rate.high) if rate else (None, 0.0, 1.0)
        return {
            "labelled": self.labelled,
            **{name: found and found.value for name, found in self.measures.items()},
            "judge_pass_rate": judge.value,
            "corrected": dict(zip(("estimate", "low", "high"), ends, strict=True)),
            "intervals": {"judge_pass_rate": [judge.low, judge.high]}
            | {name: [found.low, found.high] for name, found in self.measures.items() if found},
        }


@dataclass(frozen=True)
class Reviewers:
    """Agreement between people, on the sampled items that two or more of them decided."""

    items: int
    agreement: stats.Estimate
    kappa: float | None


@dataclass(frozen=True)
class Report:
    """What the labels of one audit say about its judge.

    `counts` and `chances` of being drawn go by the judge's verdict. `left_out` weren't drawn.
    """

    name: str
    judge: str
    at: datetime
    sample: Sample
    overall: Findings
    by_category: dict[str, Findings]
    counts: dict[str, dict[str, int]]
    sampled: int
    chances: dict[str, float | None]
    left_out: int
    reviewers: Reviewers | None
    trust: Trust

    @property
    def undecided(self) -> int:
        return sum(row["unsure"] + row["tie"] for row in self.counts.values())

    def to_json(self) -> dict[str, Any]:
        weighted = asdict(self.sample.confusion(*self.sample.shares))
        return self.overall.to_json() | {
            "judge": self.judge,
            "total": self.sample.size,
            "sampled": self.sampled,
            "chances": self.chances,
            "left_out": self.left_out,
            "undecided": self.undecided,
            "counts": self.counts,
            "confusion": weighted if self.overall.labelled else None,
            "trust": asdict(self.trust),
            "reviewers": self.reviewers and asdict(self.reviewers),
            "by_category": {name: each.to_json() for name, each in self.by_category.items()},
        }


def report(suite: Suite, name: str, *, categories: bool = True) -> Report:
    with suite.reading() as session:
        audit = audit_row(session, suite, name)
        items = item_rows(session, audit)
    labels = _random_labels(items)
    sample = _sample(items, labels)
    by_category = {}
    for category in sorted({item.category for item in items}) if categories else ():
        own = [item for item in items if item.category == category]
        by_category[category] = Findings.of(_sample(own, labels, sample.shares), own)
    pairs = Counter((item.verdict, labels.get(item.key)) for item in items)
    return Report(
        name=name,
        judge=audit.judge,
        at=audit.at,
        sample=sample,
        overall=Findings.of(sample, items),
        by_category=by_category,
        counts={v: {n: pairs[v, n] for n in (*VERDICTS, "unsure", "tie")} for v in VERDICTS},
        sampled=sum(item.drawn is not None for item in items),
        chances={item.verdict: item.chance for item in items if item.drawn is not None},
        left_out=sum(bool(final_label(item)) for item in items) - len(labels),
        reviewers=_reviewers([item for item in items if item.key in labels], sample),
        trust=trust(sample),
    )


def reports_over_time(suite: Suite) -> list[Report]:
    """Report on every audit that has labels, oldest first."""
    labelled = select(ItemRow.audit_key).join(LabelRow).where(~LabelRow.undone)
    names = select(AuditRow.name).filter_by(suite_key=suite.key).where(AuditRow.key.in_(labelled))
    with suite.reading() as session:
        found = session.scalars(names.order_by(AuditRow.at, AuditRow.key)).all()
    reports = (report(suite, name, categories=False) for name in found)
    return [each for each in reports if each.overall.labelled]


def _random_labels(items: Sequence[ItemRow]) -> dict[int, str]:
    """Keep the labels of drawn items. Labelling every item is a sample too: a census."""
    labelled = [item for item in items if current_labels(item)]
    is_census = len(labelled) == len(items)
    return {i.key: final_label(i) or "" for i in labelled if is_census or i.drawn is not None}


def _sample(
    items: Sequence[ItemRow], labels: dict[int, str], borrowed: tuple[float, float] = (0.5, 0.5)
) -> Sample:
    def stratum(verdict: str) -> Stratum:
        own = [item for item in items if item.verdict == verdict]
        families = [item.family for item in own if item.key in labels]
        given = Counter(labels.get(item.key) for item in own)
        worth = stats.effective_size(families) / len(families) if families else 1.0
        return Stratum(
            len(own), given["pass"], given["fail"], given["unsure"] + given["tie"], worth
        )

    return Sample(stratum("pass"), stratum("fail"), borrowed)


def _reviewers(items: Sequence[ItemRow], sample: Sample) -> Reviewers | None:
    """Measure how well the reviewers agree with each other.

    Pairs of reviewers vary from item to item, so chance is from the pooled labels (Fleiss).
    """
    pairs: list[tuple[str, str, float, ItemRow]] = []
    for item in items:
        stratum = sample.passed if item.verdict == "pass" else sample.failed
        decided = [each.label for each in current_labels(item).values() if each.label in VERDICTS]
        both = list(combinations(decided, 2))
        pairs += [(a, b, stratum.size / stratum.labelled / len(both), item) for a, b in both]
    if not pairs:
        return None
    agreement = stats.weighted_rate([(a == b, weight, item.family) for a, b, weight, item in pairs])
    passes = stats.weighted_rate(
        [(x == "pass", w, 0) for a, b, w, _ in pairs for x in (a, b)]
    ).value
    by_chance = passes**2 + (1 - passes) ** 2
    kappa = (agreement.value - by_chance) / (1 - by_chance) if by_chance < 1 else None
    return Reviewers(len({item.key for *_, item in pairs}), agreement, kappa)
