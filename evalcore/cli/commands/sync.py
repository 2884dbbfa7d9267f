"""`evalcore export`, `evalcore push`, `evalcore refresh` and `evalcore versions`."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from evalcore.cli.invocation import CommandResult, Group, Invocation, Source
from evalcore.core.console import table
from evalcore.core.disk import write_atomically
from evalcore.core.errors import EvalcoreError, InputError
from evalcore.core.text import count, listing
from evalcore.formats.other_tools.conversion import Gap, OtherTool

if TYPE_CHECKING:
    from evalcore.workspace.privacy.api import Report

AllowPersonalData = Annotated[
    bool,
    Option(
        "--allow-personal-data",
        help="Skip the scan, and ignore unreviewed findings. For public data.",
    ),
]


def export(
    cli: Invocation,
    folder: Annotated[Path, Argument(metavar="DIR", help="Where to write the files.")],
    version: Annotated[str | None, Option(help="An earlier version's name or number.")] = None,
    check: Annotated[
        bool, Option("--check", help="Write nothing, and exit 1 if the files are out of date.")
    ] = False,
    tool: Annotated[
        OtherTool | None, Option("--format", help="Write only the dev split, for this tool.")
    ] = None,
    allow_personal_data: AllowPersonalData = False,
) -> CommandResult:
    """Write the approved cases as golden.json, holdout.json and manifest.json."""
    from evalcore.workspace.privacy.api import export_line

    if check and version:
        raise InputError("--check compares with the set as it is now, so it takes no --version.")
    if tool or check:
        _announce_moves(cli, cli.suite.cases.link_histories())
    if check:
        return _check(cli, folder, tool)
    if tool:
        file, findings = cli.suite.files.export_for(tool, version, allow_personal_data)
        write_atomically(path := folder / file.name, file.content)
        return CommandResult(
            {"format": tool, "cases": file.cases, "files": [str(path)]}
            | export_warnings(cli, file.gaps, findings),
            [f"{path} has {count(file.cases, 'dev case')}. No held-out case is in it."],
        )
    done = cli.suite.export(folder, version=version, allow_personal_data=allow_personal_data)
    _announce_moves(cli, done.moved_to_dev)
    manifest, counts = done.export.manifest, done.export.manifest.counts
    shown = [
        f"Version {manifest.version} is in {folder}: {count(counts.dev, 'case')} in "
        f"golden.json and {counts.holdout:,} in holdout.json.",
        export_line(done.personal_data, allowed=allow_personal_data),
        *(
            f"{path} now has renamed cases' new ids, and no edited case's answer. Commit it too."
            for path in done.updated_baselines
        ),
    ]
    if untested := done.categories_without_dev_cases:
        shown.append(f"No dev case tests these categories: {listing(untested, len(untested))}.")
    document = manifest.model_dump(include={"version", "content_hash", "counts"}) | {
        "personal_data": done.personal_data.to_json(),
        "categories_without_dev_cases": untested,
        "files": [str(folder / name) for name in done.export.files],
    }
    return CommandResult(document, shown)


def export_warnings(
    cli: Invocation,
    gaps: Mapping[Gap, list[str]],
    findings: "Report",
    warnings: Sequence[str] | None = None,
) -> dict[str, Any]:
    """Print another tool's unsupported features and any personal data, and return both as JSON."""
    from evalcore.workspace.cases.display import gap_warning
    from evalcore.workspace.privacy.api import export_line

    lines = [gap_warning(*gap) for gap in gaps.items()] if warnings is None else [*warnings]
    if findings.has_findings or findings.unscanned:
        blocking = findings.without_exempt
        lines.append(
            export_line(findings, allowed=blocking.has_findings or bool(blocking.unscanned))
        )
    for line in lines:
        cli.progress.say(f"Warning: {line}", "yellow")
    document: dict[str, Any] = {"left_out": [], "differences": []}
    for gap, ids in gaps.items():
        entry = {"name": gap.name, "reason": gap.reason, "ids": ids}
        document["left_out" if gap.is_left_out else "differences"].append(entry)
    return document | {"personal_data": findings.to_json()}


def _check(cli: Invocation, folder: Path, tool: OtherTool | None) -> CommandResult:
    """Report whether an export would change the folder's files."""
    from evalcore.workspace.sync.api import is_current

    if tool:
        # Nothing is written, so personal data is no obstacle.
        file, _ = cli.suite.files.export_for(tool, allow_personal_data=True)
        stale, place = [] if is_current(file, folder) else [file.name], folder / file.name
        advice = f"Run `evalcore export {folder} --format {tool}`, and commit."
    else:
        stale, place = cli.suite.files.stale_files(folder), folder
        advice = f"Run `evalcore export {folder}`, and commit."
        advice += " If the files were edited, run `evalcore cases import` on them first."
    verdict = f"Out of date: {listing(stale)}. {advice}" if stale else f"{place} is up to date."
    return CommandResult({"up_to_date": not stale, "stale": stale}, [verdict], int(bool(stale)))


def _announce_moves(cli: Invocation, moved: int) -> None:
    if moved:
        why = "Moved to dev, because a question in a history ties them to a dev case"
        cli.progress.say(f"{why}: {count(moved, 'held-out case')}.", "yellow")


def refresh(
    cli: Invocation,
    size: Annotated[int, Option(min=0, help="The most cases to propose.")] = 20,
    markdown: Annotated[
        Path | None, Option(metavar="FILE", help="Also write the digest here, as Markdown.")
    ] = None,
) -> CommandResult:
    """Pull every source, score the new logs, and propose cases for failures, topics and gaps.

    It suits a scheduled job, and exits 1 while production's pass rate has dropped.
    """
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
    document["drops"] = [asdict(drop) | {"until": str(drop.until)} for drop in done.drops]
    code = max((error.exit_code for error in done.errors.values()), default=int(bool(done.drops)))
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


def freeze(
    cli: Invocation,
    name: Annotated[str, Argument(help="Such as 2026-Q4.")],
    note: Annotated[str, Option(help="What this version is for.")] = "",
) -> CommandResult:
    """Name the current version of the set, so that it can be exported again later."""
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


VERSIONS_GROUP = Group("Freeze and compare versions of the set.", [freeze, list_, compare])
