"""`evalcore logs`."""

from dataclasses import asdict, replace
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option, confirm

from evalcore.cli.invocation import (
    CommandResult,
    DryRun,
    Encoding,
    Group,
    Invocation,
    Seed,
    Source,
    import_reply,
    is_terminal,
    parse_mapping,
)
from evalcore.core.console import table
from evalcore.core.errors import InputError
from evalcore.core.text import count, shorten
from evalcore.formats.tables.rows import ImportReport
from evalcore.formats.tables.table import NoRowsError, Table

ROWS_SHOWN = 50
NoRedact = Annotated[bool, Option("--no-redact", help="Keep emails, phone numbers and the like.")]


def list_(
    cli: Invocation,
    search: Annotated[str, Option(help="Only logs that hold each of these words.")] = "",
    topic: Annotated[int | None, Option(help="Only the logs of the topic with this id.")] = None,
    failed: Annotated[
        bool, Option("--failed", help="Only logs with negative feedback or an error.")
    ] = False,
    tool: Annotated[
        str | None, Option(metavar="NAME", help="Only logs that called this tool.")
    ] = None,
    failed_call: Annotated[
        bool, Option("--failed-call", help="Only logs in which a call failed: of --tool, if given.")
    ] = False,
    category: Annotated[
        str | None, Option(metavar="NAME", help="Only the logs of this category, or Uncategorised.")
    ] = None,
    limit: Annotated[
        int | None, Option(min=1, help=f"[default: {ROWS_SHOWN}, or all with --json]")
    ] = None,
) -> CommandResult:
    """List the logs, in the order of their import.

    The logs behind held-out cases are left out. Plain --json lists them, without their text.
    """
    from evalcore.workspace.logs.api import EVERYTHING, Query, proposed_turn

    if cli.suite.categories.need_classification():
        cli.suite.categories.reclassify()
    category = category and cli.suite.categories.resolve(category)
    query = Query(search, topic, "failed" if failed else None, tool, failed_call, category)
    if cli.as_json and query == EVERYTHING and not limit:
        return CommandResult([each.to_json() for each in cli.suite.logs.all()], [])
    found = cli.suite.logs.search(query, limit=limit or (None if cli.as_json else ROWS_SHOWN))
    if cli.as_json:
        return CommandResult([each.to_json() for each in found], [])
    rows = [
        (
            each.log.id or "",
            shorten(proposed_turn(each.log).input, 60),
            each.category or "",
            each.topic_name or "",
            each.log.outcome,
        )
        for each in found
    ]
    total = f"{len(found):,} of {count(cli.suite.logs.count(query), 'log')}."
    return CommandResult(
        None, [table(("Id", "Input", "Category", "Topic", "Outcome"), rows), total]
    )


def turns(cli: Invocation, log: Annotated[str, Argument(help="The log's id.")]) -> CommandResult:
    """List a log's turns: each of the person's messages, with the tools that it led to."""
    from evalcore.workspace.logs.api import turns_of

    found = turns_of(cli.suite.logs.get_visible(log).log)
    rows = [
        (
            str(turn.number),
            shorten(turn.input, 60),
            ", ".join(dict.fromkeys(turn.tools)),
            "failed call" if turn.has_failed_call else "error" if turn.error else "",
        )
        for turn in found
    ]
    shown = table(("Turn", "Message", "Tools", "Failure"), rows)
    return CommandResult([turn.to_json() for turn in found], [shown])


def tools(
    cli: Invocation,
    changing: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="A tool that changes state. All others then count as lookups."),
    ] = None,
) -> CommandResult:
    """List the logged tools and whether each changes state, or say which do."""
    if changing:
        cli.suite.cases.set_changing_tools(changing)
    stated = cli.suite.profile().changing_tools
    known = cli.suite.cases.tools()
    found = [
        {"name": name, "changes_state": changes, "guessed": name not in stated}
        for name, changes in known.items()
    ]
    rows = [
        (name, ("yes" if changes else "no") + ("" if name in stated else " (a guess)"))
        for name, changes in known.items()
    ]
    return CommandResult(found, [table(("Tool", "Changes state"), rows)])


