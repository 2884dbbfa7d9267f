"""The `evalcore cases` commands that find a fact throughout the set, and change it."""

from typing import Annotated

from typer import Argument, Option

from evalcore.cli.invocation import CommandResult, DryRun, Invocation, Reviewer
from evalcore.core.console import table
from evalcore.core.errors import InputError
from evalcore.core.text import count, shorten

Query = Annotated[str, Argument(help="Words or a quantity, such as '30 days'.")]


def find(cli: Invocation, query: Query) -> CommandResult:
    """Search every field of the cases and criteria by words, quantity and meaning, best first."""
    found = cli.suite.cases.find(query)
    _warn_of_held_out(cli, found.hidden_cases, "which this list leaves out")
    rows = [(each.id, each.field, shorten(each.text, 200)) for each in found.listed]
    document = [{"id": each.id, "field": each.field, "text": each.text} for each in found.listed]
    return CommandResult(document, [table(("Id", "Field", "Text"), rows) if rows else "No match."])


def replace(
    cli: Invocation,
    query: Query,
    new: Annotated[str, Argument(help="What replaces it, such as '14 days'.")],
    reviewer: Reviewer,
    skip: Annotated[
        list[str] | None, Option(metavar="ID", help="A case or criterion to leave as it is.")
    ] = None,
    held_out: Annotated[
        bool, Option("--held-out", help="Also held-out cases. It goes into the access log.")
    ] = False,
    similar: Annotated[
        bool, Option("--similar", help="Also similar amounts, such as 'a month' for '30 days'.")
    ] = False,
    dry_run: DryRun = False,
) -> CommandResult:
    """Replace words or a quantity in every check, as one change. Try it with --dry-run first."""
    from evalcore.workspace.cases.api import JUDGED

    suite = cli.suite.using(reviewer=reviewer)
    found = (suite.holdout if held_out else suite.cases).find(query)
    _warn_of_held_out(cli, found.hidden_cases, "which --held-out would change too")
    if unknown := set(skip or ()).difference(each.id for each in found.listed):
        raise InputError(f"The search finds nothing in {min(unknown)!r}, which --skip names.")
    wanted = [each for each in found.listed if each.is_editable and each.id not in (skip or ())]
    edits = {
        each: each.replaced(new)
        for each in wanted
        if each.is_certain or (similar and each.is_similar)
    }
    if not edits:
        raise InputError(f"No check of a listed case says “{query}”.")
    changes = [
        {"id": each.id, "field": each.field, "text": each.text}
        | {"new": "(set aside)" if each.field == JUDGED else text}
        for each, text in edits.items()
    ]
    rows = [tuple(shorten(cell, 160) for cell in change.values()) for change in changes]
    outcome = "A dry run, so nothing is saved."
    if not dry_run:
        done = suite.cases.change_fact(edits, f"Changed “{query}” to “{new}”.")
        outcome = f"Changed {done}. `evalcore cases undo-replace` takes it back."
    if doubtful := len(wanted) - len(edits):
        left = count(doubtful, "less certain match", "less certain matches")
        outcome += f" It leaves {left}, which --similar --dry-run shows."
    return CommandResult(changes, [table(("Id", "Field", "Now", "New"), rows), outcome])


def undo_replace(cli: Invocation, reviewer: Reviewer) -> CommandResult:
    """Take back the latest replacement, in every case and criterion that it changed."""
    cases = cli.suite.using(reviewer=reviewer).cases
    if not (change := cases.latest_fact_change()):
        raise InputError("There is no replacement to undo.")
    cases.undo_fact_change(change.key)
    return CommandResult(
        {"cases": change.cases, "criteria": change.criteria}, [f"Undone in {change}."]
    )


def source_changed(
    cli: Invocation,
    source: Annotated[str, Argument(help="A case's `source`, or a required passage's id.")],
    reviewer: Reviewer,
) -> CommandResult:
    """Send every case that cites a source to review. Each stays in the set meanwhile."""
    cases = cli.suite.using(reviewer=reviewer).cases.review_source(source)
    return CommandResult({"cases": cases}, [f"{count(cases, 'case')} went to review."])


def _warn_of_held_out(cli: Invocation, cases: int, consequence: str) -> None:
    if cases:
        cli.progress.say(f"Also found in {count(cases, 'held-out case')}, {consequence}.", "yellow")
