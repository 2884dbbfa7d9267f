"""`evalcore baseline` and `evalcore compare`."""

from pathlib import Path
from typing import Annotated

import typer

from evalcore.cli.invocation import CommandResult, Invocation
from evalcore.disk import check_distinct
from evalcore.engine import comparison
from evalcore.engine.reports import terminal
from evalcore.engine.reports.rates import rate_summary
from evalcore.errors import CannotMeasureError
from evalcore.files.baseline import Baseline
from evalcore.results import Results, load_results
from evalcore.settings import current_user
from evalcore.text import count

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
        from evalcore.audit.judge.pairs import judge_pairs
        from evalcore.audit.judge.wording import pairs_summary
        from evalcore.cli.commands.judges import pairs_reply

        settings = cli.settings.overriding(judge={"model": judge})
        done = judge_pairs(
            cli.suite, compared.a, compared.b, settings, current_user(), cli.progress
        )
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
    from evalcore.runs import history

    return history.load_run(cli.suite, int(name))
