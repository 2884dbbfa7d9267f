"""Descriptions of scored logs, shared by pages and commands."""

from evalcore.core.errors import remedy
from evalcore.core.text import count, listing
from evalcore.workspace.production.quality import Drop
from evalcore.workspace.production.scoring import ScoreReport


def score_summary(report: ScoreReport) -> str:
    """State the pass rate of a scored sample, or why it has none."""
    if report.rate.total:
        return f"Scored {count(len(report.logs), 'log')}. The pass rate is {report.rate}."
    if report.logs:
        return f"None of the {count(len(report.logs), 'log')} could be scored."
    if report.unchecked:
        return "No check applies to these logs yet. Add a shared criterion, or approve dev cases."
    return "There is no logged answer to score."


def score_notes(report: ScoreReport) -> list[str]:
    """List what a sample's pass rate leaves out, and the cases that went back to review."""
    advice = remedy(terminal="Name one with --judge.", app="An admin can allow one in Settings.")
    notes = score_problems(report, advice)
    if report.unchecked and report.logs:
        notes.append(f"No check applies to {count(report.unchecked, 'other log')} of the sample.")
    if ids := report.sent_back:
        cases = count(len(ids), "case")
        notes.append(f"The logs cast doubt on {cases}, now in review: {listing(ids, 5)}.")
    return notes


def score_problems(report: ScoreReport, judge_advice: str) -> list[str]:
    """Describe a sample's errors, and the checks that were left out for want of a judge."""
    problems = []
    if errors := report.counts["error"]:
        outcomes = (outcome for log in report.logs for outcome in log.outcomes.values())
        first = next(each["reason"] for each in outcomes if each["status"] == "error")
        problems.append(f"{count(errors, 'log')} could not be scored. {first}")
    if report.lacking_judge:
        logs = count(report.lacking_judge, "log")
        problems.append(f"Checks that need a judge were left out for {logs}. {judge_advice}")
    return problems


def drop_line(drop: Drop) -> str:
    where = f" in {drop.category}" if drop.category else ""
    return (
        f"Production's pass rate{where} fell to {drop.now} in the week up to "
        f"{drop.until.day} {drop.until:%B}. In the weeks before, it was {drop.before}."
    )