def erase(
    cli: Invocation,
    ids: Annotated[list[str] | None, Argument(help="The logs' ids.")] = None,
    user: Annotated[str | None, Option(help="Every log of the user with this id.")] = None,
    case: Annotated[
        list[str] | None, Option(help="Also a case with no log, such as a copy that was typed.")
    ] = None,
    reason: Annotated[str, Option(help="Why, for the record. Name nobody in it.")] = "",
    dry_run: DryRun = False,
) -> CommandResult:
    """Erase logs permanently, with the cases, results and caches that contain their text."""
    from evalcore.workspace.privacy.display import erasure_lines

    if (ids and user) or not (ids or user or case):
        raise InputError("Give either the ids of the logs or --user.")
    privacy = cli.suite.privacy
    subject = privacy.subject_of_user(user) if user else privacy.subject_of_logs(ids or ())
    subject = replace(subject, cases=case or ())
    reach = privacy.preview_erasure(subject) if dry_run else privacy.erase(subject, reason)
    first, *rest = erasure_lines(reach)
    shown = [f"{'This would erase' if dry_run else 'Erased'} {first}", *rest]
    return CommandResult(asdict(reach) | {"logs": len(reach.logs)}, shown)


def import_(
    cli: Invocation,
    files: Annotated[
        list[Path], Argument(help="A platform's exports, or tables such as CSV, XLSX or JSON.")
    ],
    pairs: Annotated[
        list[str] | None,
        Option(
            "--map",
            metavar="FIELD=COLUMN",
            help="Correct a guess. FIELD is input, output, history, timestamp, feedback, id, "
            "conversation, user, error, model or context; or label, category or "
            "expected_output, which are never guessed. An empty COLUMN leaves it out.",
        ),
    ] = None,
    dates: Annotated[
        Literal["day-first", "month-first"] | None,
        Option(help="How to read a date such as 01/02/2026."),
    ] = None,
    scale: Annotated[
        str | None,
        Option(metavar="LOW-HIGH", help="The worst and the best feedback score, such as 1-5."),
    ] = None,
    encoding: Encoding = "utf-8",
    no_redact: NoRedact = False,
) -> CommandResult:
    """Import logs. A duplicate is not added, but can bring new data, such as feedback."""
    from evalcore.workspace.logs.api import (
        LogReader,
        Scale,
        group_readers,
        override_mapping,
        possible_labels,
        survey,
    )

    given = parse_mapping(pairs)
    stated_scale = None if scale is None else Scale.parse(scale)
    readers, report = [], ImportReport()
    for path in files:
        source = Table(path, encoding=encoding)
        try:
            found = survey(source)
        except NoRowsError as error:
            if len(files) == 1:
                raise
            report.warnings.append(str(error))
            continue
        mapping = override_mapping(found, cli.suite.logs.remembered_mapping(found) or {}, given)
        readers.append(LogReader(source, mapping, dates, found, stated_scale))
    readers = list(group_readers(readers))
    for reader in readers:
        columns = ", ".join(f"{name}={column}" for name, column in reader.mapping.items())
        names = " and ".join(each.name for each in (reader.table, *reader.sequels))
        how = f"as {reader.format}" if reader.format else f"with {columns}"
        cli.progress.say(f"Reading {names} {how}")
        if reader.mapping and (column := possible_labels(reader.survey, reader.mapping)):
            cli.progress.say(f"If {column} holds the right classes, add --map label={column}")
    report += cli.suite.logs.import_files(readers, redact=not no_redact)
    return import_reply(cli, report)


