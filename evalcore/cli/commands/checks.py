"""The `evalcore cases` commands that suggest checks, measure their strength and scan for names."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from rich.console import RenderableType
from typer import Argument, Option

from evalcore.cli.invocation import CommandResult, Invocation
from evalcore.core.console import table
from evalcore.core.errors import CannotMeasureError, InputError
from evalcore.core.settings import Settings
from evalcore.core.text import as_text, count, listing

if TYPE_CHECKING:
    from evalcore.evals.strength.probes import Probe
    from evalcore.evals.strength.report import Strength
    from evalcore.workspace.privacy.api import Report

MAX_CASES_SHOWN = 10


def suggest(
    cli: Invocation,
    ids: Annotated[list[str] | None, Argument(help="[default: every pending case]")] = None,
    model: Annotated[
        str | None, Option(help="A hosted model that adds a rubric [default: a hosted writer].")
    ] = None,
) -> CommandResult:
    """Suggest checks from each case's reference, or else its logged answer.

    `cases approve ID` then accepts them, and `cases approve --all` drops them.
    """
    from evalcore.models.chat.base import is_local
    from evalcore.workspace.cases.api import applicable, needs_verdict
    from evalcore.workspace.cases.display import skipped_line
    from evalcore.workspace.proposals.display import suggestion_line

    if model and is_local(model):
        raise InputError("A rubric needs a hosted model. The other checks need none.")
    done, shown = cli.suite.cases.suggest_checks(ids or None, model, shown=True), []
    lines = {
        name: list(map(suggestion_line, applicable(own, None))) for name, own in done.cases.items()
    }
    for name, own in lines.items():
        condition = ", if its logged answer was good" if needs_verdict(done.cases[name]) else ""
        shown += [f"{name}{condition}:", *(f"  {line}" for line in own)]
        offered = (each.fields for each in applicable(done.cases[name], None))
        shown += [
            f"  The answer: {as_text(f['expected_output'])}"
            for f in offered
            if "expected_output" in f
        ]
    document = {
        "suggested": len(lines),
        "cases": [{"id": name, "checks": own} for name, own in lines.items()],
        "skipped": list(map(asdict, done.skipped)),
    }
    total = f"Suggested checks for {count(len(lines), 'case')}."
    return CommandResult(document, [*shown, total, *map(skipped_line, done.skipped)])


def weak(cli: Invocation) -> CommandResult:
    """List the cases whose checks can't be relied on."""
    found = cli.suite.cases.weak()
    shown = [f"{name}: {' '.join(problems)}" for name, problems in found.items()]
    document = [{"id": name, "problems": problems} for name, problems in found.items()]
    return CommandResult(document, [*shown, f"{count(len(found), 'weak case')}."])


def strength(
    cli: Invocation,
    file: Annotated[
        Path | None, Argument(help="A golden file [default: the suite's dev cases].")
    ] = None,
    judge: Annotated[
        str | None, Option(metavar="MODEL", help="Also ask this judge, which may cost money.")
    ] = None,
    least: Annotated[
        float | None, Option("--min", min=0, max=1, help="Exit 1 if the score is under this.")
    ] = None,
    pending: Annotated[
        bool, Option("--pending", help="The waiting cases, with their suggestions, instead.")
    ] = False,
    dry_run: Annotated[
        bool, Option("--dry-run", help="With --judge, only estimate what asking it costs.")
    ] = False,
) -> CommandResult:
    """Plant faults in each case's good answer, and count those that its checks catch."""
    from evalcore.evals.strength.measurement import estimate_judging, measure
    from evalcore.evals.strength.report import judging_line

    if file and pending:
        raise InputError("--pending measures the suite's cases, so it takes no file.")
    if dry_run and not judge:
        raise InputError("--dry-run estimates the judge's cost, so it needs --judge.")
    settings = cli.settings.overriding(judge={"model": judge})
    probes = _probes(cli, file, settings, "pending" if pending else "approved")
    found = measure(probes, settings, cli.folder, cli.progress)
    if judge:
        estimate = estimate_judging(probes, settings, cli.folder)
        if dry_run:
            document = {"judge_calls": estimate.judge_calls, "cost": estimate.cost}
            return CommandResult(document, [judging_line(estimate)])
        cli.progress.say(judging_line(estimate))
        found = measure(probes, settings, cli.folder, cli.progress, ask_judge=True)
    shown, is_under = _report(found), least is not None and found.total.rate.value < least
    if is_under:
        shown.append(f"The strength is under the floor of {least:.1%}.")
    on_real_answers = {}
    if agreed := None if file else cli.suite.cases.agreement():
        shown.insert(0, f"On real answers, the checks agreed with people: {agreed.overall}.")
        on_real_answers = {"agreement": asdict(agreed)}
    return CommandResult(found.to_json() | on_real_answers, shown, int(is_under))


