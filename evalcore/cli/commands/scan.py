"""`evalcore cases scan`."""

from typing import TYPE_CHECKING, Annotated

from typer import Option

from evalcore.cli.invocation import CommandResult, Invocation
from evalcore.errors import InputError
from evalcore.settings import current_user
from evalcore.text import count, listing

if TYPE_CHECKING:
    from evalcore.golden.personal_data.report import Report


def scan(
    cli: Invocation,
    replace: Annotated[
        bool, Option("--replace", help="Replace each finding that is not kept.")
    ] = False,
    keep: Annotated[
        list[str] | None, Option(metavar="TEXT", help="Keep this finding as not personal.")
    ] = None,
    keep_all: Annotated[bool, Option("--keep-all", help="Keep every finding.")] = False,
    case: Annotated[
        list[str] | None, Option(metavar="ID", help="Only this case, by its id or as '#12'.")
    ] = None,
    held_out: Annotated[
        str | None,
        Option(metavar="REASON", help="Also show and decide held-out cases. The look is logged."),
    ] = None,
    reviewer: Annotated[
        str | None, Option(help="Who decides. It goes on the record [default: your login].")
    ] = None,
    reopen: Annotated[
        bool, Option("--reopen", help="Send the approved cases with findings back to Review.")
    ] = False,
) -> CommandResult:
    """Find personal data in the waiting and approved cases, and replace or keep it."""
    from evalcore.golden.personal_data import decisions, wording
    from evalcore.golden.personal_data.scanning import scan_cases
    from evalcore.golden.split.holdout import log_looks

    if replace and keep_all:
        raise InputError("Give --replace or --keep-all, but not both.")
    suite, by, is_open = cli.suite, reviewer or current_user(), held_out is not None
    scanned, report = scan_cases(suite, cli.progress), _report(cli, case)
    if held_out is not None:
        log_looks(suite, [each.case.id for each in report.unreviewed], by, held_out)
    shown, changed = [], 0
    if replace or keep or keep_all:
        visible = report if is_open else report.without_held_out
        kept = visible.texts if keep_all else {text.lower() for text in keep or ()}
        if unknown := kept - visible.texts:
            raise InputError(f"Nothing was changed. No finding is {listing(sorted(unknown))}.")
        patterns = cli.settings.redaction.patterns
        changed = decisions.decide(suite, visible, kept, patterns, by, replace=replace)
        shown.append(f"Changed {count(changed, 'case')}.")
        scanned += scan_cases(suite, cli.progress)
        report = _report(cli, case, after=report)
    reopened = decisions.reopen_cases(suite, report.unreviewed, by) if reopen else 0
    shown += [*wording.finding_lines(report, show_held_out=is_open), wording.report_line(report)]
    if reopen:
        shown.append(f"Sent {count(reopened, 'approved case')} back to Review.")
    document = {"scanned": scanned, "changed": changed, "reopened": reopened, **report.to_json()}
    cases = [each.to_json(show_held_out=is_open) for each in report.unreviewed]
    shared = [each.to_json() for each in report.unreviewed_shared]
    return CommandResult(document | {"cases": cases, "shared": shared}, shown)


def _report(cli: Invocation, names: list[str] | None, after: "Report | None" = None) -> "Report":
    """Report on the named cases, or else on all cases and on the shared texts of an export."""
    from evalcore.golden.exchange.export import preview
    from evalcore.golden.personal_data.gate import PersonalDataGate
    from evalcore.golden.personal_data.report import Report, live_report

    patterns = cli.settings.redaction.patterns
    cases = live_report(cli.suite, patterns)
    if names:
        known = {name: each for each in cases for name in (each.case.id, f"#{each.key}")}
        names = [f"#{each.key}" for each in after.cases] if after else names
        if unknown := [name for name in names if name not in known]:
            raise InputError(f"No waiting or approved case is {listing(unknown)}.")
        return Report([known[name] for name in names])
    if all(each.state == "pending" for each in cases):
        return Report(cases)
    export, gate = preview(cli.suite), PersonalDataGate(patterns, cli.progress)
    return Report(cases, gate.inspect(cli.suite, export.cases, export.manifest).shared)
