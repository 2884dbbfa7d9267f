"""`evalcore categories`."""

from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option, confirm

from evalcore.cli.invocation import CommandResult, Group, Invocation
from evalcore.cli.options import Encoding, Reviewer, import_reply, is_terminal, parse_mapping
from evalcore.core.errors import InputError
from evalcore.core.settings import current_user
from evalcore.core.text import count, shorten
from evalcore.evals.reports.terminal import table
from evalcore.formats.tables.rows import ImportReport
from evalcore.formats.tables.table import Table

if TYPE_CHECKING:
    from evalcore.workspace.cases.reclassification import Refiled

Name = Annotated[str, Argument(help="The category's name.")]
Pairs = Annotated[
    list[str] | None, Option("--map", metavar="FIELD=COLUMN", help="Choose a field's column.")
]
RefileApproved = Annotated[
    bool | None,
    Option(
        "--refile-approved/--keep-approved",
        help="Whether approved cases move too [default: ask a terminal, and else keep].",
    ),
]
Model = Annotated[
    str | None, Option(help="A hosted model [default: the namer or writer of evalcore.toml].")
]


def import_(
    cli: Invocation,
    file: Annotated[
        Path, Argument(help="A table with `category`, and optionally `example` and `description`.")
    ],
    pairs: Pairs = None,
    encoding: Encoding = "utf-8",
) -> CommandResult:
    """Add categories from a file with a row for each example, and file the logs."""
    from evalcore.workspace.privacy.redaction import Redactor
    from evalcore.workspace.topics.categories.importer import import_categories

    source, redactor = Table(file, encoding=encoding), Redactor(cli.settings.redaction.patterns)
    report = import_categories(cli.suite, source, parse_mapping(pairs), current_user(), redactor)
    return _imported(cli, report)


def list_(cli: Invocation) -> CommandResult:
    """List the categories, busiest first, with an estimate of how well the logs are filed."""
    from evalcore.workspace.topics.categories.catalogue import list_categories

    filed, found = _file(cli), list_categories(cli.suite)
    rows = [
        (
            f"{each.name} (draft)" if each.drafted_by else each.name,
            f"{each.logs:,}",
            f"{each.examples:,}",
            shorten(each.description, 60),
        )
        for each in found
    ]
    shown = table(("Category", "Logs", "Examples", "Description"), rows)
    empty = "There are no categories yet, so themes serve as them."
    return CommandResult(list(map(asdict, found)), [shown, *filed] if found else [empty])


def status(cli: Invocation) -> CommandResult:
    """Say how many logs have a category, and estimate how many are filed right."""
    from evalcore.workspace.topics.categories.classification import last_filing

    shown, filing = _file(cli), last_filing(cli.suite)
    document = {name: getattr(filing, name) for name in ("logs", "labelled", "unfiled")}
    accuracy = asdict(filing.accuracy) | {"rate": filing.accuracy.value} if filing.checked else None
    return CommandResult(document | {"accuracy": accuracy}, shown or ["There are no categories."])


def next_(
    cli: Invocation, size: Annotated[int, Option(min=1, max=5000, help="How many logs.")] = 20
) -> CommandResult:
    """List the logs whose categories would teach the most. Answer with `categories label`."""
    from evalcore.workspace.topics.categories.classification import file_logs
    from evalcore.workspace.topics.categories.questions import open_questions

    if not file_logs(cli.suite, cli.settings, cli.progress, ask=size).logs:
        raise InputError("There are no logs yet. Import some first.")
    asked = open_questions(cli.suite, size)
    document = [
        {"id": q.log.log.id, "input": q.log.log.input, "likeliest": q.choices}
        | {"suggested_by": q.suggested_by}
        for q in asked
    ]
    rows = [
        (q.log.log.id or "", shorten(q.log.log.words, 70), "".join(q.choices[:1])) for q in asked
    ]
    shown = table(("Id", "Message", "Likeliest"), rows)
    return CommandResult(document, [shown if asked else "Every log is labelled."])


def label(
    cli: Invocation,
    file: Annotated[
        Path, Argument(help="A table with a log's `id` and its `category`, or Uncategorised.")
    ],
    reviewer: Reviewer,
    pairs: Pairs = None,
    encoding: Encoding = "utf-8",
) -> CommandResult:
    """Give logs their categories, and file the rest again. A new name starts a category."""
    from evalcore.workspace.topics.categories.importer import import_labels

    source = Table(file, encoding=encoding)
    return _imported(cli, import_labels(cli.suite, source, parse_mapping(pairs), reviewer))


def adopt(
    cli: Invocation,
    theme: Annotated[list[str] | None, Option(help="Only this theme. Repeat it for more.")] = None,
    topic: Annotated[int | None, Option(help="The id of a topic that fits no category.")] = None,
    column: Annotated[str | None, Option(help="An unmapped column of the logs.")] = None,
) -> CommandResult:
    """Make categories of the themes, of one topic, or of the values in a column."""
    from evalcore.workspace.topics.categories import examples

    if sum(each is not None for each in (theme or None, topic, column)) > 1:
        raise InputError("Give only one of --theme, --topic and --column.")
    if topic is not None:
        examples.adopt_topic(cli.suite, topic, current_user())
    elif column is not None:
        examples.adopt_column(cli.suite, column, current_user())
    else:
        examples.adopt_themes(cli.suite, theme or (), current_user())
    return list_(cli)


