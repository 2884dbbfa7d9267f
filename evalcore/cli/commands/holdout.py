"""`evalcore holdout`."""

from dataclasses import asdict
from typing import Annotated

from typer import Argument, Option

from evalcore.cli.invocation import (
    CommandResult,
    Group,
    Invocation,
    Resume,
    Reviewer,
    require_target,
)
from evalcore.core.console import table
from evalcore.core.text import as_text


def check(
    cli: Invocation,
    target: Annotated[str | None, Option(help="As for `evalcore run`.")] = None,
    judge: Annotated[str | None, Option(metavar="MODEL", help="The judge of rubrics.")] = None,
    max_errors: Annotated[int | None, Option(help="Cases that may err [default: 0].")] = None,
    resume: Resume = False,
) -> CommandResult:
    """Run both splits, and show only their totals. Do it once a month."""
    from evalcore.workspace.cases.display import holdout_conclusion

    settings = cli.settings.overriding(
        run={"target": target}, judge={"model": judge}, gate={"max_errors": max_errors}
    )
    target = require_target(settings)
    done = cli.suite.using(settings=settings).holdout.check(target, resume=resume)
    document = {
        "dev": done.dev.model_dump(),
        "holdout": done.holdout.model_dump(),
        "matched_dev": done.matched_dev and asdict(done.matched_dev),
        "gap": asdict(done.gap) | {"beyond_noise": done.beyond_noise},
    }
    return CommandResult(
        document,
        [f"Dev: {done.dev.rate}", f"Held-out: {done.holdout.rate}", holdout_conclusion(done)],
    )


def list_(cli: Invocation) -> CommandResult:
    """List the held-out cases by number, without their text."""
    found = cli.suite.holdout.list()
    rows = [(f"#{each.number}", each.category, each.kind, each.status) for each in found]
    return CommandResult(
        list(map(asdict, found)), [table(("Case", "Category", "Kind", "Status"), rows)]
    )


def open_(
    cli: Invocation,
    case: Annotated[str, Argument(help="The case's id, or its number as '#12'.")],
    reviewer: Reviewer,
    reason: Annotated[str, Option(help="Why you need to see it.")],
) -> CommandResult:
    """Show a held-out case. The access is logged."""
    which = int(case[1:]) if case.startswith("#") and case[1:].isdecimal() else case
    document = cli.suite.using(reviewer=reviewer).holdout.open(which, reason).to_json()
    return CommandResult(document, [as_text(document, indent=2)])


def looks(cli: Invocation) -> CommandResult:
    """List who has seen held-out cases, newest first."""
    found = cli.suite.holdout.access_log()
    rows = [(f"{look.at:%Y-%m-%d %H:%M}", look.by, look.subject, look.reason) for look in found]
    return CommandResult(list(map(asdict, found)), [table(("UTC", "Who", "What", "Why"), rows)])


GROUP = Group("Use the held-out split on purpose.", [check, list_, open_, looks])
