"""`evalcore export`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from evalcore.cli.invocation import CommandResult, Invocation
from evalcore.errors import InputError
from evalcore.files.interop.foreign_file import OtherTool
from evalcore.settings import current_user
from evalcore.text import count, listing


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
) -> CommandResult:
    """Write the approved cases as golden.json, holdout.json and manifest.json."""
    from evalcore.cli.commands.export_format import export_as
    from evalcore.golden.exchange import export as exporting
    from evalcore.golden.exchange.overwrite_guard import keep_unknown_work
    from evalcore.golden.exchange.versions import export_version
    from evalcore.golden.personal_data.report import export_report
    from evalcore.golden.personal_data.wording import export_line

    if check and version:
        raise InputError("--check compares with the set as it is now, so it takes no --version.")
    if tool:
        return export_as(cli, folder, tool, version, check=check)
    if check:
        stale = exporting.stale_files(cli.suite, folder)
        verdict = f"Out of date: {listing(stale)}. Run `evalcore export {folder}`, and commit."
        verdict += " If the files were edited, run `evalcore cases import` on them first."
        document = {"up_to_date": not stale, "stale": stale}
        return CommandResult(
            document, [verdict if stale else f"{folder} is up to date."], int(bool(stale))
        )
    by = current_user()
    done = export_version(cli.suite, version, by) if version else exporting.export(cli.suite, by)
    if warning := keep_unknown_work(cli.suite, folder):
        cli.progress.say(f"Warning: {warning}", "yellow")
    done.save(folder)
    manifest, counts = done.manifest, done.manifest.counts
    summary = manifest.model_dump(include={"version", "content_hash", "counts"})
    findings = export_report(cli.suite, cli.settings.redaction.patterns, manifest.version)
    summary["personal_data"] = findings.to_json()
    return CommandResult(
        summary | {"files": [str(folder / name) for name in done.files]},
        [
            f"Version {manifest.version} is in {folder}: {count(counts.dev, 'case')} in "
            f"golden.json and {counts.holdout:,} in holdout.json.",
            export_line(findings),
        ],
    )