def _probes(cli: Invocation, file: Path | None, settings: Settings, status: str) -> "list[Probe]":
    from evalcore.evals.strength.measurement import probes_of, setup_for
    from evalcore.formats.golden import load_cases

    if file:
        cases = load_cases(file)
        probes = probes_of(cases, setup_for(settings, cases))
    else:
        probes = cli.suite.using(settings=settings).cases.strength_probes([status], runnable=True)
    if not probes:
        raise CannotMeasureError(f"There are no {'' if file else f'{status} '}cases to measure.")
    return probes


def _report(found: "Strength") -> list[RenderableType]:
    from evalcore.evals.strength import report as wording

    shown: list[RenderableType] = []
    for each in found.weakest[:MAX_CASES_SHOWN]:
        shown.append(f"{each.case.id}: {' '.join(wording.case_problems(each))}")
    if (more := len(found.weakest) - MAX_CASES_SHOWN) > 0:
        shown.append(f"and {more:,} more, which --json holds.")
    by_fault = {wording.FAULT_NAMES[name]: each for name, each in found.by_fault.items()}
    for title, groups in (("Category", found.by_category), ("Fault", by_fault)):
        rows = [(name, str(each.rate), f"{each.not_tried:,}") for name, each in groups.items()]
        shown += ["", table((title, "Caught", "Not tried"), rows)]
    return [*shown, "", f"Strength: {found.total}.", *wording.strength_notes(found)]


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
        Option(metavar="REASON", help="Also show and decide held-out cases. Access is logged."),
    ] = None,
    reviewer: Annotated[
        str | None, Option(help="Who decides. It goes on the record [default: your login].")
    ] = None,
    reopen: Annotated[
        bool, Option("--reopen", help="Send the approved cases with findings back to Review.")
    ] = False,
) -> CommandResult:
    """Find personal data in the waiting and approved cases, and replace or keep it."""
    from evalcore.workspace.privacy.api import finding_lines, report_line

    if replace and keep_all:
        raise InputError("Give --replace or --keep-all, but not both.")
    suite, is_open = cli.suite.using(reviewer=reviewer or None), held_out is not None
    scanned, report = suite.privacy.scan(), _scan_report(cli, case)
    if held_out is not None:
        suite.holdout.record_access([each.case.id for each in report.unreviewed], held_out)
    shown, changed = [], 0
    if replace or keep or keep_all:
        visible = report if is_open else report.without_held_out
        kept = visible.texts if keep_all else {text.lower() for text in keep or ()}
        if unknown := kept - visible.texts:
            raise InputError(f"Nothing was changed. No finding is {listing(sorted(unknown))}.")
        changed = suite.privacy.decide(visible, kept, replace=replace)
        shown.append(f"Changed {count(changed, 'case')}.")
        scanned += suite.privacy.scan()
        report = _scan_report(cli, case, after=report)
    reopened = suite.privacy.reopen_cases(report.unreviewed) if reopen else 0
    shown += [*finding_lines(report, show_held_out=is_open), report_line(report)]
    if reopen:
        shown.append(f"Sent {count(reopened, 'approved case')} back to Review.")
    document = {"scanned": scanned, "changed": changed, "reopened": reopened, **report.to_json()}
    cases = [each.to_json(show_held_out=is_open) for each in report.unreviewed]
    shared = [each.to_json() for each in report.unreviewed_shared]
    return CommandResult(document | {"cases": cases, "shared": shared}, shown)


def _scan_report(
    cli: Invocation, names: list[str] | None, after: "Report | None" = None
) -> "Report":
    """Report on the named cases, or else on all cases and on an export's shared texts."""
    from evalcore.workspace.privacy.api import Report

    cases = cli.suite.privacy.report()
    if names:
        known = {name: each for each in cases for name in (each.case.id, f"#{each.key}")}
        names = [f"#{each.key}" for each in after.cases] if after else names
        if unknown := [name for name in names if name not in known]:
            raise InputError(f"No waiting or approved case is {listing(unknown)}.")
        return Report([known[name] for name in names])
    if all(each.state == "pending" for each in cases):
        return Report(cases)
    export = cli.suite.files.preview_export()
    return Report(cases, cli.suite.privacy.inspect_export(export.cases, export.manifest).shared)
