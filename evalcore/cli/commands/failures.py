"""`evalcore failures`."""

from dataclasses import asdict
from typing import Annotated

from typer import Argument, Option

from evalcore.cli.invocation import CommandResult, Group, Invocation, Reviewer
from evalcore.core.console import table
from evalcore.core.errors import InputError

Mode = Annotated[int, Argument(help="The failure mode's number.")]


def note(
    cli: Invocation,
    log: Annotated[str, Argument(help="The log's id.")],
    text: Annotated[str, Argument(help="What went wrong.")],
    reviewer: Reviewer,
    turn: Annotated[int | None, Option(min=1, help="The turn that went wrong.")] = None,
) -> CommandResult:
    """Note what went wrong in a log. Only the app's queue draws a random sample."""
    cli.suite.using(reviewer=reviewer).failures.annotate_log(
        cli.suite.logs.get_visible(log).key, "bad", text, turn
    )
    return CommandResult({"noted": log}, [f"{log} is noted."])


def list_(cli: Invocation) -> CommandResult:
    """Group any new notes, and list the failure modes with their shares of random logs."""
    from evalcore.workspace.cases.display import mode_share

    cli.suite.failures.group_notes()
    found = cli.suite.failures.modes()
    rows = [
        (str(m.key), m.name, str(len(m.notes)), mode_share(m), m.criterion or "") for m in found
    ]
    shown = table(("Number", "Failure mode", "Notes", "Of random logs", "Criterion"), rows)
    return CommandResult(list(map(asdict, found)), [shown if found else "No failure is noted."])


def rename(
    cli: Invocation,
    mode: Mode,
    name: Annotated[str, Argument(help="Its new name.")],
    reviewer: Reviewer,
) -> CommandResult:
    """Name a failure mode."""
    cli.suite.using(reviewer=reviewer).failures.rename_mode(mode, name)
    return list_(cli)


def merge(
    cli: Invocation,
    mode: Mode,
    others: Annotated[list[int], Argument(help="The modes that join it.")],
    reviewer: Reviewer,
) -> CommandResult:
    """Merge failure modes into the first."""
    cli.suite.using(reviewer=reviewer).failures.merge_modes(mode, others)
    return list_(cli)


def convert(
    cli: Invocation,
    mode: Mode,
    reviewer: Reviewer,
    rubric: Annotated[
        str | None, Option(help="What the judge is to check [default: made from its name].")
    ] = None,
    everywhere: Annotated[
        bool, Option("--everywhere", help="Apply it to every case, not only to its categories.")
    ] = False,
) -> CommandResult:
    """Make a shared criterion of a failure mode, and regression cases that wait for review."""
    from evalcore.workspace.cases.display import conversion_summary, skipped_line
    from evalcore.workspace.review.api import usual_rubric

    name = next((each.name for each in cli.suite.failures.modes() if each.key == mode), None)
    if name is None:
        raise InputError(f"There is no failure mode {mode}. `evalcore failures list` shows them.")
    scope = [] if everywhere else cli.suite.failures.categories_seen(mode)
    done = cli.suite.using(reviewer=reviewer).failures.convert_mode(
        mode, name, rubric or usual_rubric(name), scope
    )
    return CommandResult(asdict(done), [conversion_summary(done), *map(skipped_line, done.skipped)])


GROUP = Group(
    "Note what went wrong in logs, and turn failure modes into checks.",
    [note, list_, rename, merge, convert],
)
