"""`evalcore criteria`."""

from typing import Annotated

from typer import Argument, Option

from evalcore.cli.invocation import CommandResult, Group, Invocation, Reviewer
from evalcore.core.console import table

Name = Annotated[str, Argument(help="The criterion's name.")]
Why = Annotated[str, Option(help="The reason, for its history.")]


def list_(cli: Invocation) -> CommandResult:
    """List the shared criteria."""
    from evalcore.workspace.cases.display import criterion_line, criterion_scope

    found = cli.suite.criteria.list()
    rows = [(c.name, str(c.version), criterion_scope(c), criterion_line(c)) for c in found]
    shown = table(("Name", "Version", "Applies to", "Requires"), rows)
    document = [each.model_dump(mode="json") for each in found]
    return CommandResult(document, [shown if found else "There are no shared criteria."])


def set_(
    cli: Invocation,
    name: Name,
    reviewer: Reviewer,
    rubric: Annotated[str, Option(help="What the judge is to check.")] = "",
    forbid: Annotated[
        list[str] | None, Option(metavar="PHRASE", help="What no answer may say. Needs no judge.")
    ] = None,
    category: Annotated[
        list[str] | None, Option(help="A category that it applies to [default: every case].")
    ] = None,
    why: Why = "",
) -> CommandResult:
    """Approve a criterion, or a new version of one, for all its cases at once.

    A new version holds only what is given here.
    """
    from evalcore.workspace.cases.display import criterion_line, criterion_saved, criterion_scope

    saved = cli.suite.using(reviewer=reviewer).criteria.save(
        name,
        rubric=rubric,
        must_not_contain=forbid or (),
        categories=cli.suite.cases.require_categories(category or ()),
        why=why,
    )
    covered = cli.suite.criteria.count_covered(saved)
    document = saved.model_dump(mode="json") | {"cases": covered}
    return CommandResult(
        document,
        [criterion_saved(saved, covered), f"{criterion_scope(saved)}: {criterion_line(saved)}"],
    )


def retire(cli: Invocation, name: Name, reviewer: Reviewer, why: Why = "") -> CommandResult:
    """Stop applying a criterion. Its history stays, and setting it again brings it back."""
    cli.suite.using(reviewer=reviewer).criteria.retire(name, why)
    return CommandResult({"retired": name}, [f"“{name}” is retired."])


def history(cli: Invocation, name: Name) -> CommandResult:
    """List a criterion's versions, newest first."""
    from evalcore.workspace.cases.display import criterion_version_line

    found = cli.suite.criteria.history(name)
    document = [
        v.entry.model_dump(mode="json") | {"retired": v.retired, "why": v.why} for v in found
    ]
    return CommandResult(document, list(map(criterion_version_line, found)))


GROUP = Group(
    "Keep the criteria that a whole suite or category shares.", [list_, set_, retire, history]
)