def pull(
    cli: Invocation,
    source: Source,
    since: Annotated[
        str | None, Option(metavar="TIME", help="Such as 2026-01-31 [default: the last pull].")
    ] = None,
    until: Annotated[str | None, Option(metavar="TIME", help="[default: now]")] = None,
    sample: Annotated[
        float | None,
        Option(metavar="SHARE", min=0, max=1, help="The share of the traces to take, such as 0.1."),
    ] = None,
    seed: Annotated[int | None, Option(help="The same seed, the same sample.")] = None,
    no_redact: NoRedact = False,
) -> CommandResult:
    """Pull new logs and late feedback from Langfuse, LangSmith or Phoenix."""
    from evalcore.formats.tables.times import read_time

    start, end = (read_time(each) if each else None for each in (since, until))
    report = cli.suite.logs.pull(source, start, end, sample, seed, redact=not no_redact)
    if report.usable or report.rejected:
        return import_reply(cli, report)
    nothing = (
        "Nothing was imported." if report.warnings else f"{source} has no traces in that period."
    )
    return CommandResult(asdict(report), [nothing, *(f"Warning: {w}" for w in report.warnings)])


def score(
    cli: Invocation,
    since: Annotated[
        str | None, Option(metavar="TIME", help="Such as 2026-01-31 [default: any log].")
    ] = None,
    sample: Annotated[int, Option(min=1, help="How many logs to draw at random.")] = 1000,
    judge: Annotated[
        str | None, Option(metavar="MODEL", help="[default: the judge of evalcore.toml, or none]")
    ] = None,
    max_cost: Annotated[float | None, Option(help="Stop judging at this many US dollars.")] = None,
    seed: Seed = 0,
) -> CommandResult:
    """Run shared criteria, `grounded` and the checks of matching dev cases on logged answers.

    A log is scored once for each version of a check, so repeating the command resumes it.
    """
    from evalcore.formats.tables.times import read_time
    from evalcore.workspace.production.display import drop_line, score_notes, score_summary

    production = cli.suite.production
    report = production.score(sample, read_time(since) if since else None, judge, seed, max_cost)
    shown = [score_summary(report), *score_notes(report), *map(drop_line, production.drops())]
    rows = [(group.title, f"{len(group.logs):,}") for group in production.failure_groups()[:10]]
    failures = [table(("Failures to read in the app", "Logs"), rows)] if rows else []
    is_measured = report.counts["error"] <= cli.settings.gate.max_errors
    return CommandResult(report.to_json(), [*shown, *failures], 0 if is_measured else 3)


def imports(cli: Invocation) -> CommandResult:
    """List the imports, newest first."""
    found = cli.suite.logs.imports()
    rows = [
        (str(i.key), i.file, i.format or "Table", f"{i.logs:,}", i.by, f"{i.at:%Y-%m-%d %H:%M}")
        for i in found
    ]
    shown = table(("Key", "File", "Format", "Logs", "By", "At (UTC)"), rows)
    return CommandResult(list(map(asdict, found)), [shown])


def undo(
    cli: Invocation,
    key: Annotated[int, Argument(help="As `logs imports` lists it.")],
    yes: Annotated[
        bool, Option("--yes", help="Don't ask first. Only a terminal is asked.")
    ] = False,
    dry_run: DryRun = False,
) -> CommandResult:
    """Remove the logs that only this import held. Cases made from them stay."""
    from evalcore.workspace.logs.display import undo_details

    plan = cli.suite.logs.preview_undo(key)
    would = [f"This would remove {count(plan.removed, 'log')}.", *undo_details(plan)]
    if dry_run:
        return CommandResult(asdict(plan), would)
    if not yes and is_terminal() and not confirm("\n".join([*would, "Go on?"]), err=True):
        return CommandResult({"removed": 0}, ["Nothing was removed."])
    done = cli.suite.logs.undo_import(key)
    shown = [f"Removed {count(done.removed, 'log')}.", *undo_details(done)]
    return CommandResult({"removed": done.removed}, shown)


GROUP = Group(
    "Import, pull, list, score and erase production logs.",
    [import_, pull, imports, undo, list_, turns, tools, score, erase],
)
