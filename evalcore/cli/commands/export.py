"""`evalcore export`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from evalcore.cli.invocation import CommandResult, Invocation
from evalcore.core.errors import InputError
from evalcore.core.text import count, listing
from evalcore.formats.other_tools.foreign_file import OtherTool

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
    from evalcore.cli.commands.export_format import export_as
    from evalcore.formats.baseline import follow_renames
    from evalcore.workspace.privacy.api import PersonalDataGate, export_line

    if check and version:
        raise InputError("--check compares with the set as it is now, so it takes no --version.")
    # With --check no text leaves, so there is nothing to refuse.
    suite, allow = cli.suite, allow_personal_data or check
    gate = PersonalDataGate(cli.settings.redaction.patterns, cli.progress, allow)
    if moved := suite.cases.link_histories():
        why = "Moved to dev, because a question in a history ties them to a dev case"
        cli.progress.say(f"{why}: {count(moved, 'held-out case')}.", "yellow")
    if tool:
        return export_as(cli, folder, tool, version, gate, check=check)
    if check:
        stale = suite.files.stale_files(folder)
        verdict = f"Out of date: {listing(stale)}. Run `evalcore export {folder}`, and commit."
        verdict += " If the files were edited, run `evalcore cases import` on them first."
        document = {"up_to_date": not stale, "stale": stale}
        return CommandResult(
            document, [verdict if stale else f"{folder} is up to date."], int(bool(stale))
        )
    done = suite.versions.export(version, gate) if version else suite.files.export(gate)
    if warning := suite.files.keep_unknown_work(folder):
        cli.progress.say(f"Warning: {warning}", "yellow")
    done.save(folder)
    manifest, counts = done.manifest, done.manifest.counts
    shown = [
        f"Version {manifest.version} is in {folder}: {count(counts.dev, 'case')} in "
        f"golden.json and {counts.holdout:,} in holdout.json.",
        export_line(gate.report, allowed=gate.allow),
    ]
    for path in filter(None, [cli.settings.baseline_path, folder / "baseline.json"]):
        if follow_renames(path, done.cases):
            shown.append(f"{path} now has the new ids of renamed cases. Commit it too.")
    if untested := [] if version else suite.cases.categories_without_dev_cases():
        shown.append(f"No dev case tests these categories: {listing(untested, len(untested))}.")
    summary = manifest.model_dump(include={"version", "content_hash", "counts"})
    summary |= {"personal_data": gate.report.to_json(), "categories_without_dev_cases": untested}
    return CommandResult(summary | {"files": [str(folder / name) for name in done.files]}, shown)
