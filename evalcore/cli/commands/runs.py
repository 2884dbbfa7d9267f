"""`evalcore runs`, `evalcore baseline` and `evalcore compare`."""

from pathlib import Path
from typing import Annotated

import typer

from evalcore.cli.invocation import CommandResult, Group, Invocation
from evalcore.core.disk import check_distinct
from evalcore.core.errors import CannotMeasureError
from evalcore.core.results import Results, load_results
from evalcore.core.text import count
from evalcore.evals import comparison
from evalcore.evals.reports import summaries, terminal
from evalcore.evals.reports.summaries import rate_summary
from evalcore.formats.baseline import Baseline


def list_(cli: Invocation) -> CommandResult:
    """List the suite's stored runs, newest first."""
    runs = cli.suite.runs.list()
    rows = [
        (
            str(run.number),
            f"{run.summary.run_at:%Y-%m-%d %H:%M}",
            run.summary.target.name,
            rate_summary(run.summary),
            summaries.headline(run.summary),
        )
        for run in runs
    ]
    document = [
        {"number": run.number} | run.summary.model_dump(mode="json", exclude={"cases"})
        for run in runs
    ]
    return CommandResult(
        document, [terminal.table(("Run", "UTC", "Target", "Pass rate", "Gate"), rows)]
    )


def import_(
    cli: Invocation, file: Annotated[Path, typer.Argument(help="A results file, as from CI.")]
) -> CommandResult:
    """Keep a results file among the suite's runs."""
    number = cli.suite.runs.save(load_results(file))
    return CommandResult({"number": number}, [f"It is run {number} of the suite {cli.suite.name}."])


GROUP = Group("runs", "List the runs that the app shows, and add to them.", [list_, import_])


Run = Annotated[str, typer.Argument(help="A results file, or the number of a stored run.")]


def baseline(
    cli: Invocation,
    results: Run,
    out: Annotated[Path, typer.Option(help="Write the baseline here, and commit it.")],
    max_errors: Annotated[
        int | None, typer.Option(help="Cases that may have erred [default: 0].")
    ] = None,
) -> CommandResult:
    """Make a run the baseline that later ones are compared with."""
    check_distinct(out, Path(results))
    run = load_run(cli, results)
    allowed = cli.settings.gate.override(max_errors=max_errors).max_errors
    if run.errors > allowed or run.errors == run.total:
        raise CannotMeasureError(
            f"The run has {count(run.errors, 'error')}, and a baseline can't guard those cases. "
            "Run it again, or allow them with --max-errors."
        )
    made = Baseline.of(run)
    made.save(out)
    return CommandResult(
        made.model_dump(mode="json"), [f"The baseline is in {out}: {rate_summary(run)}."]
    )


def compare(
    cli: Invocation,
    a: Run,
    b: Run,
    judge: Annotated[
        str | None,
        typer.Option(
            metavar="MODEL", help="Also ask this judge which answer is better, both ways."
        ),
    ] = None,
) -> CommandResult:
    """Compare two runs on the cases that both scored."""
    compared = comparison.compare(load_run(cli, a), load_run(cli, b))
    document, shown = compared.to_json(), terminal.side_by_side(compared)
    if judge:
        from evalcore.cli.commands.audit import pairs_reply
        from evalcore.workspace.audits.display import pairs_summary

        settings = cli.settings.overriding(judge={"model": judge})
        done = cli.suite.using(settings=settings).audits.judge_pairs(compared.a, compared.b)
        reply = pairs_reply(cli, done.name)
        document["pairs"] = reply.document | {"identical": done.identical, "errors": done.errors}
        shown += ["", *reply.shown, pairs_summary(done)]
    return CommandResult(document, shown)


def is_stored_run(name: str) -> bool:
    """Whether a `Run` argument is the number of a stored run, rather than a file."""
    return name.isdecimal() and not Path(name).exists()


def load_run(cli: Invocation, name: str) -> Results:
    """Read a `Run` argument."""
    if not is_stored_run(name):
        return load_results(name)

    return cli.suite.runs.get(int(name))
