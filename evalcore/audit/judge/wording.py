"""A judge's report and tryouts, in the words that pages and commands share."""

import math
from collections import Counter

from evalcore.audit.judge.calibration import Tryout
from evalcore.audit.judge.report import Findings, Report, Reviewers
from evalcore.text import count

MEASURE_LABELS = {
    "agreement": "Agreement",
    "kappa": "Cohen's kappa",
    "false_pass_rate": "False passes, of outputs that people fail",
    "false_fail_rate": "False fails, of outputs that people pass",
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
    return lines | (
        {"Between reviewers": _between_reviewers(report.reviewers)} if report.reviewers else {}
    )


def measure_summary(findings: Findings, name: str) -> str:
    found = findings.measures[name]
    if found and math.isclose(found.low, found.high, abs_tol=1e-9):
        value = f"{abs(found.value):.2f}" if name == "kappa" else f"{found.value:.0%}"
        return f"{value}, since the judge gave every output the same verdict"
    if found and name == "kappa":
        return f"{found.value:.2f} (95% interval {found.low:.2f} to {found.high:.2f})"
    return str(found or "not known")


def _between_reviewers(reviewers: Reviewers) -> str:
    kappa = "" if reviewers.kappa is None else f", kappa {reviewers.kappa:.2f}"
    return f"{reviewers.agreement} on {reviewers.items:,} shared items{kappa}"


def tryout_summary(tryout: Tryout) -> str:
    others = Counter(each.after for each in tryout.outcomes)
    return (
        f"It fixes {count(len(tryout.fixed), 'verdict')} and breaks {len(tryout.broken):,}, of "
        f"{len(tryout.measured):,}: {tryout.difference}. Left out: "
        f"{count(others['example'], 'example')} and {count(others['error'], 'error')}."
    )
