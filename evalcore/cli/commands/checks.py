"""The commands of `evalcore cases` that suggest checks and measure them."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from rich.console import RenderableType
from typer import Argument, Option

from evalcore.cli.invocation import CommandResult, Invocation
from evalcore.engine.reports.terminal import table
from evalcore.errors import CannotMeasureError, InputError
from evalcore.settings import Settings
from evalcore.text import as_text, count

if TYPE_CHECKING:
    from evalcore.strength.probes import Probe
    from evalcore.strength.report import Strength

MOST_CASES = 10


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
    from evalcore.golden.suggestions.requesting import suggest_checks
    from evalcore.golden.suggestions.suggestion import applicable, needs_verdict
    from evalcore.golden.suggestions.wording import suggestion_line
    from evalcore.golden.wording import skipped_line
    from evalcore.models.chat.base import is_local

    if model and is_local(model):
        raise InputError("A rubric needs a hosted model. The other checks need none.")
    settings = cli.settings.overriding(writer={"model": model})
    done, shown = suggest_checks(cli.suite, ids or None, settings, cli.progress, shown=True), []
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
    from evalcore.golden.review.lint import weak_cases

    found = weak_cases(cli.suite)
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
    from evalcore.strength.measuring import estimate_judging, measure
    from evalcore.strength.wording import judging_line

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
    return CommandResult(found.to_json(), shown, int(is_under))


def _probes(cli: Invocation, file: Path | None, settings: Settings, status: str) -> "list[Probe]":
    from evalcore.files.golden import load_cases
    from evalcore.strength.measuring import probes_of, setup_for

    if file:
        cases = load_cases(file)
        probes = probes_of(cases, setup_for(settings, cases))
    else:
        from evalcore.golden.strength import probes_in  # A file needs no database.

        probes = probes_in(cli.suite, settings, [status], runnable=True)
    if not probes:
        raise CannotMeasureError(f"There are no {'' if file else f'{status} '}cases to measure.")
    return probes


def _report(found: "Strength") -> list[RenderableType]:
    from evalcore.strength import wording

    shown: list[RenderableType] = []
    for each in found.weakest[:MOST_CASES]:
        shown.append(f"{each.case.id}: {' '.join(wording.case_problems(each))}")
    if (more := len(found.weakest) - MOST_CASES) > 0:
        shown.append(f"and {more:,} more, which --json holds.")
    by_fault = {wording.FAULT_NAMES[name]: each for name, each in found.by_fault.items()}
    for title, groups in (("Category", found.by_category), ("Fault", by_fault)):
        rows = [(name, str(each.rate), f"{each.not_tried:,}") for name, each in groups.items()]
        shown += ["", table((title, "Caught", "Not tried"), rows)]
    return [*shown, "", f"Strength: {found.total.rate}.", *wording.strength_notes(found)]
