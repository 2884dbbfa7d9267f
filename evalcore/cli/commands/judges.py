"""The commands that test a judge with no labels, and that report on pairs."""

from pathlib import Path
from typing import Annotated

from rich.console import RenderableType
from typer import Argument, Option

from evalcore.cli.invocation import CommandResult, Invocation
from evalcore.engine.reports.terminal import plain, table
from evalcore.settings import current_user
from evalcore.text import count


def blind_spots(
    cli: Invocation,
    file: Annotated[
        Path | None, Argument(help="A golden file [default: the suite's cases].")
    ] = None,
    judge: Annotated[
        str | None, Option(metavar="MODEL", help="[default: the judge of evalcore.toml]")
    ] = None,
    size: Annotated[int, Option(min=1, help="How many cases to plant faults in.")] = 20,
) -> CommandResult:
    """Send a judge planted faults, padded answers and rewordings, and say which kinds it misses."""
    from evalcore.audit.judge import blind_spots as testing
    from evalcore.audit.judge.wording import MISSES, blind_spot_summary
    from evalcore.files.golden import load_cases
    from evalcore.scoring.scorer import ScorerSetup
    from evalcore.strength.measuring import probes_of

    settings = cli.settings.overriding(judge={"model": judge})
    if file:
        probes = testing.choose_probes(
            probes_of(load_cases(file), ScorerSetup(settings.judge)), size
        )
    else:
        probes = testing.suite_probes(cli.suite, settings, size)
    found = testing.find_blind_spots(cli.suite, probes, settings, current_user(), cli.progress)
    rows = [(MISSES[kind], str(rate)) for kind, rate in found.misses.items()]
    shown = table(("The judge", f"In {count(len(probes), 'case')}"), rows)
    return CommandResult(found.to_json(), [shown, "", plain(blind_spot_summary(found), "bold")])


def pairs_reply(cli: Invocation, name: str) -> CommandResult:
    """Report on an audit of pairs."""
    from evalcore.audit.judge.pair_report import pair_report
    from evalcore.audit.judge.wording import between_reviewers, pair_facts

    found = pair_report(cli.suite, name)
    shown: list[RenderableType] = [
        f"{name}: {count(found.total, 'pair')}, {found.labelled:,} labelled."
    ]
    for each in found.judges:
        shown += ["", plain(each.name, "bold")]
        shown += [f"{label}: {line}" for label, line in pair_facts(each).items()]
    if found.reviewers:
        shown += ["", f"Between reviewers: {between_reviewers(found.reviewers)}"]
    return CommandResult(found.to_json(), shown)
