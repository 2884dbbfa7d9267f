"""`evalcore export`."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from evalcore.cli.invocation import CommandResult, Invocation
from evalcore.core.disk import write_atomically
from evalcore.core.errors import InputError
from evalcore.core.text import count, listing
from evalcore.formats.other_tools.foreign_file import Gap, OtherTool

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
    if done.overwrite_warning:
        cli.progress.say(f"Warning: {done.overwrite_warning}", "yellow")
    manifest, counts = done.export.manifest, done.export.manifest.counts
    shown = [
        f"Version {manifest.version} is in {folder}: {count(counts.dev, 'case')} in "
        f"golden.json and {counts.holdout:,} in holdout.json.",
        export_line(done.personal_data, allowed=allow_personal_data),
        *(
            f"{path} now has the new ids of renamed cases. Commit it too."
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
    """Print what another tool lacks and any personal data that it got, and return both as JSON."""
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
    """Say whether an export would change the folder's files."""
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
