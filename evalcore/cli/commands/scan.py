"""`evalcore cases scan`."""

from typing import Annotated

from typer import Option

from evalcore.cli.invocation import CommandResult, Invocation
from evalcore.settings import current_user
from evalcore.text import count


def scan(
    cli: Invocation,
    reopen: Annotated[
        bool, Option("--reopen", help="Send the approved cases with findings back to Review.")
    ] = False,
) -> CommandResult:
    """Find names, street addresses and placeholders in the waiting and approved cases."""
    from evalcore.golden.personal_data import wording
    from evalcore.golden.personal_data.reopening import reopen_unreviewed
    from evalcore.golden.personal_data.report import suite_report
    from evalcore.golden.personal_data.scanning import scan_cases

    patterns, scanned = cli.settings.redaction.patterns, scan_cases(cli.suite, cli.progress)
    reopened = reopen_unreviewed(cli.suite, patterns, current_user()) if reopen else 0
    report = suite_report(cli.suite, patterns)
    shown = [*map(wording.case_line, report.unreviewed), wording.report_line(report)]
    if reopen:
        shown.append(f"Sent {count(reopened, 'approved case')} back to Review.")
    document = {"scanned": scanned, "reopened": reopened, **report.to_json()}
    return CommandResult(document | {"cases": [c.to_json() for c in report.unreviewed]}, shown)
