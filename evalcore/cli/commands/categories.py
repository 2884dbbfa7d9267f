"""`evalcore categories`."""

from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option, confirm

from evalcore.cli.invocation import (
    CommandResult,
    Encoding,
    Group,
    Invocation,
    Pairs,
    Reviewer,
    import_reply,
    is_terminal,
    parse_mapping,
)
from evalcore.core.console import table
from evalcore.core.errors import InputError
from evalcore.core.text import count, shorten
from evalcore.formats.tables.rows import ImportReport
from evalcore.formats.tables.table import Table

if TYPE_CHECKING:
    from evalcore.workspace.cases.api import Reclassified

Name = Annotated[str, Argument(help="The category's name.")]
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
    """Add categories from a file with a row for each example, and classify the logs."""
    from evalcore.workspace.privacy.api import Redactor

    source, redactor = Table(file, encoding=encoding), Redactor(cli.settings.redaction.patterns)
    report = cli.suite.categories.import_list(source, parse_mapping(pairs), redactor)
    return _import_result(cli, report)


def list_(cli: Invocation) -> CommandResult:
    """List the categories, busiest first, with an estimate of the classification's accuracy."""
    summary, found = _reclassify(cli), cli.suite.categories.list()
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
    return CommandResult(list(map(asdict, found)), [shown, *summary] if found else [empty])


def status(cli: Invocation) -> CommandResult:
    """Say how many logs have a category, and estimate how many are classified correctly."""
    shown, classification = _reclassify(cli), cli.suite.categories.last_classification()
    document = {name: getattr(classification, name) for name in ("logs", "labelled", "unfiled")}
    accuracy = (
        asdict(classification.accuracy) | {"rate": classification.accuracy.value}
        if classification.checked
        else None
    )
    return CommandResult(document | {"accuracy": accuracy}, shown or ["There are no categories."])


def next_(
    cli: Invocation, size: Annotated[int, Option(min=1, max=5000, help="How many logs.")] = 20
) -> CommandResult:
    """List the logs that are most useful to label. Answer with `categories label`."""
    if not cli.suite.categories.classify(ask=size).logs:
        raise InputError("There are no logs yet. Import some first.")
    asked = cli.suite.categories.open_questions(size)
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
    """Give logs their categories, and reclassify the rest. A new name starts a category."""
    source = Table(file, encoding=encoding)
    categories = cli.suite.using(reviewer=reviewer).categories
    return _import_result(cli, categories.import_labels(source, parse_mapping(pairs)))


def adopt(
    cli: Invocation,
    theme: Annotated[list[str] | None, Option(help="Only this theme. Repeat it for more.")] = None,
    topic: Annotated[int | None, Option(help="The id of a topic that fits no category.")] = None,
    column: Annotated[str | None, Option(help="An unmapped column of the logs.")] = None,
) -> CommandResult:
    """Make categories of the themes, of one topic, or of the values in a column."""
    if sum(each is not None for each in (theme or None, topic, column)) > 1:
        raise InputError("Give only one of --theme, --topic and --column.")
    if topic is not None:
        cli.suite.categories.adopt_topic(topic)
    elif column is not None:
        cli.suite.categories.adopt_column(column)
    else:
        cli.suite.categories.adopt_themes(theme or ())
    return list_(cli)


def describe(
    cli: Invocation, name: Name, description: Annotated[str, Argument(help="What belongs in it.")]
) -> CommandResult:
    """Set a category's description. A new name starts a category."""
    from evalcore.workspace.topics.api import new_name_notice

    before = cli.suite.categories.names()
    cli.suite.categories.describe(name, description)
    if notice := new_name_notice(name, before):
        cli.progress.say(notice)
    return list_(cli)


def rename(
    cli: Invocation,
    name: Name,
    new_name: Annotated[str, Argument(help="Another category's name merges the two.")],
    refile_approved: RefileApproved = None,
) -> CommandResult:
    """Rename a category. Logs that state the old name still belong to it."""
    return merge(cli, new_name, [name], refile_approved)


def merge(
    cli: Invocation,
    into: Annotated[str, Argument(help="The category that stays, or a new name.")],
    others: Annotated[list[str], Argument(help="The categories that join it.")],
    refile_approved: RefileApproved = None,
) -> CommandResult:
    """Merge categories, with their examples, logs and waiting cases."""
    agreed = _confirm_move(refile_approved, cli.suite.categories.count_approved_cases(others))
    done = cli.suite.categories.rename(others, into, refile_approved=agreed)
    return _move_result(cli, done)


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
    _reclassify(cli)
    part = cli.suite.categories.preview_split(name, topic or ())
    agreed = _confirm_move(refile_approved, cli.suite.categories.count_approved_cases([name], part))
    done = cli.suite.categories.split(name, part, new_name, refile_approved=agreed)
    return _move_result(cli, done)


def remove(cli: Invocation, name: Name) -> CommandResult:
    """Remove a category or a draft, and reclassify its logs. Approved cases keep their category."""
    cli.suite.categories.remove(name)
    return list_(cli)


def draft(cli: Invocation, model: Model = None) -> CommandResult:
    """Have a hosted model draft categories from the topics, for a person to accept."""
    cli.suite.categories.draft(model)
    return list_(cli)


def accept(
    cli: Invocation,
    names: Annotated[list[str], Argument(help="The drafts' names.")],
    reviewer: Reviewer,
) -> CommandResult:
    """Put drafted categories in the list."""
    cli.suite.using(reviewer=reviewer).categories.accept_drafts(names)
    return list_(cli)


def suggest(cli: Invocation, model: Model = None) -> CommandResult:
    """Have a hosted model suggest categories for the queue's logs, to be confirmed in `next`."""
    _reclassify(cli)
    answered, faults = cli.suite.categories.suggest_answers(model)
    shown = f"{count(answered, 'answer')} suggested, for a person to confirm."
    return CommandResult({"suggested": answered, "warnings": faults}, [shown, *faults])


def _reclassify(cli: Invocation) -> list[str]:
    """Reclassify the logs if anything has changed, and return summary lines."""
    from evalcore.workspace.topics.display import accuracy_summary, classification_summary

    classification = cli.suite.categories.reclassify()
    return (
        [classification_summary(classification), accuracy_summary(classification)]
        if classification.inputs and classification.logs
        else []
    )


def _import_result(cli: Invocation, report: ImportReport) -> CommandResult:
    reply = import_reply(cli, report)
    return replace(reply, shown=[*reply.shown, *_reclassify(cli)])


def _confirm_move(given: bool | None, approved: int) -> bool:
    if given is not None or not approved:
        return bool(given)
    return is_terminal() and confirm(f"Refile {count(approved, 'approved case')} too?", err=True)


def _move_result(cli: Invocation, done: "Reclassified") -> CommandResult:
    from evalcore.workspace.cases.display import reclassification_summary

    return CommandResult(asdict(done), [reclassification_summary(done), *_reclassify(cli)])


GROUP = Group(
    "Keep the team's own categories, and classify the logs into them.",
    [
        *(import_, list_, status, next_, label, adopt, describe),
        *(rename, merge, split, remove, draft, accept, suggest),
    ],
)
