"""The judge audit's report: agreement, the corrected pass rate, and whether to trust the judge."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from datetime import datetime
from typing import Any, Literal

from sqlalchemy import select

from evalcore.core import stats
from evalcore.core.stats import Estimate
from evalcore.core.text import count
from evalcore.workspace.audits.estimates import (
    Confusion,
    Reviewers,
    Sample,
    ScoreFindings,
    random_labels,
    sample_of,
)
from evalcore.workspace.audits.items import (
    PAIRS,
    VERDICTS,
    Judgement,
    awaits_label,
    criteria_of,
    item_rows,
    judgements,
    single_audit_row,
)
from evalcore.workspace.store.suites import SuiteStore
from evalcore.workspace.store.tables import AuditRow, ItemRow, LabelRow

GOOD_KAPPA, TOLERABLE_KAPPA = 0.6, 0.4
"""Kappa above these is "substantial" and "moderate" agreement (Landis and Koch, 1977)."""
SLIGHT_KAPPA = 0.2
KAPPA_MARGIN = 0.05
"""The criterion is unclear if the reviewers' kappa is at most this far above the judge's."""
MIN_LABELS, MIN_MISSES = 10, 5
GROWTH_FACTORS = (1.25, 1.5, 2, 2.5, 3, 4, 6, 8, 12, 20)

Finding = Literal["trust", "distrust", "unclear", "undecided"]


@dataclass(frozen=True)
class Trust:
    """Whether a judge can be trusted, and what to do next.

    `more_labels` estimates how many further labels would decide the question.
    """

    finding: Finding
    advice: str
    more_labels: int | None = None


def trust(
    sample: Sample, reviewers: Reviewers | None = None, criterion: str | None = None
) -> Trust:
    """Assess a judge by its kappa. If reviewers agree no better, blame the criterion."""
    found, kappa = _by_kappa(sample), sample.measure(Confusion.kappa)
    if found.finding == "trust" or not (kappa and reviewers and reviewers.items >= MIN_LABELS):
        return found
    if reviewers.kappa is None or reviewers.kappa >= min(GOOD_KAPPA, kappa.value + KAPPA_MARGIN):
        return found
    subject = f"The criterion “{criterion}”" if criterion else "The rubric"
    return Trust(
        "unclear",
        f"{subject} is unclear: people agree with each other (kappa {reviewers.kappa:.2f}) "
        f"hardly better than the judge agrees with them ({kappa.value:.2f}). Read the outputs that "
        "split them, and reword it before you blame the judge.",
    )


def _by_kappa(sample: Sample) -> Trust:
    labelled = round(sample.passed.labelled + sample.failed.labelled)
    if labelled < min(MIN_LABELS, sample.size):
        more = min(MIN_LABELS, sample.size) - labelled
        return Trust(
            "undecided", f"Too early to say. Label at least {more} more; 50 in all is usual.", more
        )
    for verdict, stratum in (("passed", sample.passed), ("failed", sample.failed)):
        if stratum.size and not stratum.passes + stratum.fails:
            advice = f"Too early to say. No output that the judge {verdict} has a clear label yet."
            return Trust("undecided", advice, MIN_LABELS)
    kappa = sample.measure(Confusion.kappa)
    misses = sample.passed.fails + sample.failed.passes
    if kappa is None or (not (sample.passed.size and sample.failed.size) and misses < MIN_MISSES):
        return Trust(
            "undecided",
            "Too early to say. The judge gave every output the same verdict, and few labels "
            "differ, so nothing shows that it can tell good from bad. Audit a run that has both.",
        )
    if (finding := _finding(kappa)) != "undecided":
        return Trust(finding, _advice(finding, kappa))
    for factor in GROWTH_FACTORS:
        grown = replace(
            sample, passed=sample.passed.times(factor), failed=sample.failed.times(factor)
        )
        if _finding(grown.measure(Confusion.kappa) or kappa) != "undecided":
            more = round(labelled * (factor - 1))
            advice = f"Too early to say. About {count(more, 'more label')} would probably tell."
            if undecided := round(sample.passed.undecided + sample.failed.undecided):
                advice += f" First settle the {undecided:,} that are unsure or tied."
            elif labelled + more > sample.size:
                advice += " That is more than this run has left, so audit a larger one."
            return Trust("undecided", advice, more)
    return Trust(
        "undecided",
        "The judge is on the line between good and not good enough, and more labels would hardly "
        "tell. Settle any unsure labels, and report the corrected pass rate, not the judge's own.",
    )


def _finding(kappa: Estimate) -> Finding:
    if kappa.high < GOOD_KAPPA:
        return "distrust"
    return "trust" if kappa.value >= GOOD_KAPPA and kappa.low >= TOLERABLE_KAPPA else "undecided"


def _advice(finding: Finding, kappa: Estimate) -> str:
    if finding == "trust":
        return "This judge can be trusted on outputs like these: it agrees well with people."
    how = "hardly more than chance would" if kappa.value < SLIGHT_KAPPA else "too little"
    return (
        f"Do not trust this judge: it agrees with people {how}. Report the corrected pass rate, "
        "and try another rubric or model."
    )


MEASURES = ("agreement", "kappa", "false_pass_rate", "false_fail_rate")


@dataclass(frozen=True)
class Findings:
    """The estimates for all items or one category's. An unknown measure is None."""

    labelled: int
    judge_rate: stats.Rate
    corrected: stats.Estimate | None
    measures: dict[str, stats.Estimate | None]

    @classmethod
    def of(cls, sample: Sample, judged: Sequence[Judgement]) -> "Findings":
        labelled = round(sample.passed.labelled + sample.failed.labelled)
        return cls(
            labelled,
            stats.rate(sample.passed.size, [each.item.family for each in judged]),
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
class Report:
    """One audit's results, overall or for one criterion.

    `counts` and `chances` (inclusion probabilities) are keyed by the judge's verdict. `left_out`
    counts labels outside the sample. `split` lists the outputs on which reviewers disagree.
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
    kind: str
    criterion: str | None
    by_criterion: dict[str, Findings]
    scores: ScoreFindings | None
    split: list[str]

    @property
    def weakest(self) -> str | None:
        """The criterion with the lowest kappa, if there are several."""
        kappas = {
            n: k.value for n, part in self.by_criterion.items() if (k := part.measures["kappa"])
        }
        return min(kappas, key=kappas.__getitem__) if len(kappas) > 1 else None

    @property
    def undecided(self) -> int:
        return sum(row["unsure"] + row["tie"] for row in self.counts.values())

    def to_json(self) -> dict[str, Any]:
        weighted, scores = asdict(self.sample.confusion(*self.sample.shares)), self.scores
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
            "criterion": self.criterion,
            "by_criterion": {name: each.to_json() for name, each in self.by_criterion.items()},
            "weakest_criterion": self.weakest,
            "spearman": scores and scores.spearman,
            "auc": scores and scores.auc,
            "best_pass_mark": scores and scores.best and scores.best.mark,
            "scores": scores and asdict(scores),
            "reviewer_alpha": self.reviewers and self.reviewers.alpha,
            "split": self.split,
        }


def report(
    suite: SuiteStore, name: str, criterion: str | None = None, *, categories: bool = True
) -> Report:
    with suite.reading() as session:
        audit = single_audit_row(session, suite, name)
        items = item_rows(session, audit)
    judged = judgements(items, criterion)
    labelled = random_labels(judged)
    sample, reviewers = sample_of(judged, labelled), Reviewers.of(labelled)
    by_category = {}
    for category in sorted({each.item.category for each in judged}) if categories else ():
        group = [each for each in judged if each.item.category == category]
        by_category[category] = Findings.of(sample_of(group, labelled, sample.shares), group)
    parts = {part: judgements(items, part) for part in criteria_of(items) if criterion is None}
    pairs = Counter((each.judgement.verdict, each.judgement.final) for each in labelled)
    return Report(
        name=name,
        judge=audit.judge,
        at=audit.at,
        sample=sample,
        overall=Findings.of(sample, judged),
        by_category=by_category,
        counts={v: {n: pairs[v, n] for n in (*VERDICTS, "unsure", "tie")} for v in VERDICTS},
        sampled=sum(each.item.drawn is not None for each in judged),
        chances={item.verdict: item.chance for item in items if item.drawn is not None},
        left_out=sum(bool(each.final) for each in judged) - len(labelled),
        reviewers=reviewers,
        trust=trust(sample, reviewers, criterion),
        kind=audit.kind,
        criterion=criterion,
        by_criterion={
            part: Findings.of(sample_of(group, random_labels(group)), group)
            for part, group in parts.items()
        },
        scores=ScoreFindings.of(labelled),
        split=[each.item.id for each in judged if each.is_split and not awaits_label(each.item)],
    )


def reports_over_time(suite: SuiteStore) -> list[Report]:
    """Report on every audit of single outputs that has labels, oldest first."""
    labelled = select(ItemRow.audit_key).join(LabelRow).where(~LabelRow.undone)
    names = select(AuditRow.name).filter_by(suite_key=suite.key)
    names = names.where(AuditRow.key.in_(labelled), AuditRow.kind != PAIRS)
    with suite.reading() as session:
        found = session.scalars(names.order_by(AuditRow.at, AuditRow.key)).all()
    reports = (report(suite, name, categories=False) for name in found)
    return [each for each in reports if each.overall.labelled]
