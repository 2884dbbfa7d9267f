"""Options and output that several commands share."""

import sys
from dataclasses import asdict
from typing import Annotated

import typer

from evalcore.cli.invocation import CommandResult, Invocation
from evalcore.core.errors import InputError
from evalcore.formats.tables.rows import ImportReport

MOST_SHOWN = 20

Reviewer = Annotated[str, typer.Option(help="Who decides. It goes on the record.")]
Source = Annotated[str, typer.Argument(help="The name of a [sources.NAME] in evalcore.toml.")]
Seed = Annotated[int, typer.Option(min=0, max=2**32 - 1, help="The same seed, the same result.")]
Resume = Annotated[
    bool, typer.Option("--resume/--fresh", help="Continue a stopped run, or call the target anew.")
]
Encoding = Annotated[str, typer.Option(help="The file's encoding, such as cp1252 or utf-16.")]
Pairs = Annotated[
    list[str] | None,
    typer.Option(
        "--map",
        metavar="FIELD=COLUMN",
        help="Choose a field's column. Dots reach into nested values. "
        "An empty COLUMN stops a guess.",
    ),
]


def parse_mapping(pairs: list[str] | None) -> dict[str, str]:
    """Return each field's column, from the values of `--map`."""
    if any("=" not in pair for pair in pairs or ()):
        raise InputError("Write --map as FIELD=COLUMN, such as --map input=question.")
    return {name: column for name, _, column in (pair.partition("=") for pair in pairs or ())}


def import_reply(cli: Invocation, report: ImportReport) -> CommandResult:
    """Report an import. Rejected rows are no failure, unless no row was usable."""
    shown = [str(report), *(f"  {row}" for row in report.rejected[:MOST_SHOWN])]
    if len(report.rejected) > MOST_SHOWN:
        shown.append(f"  and {len(report.rejected) - MOST_SHOWN:,} more, which --json lists.")
    shown += [f"Warning: {warning}" for warning in report.warnings]
    if not report.usable:
        cause = f" {report.rejected[0]}" if report.rejected else " The file has none."
        cli.progress.say(f"Error: No row can be used.{cause}", "red")
    return CommandResult(asdict(report), shown, 0 if report.usable else 2)


def is_terminal() -> bool:
    """Whether a person is there to answer a question."""
    return sys.stdin is not None and sys.stdin.isatty()
