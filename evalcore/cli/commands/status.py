"""`evalcore status`."""

from evalcore.cli.invocation import CommandResult, Invocation
from evalcore.text import count


def status(cli: Invocation) -> CommandResult:
    """Say where the suite stands, and when the next checks are due."""
    from evalcore.status import status as suite_status
    from evalcore.status.wording import due_phrase

    found = suite_status(cli.suite)
    cases, audit = found.cases, found.open_audit
    due = found.quarterly_audit
    next_audit = due_phrase(due) if due else "nothing is approved yet"
    lines = {
        "Logs": f"{found.logs:,}, in {count(found.topics, 'topic')}",
        "Approved cases": f"{cases.dev:,} dev and {cases.holdout:,} held out",
        "Waiting for review": f"{cases.pending:,}",
        "Past their review date": f"{found.past_review_date:,}",
        "Production failures with no case": f"{found.unguarded:,}",
        "Verdicts to label": f"{found.unlabelled:,}",
        "Disagreements to settle": f"{found.disagreements:,}",
        "Held-out check": due_phrase(found.holdout_check)
        if found.holdout_check
        else "nothing is held out yet",
        "Quarterly audit": f"under way, with {count(audit.left, 'case')} left"
        if audit
        else next_audit,
    }
    return CommandResult(found.to_json(), [f"{name}: {line}" for name, line in lines.items()])
