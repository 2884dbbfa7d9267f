"""`evalcore versions`."""

from dataclasses import asdict
from typing import Annotated

from typer import Argument, Option

from evalcore.cli.invocation import CommandResult, Group, Invocation
from evalcore.core.text import count, listing
from evalcore.evals.reports.terminal import table


def freeze(
    cli: Invocation,
    name: Annotated[str, Argument(help="Such as 2026-Q4.")],
    note: Annotated[str, Option(help="What this version is for.")] = "",
) -> CommandResult:
    """Give the set as it is now a name, by which it can be exported again."""
    from evalcore.workspace.cases.display import version_label

    frozen = cli.suite.versions.freeze(name, note)
    return CommandResult(
        asdict(frozen), [f"{version_label(frozen)}, with {count(frozen.cases, 'case')}."]
    )


def list_(cli: Invocation) -> CommandResult:
    """List the versions, newest first."""
    found = cli.suite.versions.list()
    rows = [
        (str(v.number), v.name or "", f"{v.cases:,}", f"{v.at:%Y-%m-%d}", v.by, v.note)
        for v in found
    ]
    return CommandResult(
        list(map(asdict, found)), [table(("Version", "Name", "Cases", "Date", "By", "Note"), rows)]
    )


def compare(
    cli: Invocation,
    older: Annotated[str, Argument(help="A version's name or number.")],
    newer: Annotated[str | None, Argument(help="[default: the set as it is now]")] = None,
) -> CommandResult:
    """Show what changed between two versions."""
    from evalcore.workspace.cases.display import version_changes

    found = cli.suite.versions.compare(older, newer)
    ids = {"added": [c.id for c in found.added], "removed": [c.id for c in found.removed]}
    changed = {name: list(map(asdict, some)) for name, some in found.changed.items()}
    shown = [f"{word} {name}" for word, names in ids.items() for name in names]
    shown += [f"changed {n}: {listing(c.field for c in some)}" for n, some in found.changed.items()]
    return CommandResult(
        ids | {"changed": changed, "held_out": found.held_out}, [*shown, version_changes(found)]
    )


GROUP = Group("versions", "Freeze and compare versions of the set.", [freeze, list_, compare])
