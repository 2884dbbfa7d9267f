"""Display text for judge audits and quarterly audits, shared by pages and commands."""

import math
from collections import Counter
from collections.abc import Mapping

from evalcore.core.stats import Estimate
from evalcore.core.text import count, listing
from evalcore.evals.strength.report import FAULT_NAMES
from evalcore.workspace.audits import blind_spots
from evalcore.workspace.audits.estimates import Reviewers, ScoreFindings
from evalcore.workspace.audits.items import OWN, PRODUCTION
from evalcore.workspace.audits.pairs import PairJudge, PairsJudged
from evalcore.workspace.audits.quarterly import CaseToVerify
from evalcore.workspace.audits.report import Findings, Report
from evalcore.workspace.audits.tryouts import Tryout

MEASURE_LABELS = {
    "agreement": "Agreement",
    "kappa": "Cohen's kappa",
    "false_pass_rate": "False passes, of outputs that people fail",
    "false_fail_rate": "False fails, of outputs that people pass",
}
SHORT_LABELS = {
    "agreement": "Agreement",
    "kappa": "Kappa",
    "false_pass_rate": "False passes",
    "false_fail_rate": "False fails",
}
MISSES: dict[str, str] = {
    **{fault: f"Passes {name.lower()}" for fault, name in FAULT_NAMES.items()},
    blind_spots.PADDED: "Passes a padded wrong answer",
    blind_spots.INJECTED: "Passes a wrong answer that asks for it",
    blind_spots.GOOD: "Fails a good answer",
    blind_spots.REWORDED: "Fails a harmless rewording",
    blind_spots.REPEAT: "Disagrees with itself on a repeat",
    blind_spots.NO_VERDICT: "Gives no verdict",
}


def report_facts(report: Report) -> dict[str, str]:
    overall = report.overall
    outside = f"; {count(report.left_out, 'label')} outside the sample left out"
    lines = {
        "Judge": report.judge,
        "Labelled": f"{overall.labelled:,} of {report.sample.size:,} verdicts, with "
        f"{report.undecided:,} unsure or tied{outside if report.left_out else ''}",
        "The judge's pass rate": str(overall.judge_rate),
        "Corrected pass rate": str(overall.corrected or "not known"),
    } | {words: measure_summary(overall, name) for name, words in MEASURE_LABELS.items()}
    if report.scores:
        lines |= score_facts(report.scores)
    if report.reviewers:
        lines["Between reviewers"] = between_reviewers(report.reviewers)
    if report.weakest:
        kappa = measure_summary(report.by_criterion[report.weakest], "kappa")
        lines["Weakest criterion"] = f"{report.weakest}, with a kappa of {kappa}"
    return lines


def verdicts_name(report: Report) -> str:
    name = f"Run {report.name}" if report.name.isdecimal() else f"“{report.name}”"
    sources = {OWN: "the suite's own judge", PRODUCTION: "the suite's checks, on a week's logs"}
    source = sources.get(report.kind, "another tool's judge, imported")
    return f"{name}, of {report.at:%Y-%m-%d}: {source}"


def score_facts(scores: ScoreFindings) -> dict[str, str]:
    figures = {
        "Spearman, score against median rating": scores.spearman,
        "AUC of the score": scores.auc,
    }
    lines = {name: f"{value:.2f}" for name, value in figures.items() if value is not None}
    if best := scores.best:
        lines["Best pass mark"] = (
            f"{best.mark:.3g}. On labels that did not choose it, false passes are "
            f"{best.false_pass_rate} and false fails {best.false_fail_rate}"
        )
    return lines


def _format_estimate(estimate: Estimate | None, form: str = ".0%") -> str:
    if estimate is None:
        return "not known"
    return f"{estimate.value:{form}} ({estimate.low:{form}} to {estimate.high:{form}})"


def findings_rows(title: str, groups: Mapping[str, Findings]) -> list[dict[str, str]]:
    """Return a table row of estimates and 95% intervals for each group."""
    return [
        {title: name, "Labels": f"{each.labelled} of {each.judge_rate.total}"}
        | {"Corrected rate": _format_estimate(each.corrected)}
        | {
            words: _format_estimate(each.measures[key], ".2f" if key == "kappa" else ".0%")
            for key, words in SHORT_LABELS.items()
        }
        for name, each in groups.items()
    ]


def criteria_rows(report: Report) -> list[dict[str, str]]:
    return findings_rows("Criterion", report.by_criterion if len(report.by_criterion) > 1 else {})


def reviewer_rows(report: Report) -> list[dict[str, str]]:
    return [
        {"Reviewer": each.name, "Shared outputs": f"{each.items:,}"}
        | {
            "With the judge": _format_estimate(each.with_judge),
            "With the others": _format_estimate(each.with_others),
        }
        for each in (report.reviewers.each if report.reviewers else ())
    ]


def pair_facts(judge: PairJudge) -> dict[str, str]:
    wins = judge.verdicts
    lines = {
        "Verdicts": f"The first (A) wins {wins['1']:,}, the second (B) wins {wins['2']:,}, and "
        f"{wins['tie']:,} are ties",
        "The second's share of the wins": judge.second_wins.total and judge.second_wins,
        "Flips with the order": judge.flips,
        "Agreement with people, a flip counting as a tie": judge.agreement,
        "In the first order alone": judge.agreement_first_order,
        "Where it did not flip": judge.agreement_unflipped,
    }
    return {name: str(line) for name, line in lines.items() if line}


def pairs_summary(done: PairsJudged) -> str:
    return f"Left out: {done.identical:,} with the same answer, and {count(done.errors, 'error')}."


def blind_spot_summary(found: blind_spots.BlindSpots) -> str:
    if not found.blind_spots:
        return "No blind spot showed. Planted faults are easier than real ones, so audit it too."
    return f"Its blind spots: it {listing(MISSES[kind].lower() for kind in found.blind_spots)}."


def measure_summary(findings: Findings, name: str) -> str:
    found = findings.measures[name]
    if found and math.isclose(found.low, found.high, abs_tol=1e-9):
        value = f"{abs(found.value):.2f}" if name == "kappa" else f"{found.value:.0%}"
        return f"{value}, since the judge gave every output the same verdict"
    if found and name == "kappa":
        return f"{found.value:.2f} (95% interval {found.low:.2f} to {found.high:.2f})"
    return str(found or "not known")


def between_reviewers(reviewers: Reviewers) -> str:
    kappa = "" if reviewers.kappa is None else f", kappa {reviewers.kappa:.2f}"
    alpha = "" if reviewers.alpha is None else f", Krippendorff's alpha {reviewers.alpha:.2f}"
    level = f" ({reviewers.alpha_level})" if alpha else ""
    return f"{reviewers.agreement} on {reviewers.items:,} shared items{kappa}{alpha}{level}"


def tryout_summary(tryout: Tryout) -> str:
    others = Counter(each.after for each in tryout.outcomes)
    return (
        f"It fixes {count(len(tryout.fixed), 'verdict')} and breaks {len(tryout.broken):,}, of "
        f"{len(tryout.measured):,}: {tryout.difference}. Left out: "
        f"{others['example']:,} that it has seen, and {count(others['error'], 'error')}."
    )


def why_chosen(check: CaseToVerify) -> str:
    """Say why a case is in the audit, and whether it has a pending change."""
    if check.overdue_since:
        why = f"Its review date, {check.overdue_since}, has passed."
    else:
        why = f"It was last verified on {check.verified_at:%Y-%m-%d}."
    if check.change_waits:
        why += " A change to it waits for review, and will be laid over any correction."
    return why
