"""`evalcore refresh` and `evalcore push`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from evalcore.cli.commands.export import AllowPersonalData, export_warnings
from evalcore.cli.invocation import CommandResult, Invocation
from evalcore.cli.options import Source
from evalcore.core.errors import EvalcoreError
from evalcore.core.text import count


def refresh(
    cli: Invocation,
    size: Annotated[int, Option(min=0, help="The most cases to propose.")] = 20,
    markdown: Annotated[
        Path | None, Option(metavar="FILE", help="Also write the digest here, as Markdown.")
    ] = None,
) -> CommandResult:
    """Pull every source, and propose cases for new failures, new topics and gaps. Fit for cron."""
    from evalcore.core.disk import write_atomically
    from evalcore.evals.reports.ci import literal
    from evalcore.workspace.sync import display

    done = cli.suite.sources.refresh(size)
    digest, waiting = done.digest, cli.suite.cases.counts().pending
    try:
        if digest.proposed.total:
            cli.suite.privacy.scan()
    except EvalcoreError as error:
        cli.progress.say(f"Warning: The new cases are not scanned for names. {error}", "yellow")
    names = {topic.id: topic.name for topic in cli.suite.topics.list()}
    lines = [*display.details(digest, names), *display.problems(done)]
    if waiting:
        lines.append(f"Waiting for review: {count(waiting, 'case')}.")
    if markdown:
        bullets = "".join(f"- {literal(line)}\n" for line in lines)
        title = literal(display.headline(digest))
        write_atomically(markdown, f"## evalcore: {title}\n\n{bullets}".encode())
    document: dict[str, Any] = asdict(digest) | {"waiting": waiting}
    for field in ("new_topics", "growing_topics"):
        document[field] = [{"id": each, "name": names.get(each)} for each in document[field]]
    document["sources"] = {name: asdict(report) for name, report in done.pulled.items()}
    document["sources"] |= {name: {"error": str(error)} for name, error in done.errors.items()}
    code = max((error.exit_code for error in done.errors.values()), default=0)
    return CommandResult(document, [display.headline(digest), *lines], code)


def push(
    cli: Invocation,
    source: Source,
    dataset: Annotated[
        str | None, Option(help="Its name [default: evalcore-PROJECT-SUITE].")
    ] = None,
    version: Annotated[str | None, Option(help="An earlier version's name or number.")] = None,
    allow_personal_data: AllowPersonalData = False,
) -> CommandResult:
    """Make a platform's data set equal to the dev split. No held-out case is sent."""
    done, findings = cli.suite.sources.push(source, dataset, version, allow_personal_data)
    counts = {name: value for name, value in vars(done).items() if name != "gaps"}
    return CommandResult(
        counts | export_warnings(cli, done.gaps, findings, done.warnings), [str(done)]
    )