def describe(
    cli: Invocation, name: Name, description: Annotated[str, Argument(help="What belongs in it.")]
) -> CommandResult:
    """Set a category's description. A new name starts a category."""
    from evalcore.workspace.topics.categories.catalogue import (
        describe_category,
        listed_names,
        new_name_notice,
    )

    before = listed_names(cli.suite)
    describe_category(cli.suite, name, description, current_user())
    if notice := new_name_notice(name, before):
        cli.progress.say(notice)
    return list_(cli)


def rename(
    cli: Invocation,
    name: Name,
    new_name: Annotated[str, Argument(help="Another category's name merges the two.")],
    refile_approved: RefileApproved = None,
) -> CommandResult:
    """Rename a category. Logs that state the old name are still filed under it."""
    return merge(cli, new_name, [name], refile_approved)


def merge(
    cli: Invocation,
    into: Annotated[str, Argument(help="The category that stays, or a new name.")],
    others: Annotated[list[str], Argument(help="The categories that join it.")],
    refile_approved: RefileApproved = None,
) -> CommandResult:
    """Merge categories, with their examples, logs and waiting cases."""
    from evalcore.workspace.cases.reclassification import count_approved, rename_categories

    agreed = _agrees(refile_approved, count_approved(cli.suite, others))
    done = rename_categories(cli.suite, others, into, current_user(), refile_approved=agreed)
    return _refiled(cli, done)


def split(
    cli: Invocation,
    name: Name,
    new_name: Annotated[str, Argument(help="The category for the part that leaves.")],
    topic: Annotated[
        list[int] | None,
        Option(help="The id of a topic that leaves [default: the smaller of two clusters]."),
    ] = None,
    refile_approved: RefileApproved = None,
) -> CommandResult:
    """Split a category in two."""
    from evalcore.workspace.cases.reclassification import count_approved, split_category
    from evalcore.workspace.topics.categories.examples import part_of

    _file(cli)
    part = part_of(cli.suite, name, topic or ())
    agreed = _agrees(refile_approved, count_approved(cli.suite, [name], part))
    done = split_category(cli.suite, name, part, new_name, current_user(), refile_approved=agreed)
    return _refiled(cli, done)


def remove(cli: Invocation, name: Name) -> CommandResult:
    """Remove a category or a draft, and file its logs again. Approved cases keep theirs."""
    from evalcore.workspace.topics.categories.catalogue import remove_category

    remove_category(cli.suite, name, current_user())
    return list_(cli)


def draft(cli: Invocation, model: Model = None) -> CommandResult:
    """Have a hosted model draft categories from the topics, for a person to accept."""
    from evalcore.workspace.topics.categories.drafts import draft_categories

    draft_categories(cli.suite, model, cli.settings, cli.progress)
    return list_(cli)


def accept(
    cli: Invocation,
    names: Annotated[list[str], Argument(help="The drafts' names.")],
    reviewer: Reviewer,
) -> CommandResult:
    """Put drafted categories in the list."""
    from evalcore.workspace.topics.categories.catalogue import accept_drafts

    accept_drafts(cli.suite, names, reviewer)
    return list_(cli)


def suggest(cli: Invocation, model: Model = None) -> CommandResult:
    """Have a hosted model answer the open questions. Its answers come first in `next`."""
    from evalcore.workspace.topics.categories.drafts import suggest_answers

    _file(cli)
    answered, faults = suggest_answers(cli.suite, model, cli.settings, cli.progress)
    shown = f"{count(answered, 'answer')} suggested, for a person to confirm."
    return CommandResult({"suggested": answered, "warnings": faults}, [shown, *faults])


def _file(cli: Invocation) -> list[str]:
    """File the logs if anything has changed, and say how they stand."""
    from evalcore.workspace.cases.reclassification import file_again
    from evalcore.workspace.topics.display import accuracy_summary, filing_summary

    filing = file_again(cli.suite, cli.settings, cli.progress)
    return (
        [filing_summary(filing), accuracy_summary(filing)] if filing.inputs and filing.logs else []
    )


def _imported(cli: Invocation, report: ImportReport) -> CommandResult:
    reply = import_reply(cli, report)
    return replace(reply, shown=[*reply.shown, *_file(cli)])


def _agrees(given: bool | None, approved: int) -> bool:
    if given is not None or not approved:
        return bool(given)
    return is_terminal() and confirm(f"Refile {count(approved, 'approved case')} too?", err=True)


def _refiled(cli: Invocation, done: "Refiled") -> CommandResult:
    from evalcore.workspace.cases.display import refiled_summary

    return CommandResult(asdict(done), [refiled_summary(done), *_file(cli)])


GROUP = Group(
    "categories",
    "Keep the team's own categories, and file the logs under them.",
    [
        *(import_, list_, status, next_, label, adopt, describe),
        *(rename, merge, split, remove, draft, accept, suggest),
    ],
)
