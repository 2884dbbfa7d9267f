"""Saying in plain words whether a judge can be trusted."""

from dataclasses import dataclass, replace
from typing import Literal

from evalcore.audit.judge.estimates import Confusion, Sample
from evalcore.audit.judge.reviewers import Reviewers
from evalcore.stats import Estimate
from evalcore.text import count

GOOD, TOLERABLE = 0.6, 0.4
"""Kappa above these is "substantial" and "moderate" agreement (Landis and Koch, 1977)."""
SLIGHT = 0.2
AS_GOOD = 0.05
"""People whose kappa is within this of the judge's disagree as much as it does."""
FEWEST_LABELS, FEW_MISSES = 10, 5
GROWTH = (1.25, 1.5, 2, 2.5, 3, 4, 6, 8, 12, 20)

Finding = Literal["trust", "distrust", "unclear", "undecided"]


@dataclass(frozen=True)
class Trust:
    """Whether a judge can be trusted, and what to do next.

    `more_labels` is how many would probably decide it, if they are like those so far.
    """

    finding: Finding
    advice: str
    more_labels: int | None = None


def trust(sample: Sample, reviewers: Reviewers | None = None) -> Trust:
    """Advise on a judge. One that is no worse than people are with each other is not to blame."""
    found, kappa = _by_kappa(sample), sample.measure(Confusion.kappa)
    if found.finding == "trust" or not (kappa and reviewers and reviewers.items >= FEWEST_LABELS):
        return found
    if reviewers.kappa is None or reviewers.kappa >= min(GOOD, kappa.value + AS_GOOD):
        return found
    return Trust(
        "unclear",
        f"The criterion is unclear: people agree with each other (kappa {reviewers.kappa:.2f}) "
        f"hardly better than the judge agrees with them ({kappa.value:.2f}). Read the outputs that "
        "split them, and reword it before you blame the judge.",
    )


def _by_kappa(sample: Sample) -> Trust:
    labelled = round(sample.passed.labelled + sample.failed.labelled)
    if labelled < min(FEWEST_LABELS, sample.size):
        more = min(FEWEST_LABELS, sample.size) - labelled
        return Trust(
            "undecided", f"Too early to say. Label at least {more} more; 50 in all is usual.", more
        )
    for verdict, stratum in (("passed", sample.passed), ("failed", sample.failed)):
        if stratum.size and not stratum.passes + stratum.fails:
            advice = f"Too early to say. No output that the judge {verdict} has a clear label yet."
            return Trust("undecided", advice, FEWEST_LABELS)
    kappa = sample.measure(Confusion.kappa)
    misses = sample.passed.fails + sample.failed.passes
    if kappa is None or (not (sample.passed.size and sample.failed.size) and misses < FEW_MISSES):
        return Trust(
            "undecided",
            "Too early to say. The judge gave every output the same verdict, and few labels "
            "differ, so nothing shows that it can tell good from bad. Audit a run that has both.",
        )
    if (finding := _finding(kappa)) != "undecided":
        return Trust(finding, _advice(finding, kappa))
    for factor in GROWTH:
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
    if kappa.high < GOOD:
        return "distrust"
    return "trust" if kappa.value >= GOOD and kappa.low >= TOLERABLE else "undecided"


def _advice(finding: Finding, kappa: Estimate) -> str:
    if finding == "trust":
        return "This judge can be trusted on outputs like these: it agrees well with people."
    how = "hardly more than chance would" if kappa.value < SLIGHT else "too little"
    return (
        f"Do not trust this judge: it agrees with people {how}. Report the corrected pass rate, "
        "and try another rubric or model."
    )
