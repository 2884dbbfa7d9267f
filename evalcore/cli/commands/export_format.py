"""`evalcore export --format`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from evalcore.cli.invocation import CommandResult, Invocation
from evalcore.core.disk import write_atomically
from evalcore.core.text import count
from evalcore.formats.other_tools.foreign_file import Gap, OtherTool
from evalcore.workspace.cases.display import gap_warning
from evalcore.workspace.privacy.api import PersonalDataGate, export_line
from evalcore.workspace.sync.api import is_current


def export_as(
    cli: Invocation,
    folder: Path,
    tool: OtherTool,
    version: str | None,
    gate: PersonalDataGate,
    *,
    check: bool,
) -> CommandResult:
    """Write the dev split for another tool or, with `check`, say whether its file is current."""
    file = cli.suite.files.export_for(tool, version, gate)
    path = folder / file.name
    if check and is_current(file, folder):
        return CommandResult({"up_to_date": True, "stale": []}, [f"{path} is up to date."])
    if check:
        advice = f"Run `evalcore export {folder} --format {tool}`, and commit."
        document = {"up_to_date": False, "stale": [file.name]}
        return CommandResult(document, [f"Out of date: {file.name}. {advice}"], 1)
    write_atomically(path, file.content)
    warnings = [gap_warning(gap, ids) for gap, ids in file.gaps.items()]
    return CommandResult(
        {"format": tool, "cases": file.cases, "files": [str(path)]}
        | hand_on_warnings(cli, file.gaps, warnings, gate),
        [f"{path} has {count(file.cases, 'dev case')}. No held-out case is in it."],
    )


def hand_on_warnings(
    cli: Invocation, gaps: Mapping[Gap, list[str]], warnings: list[str], gate: PersonalDataGate
) -> dict[str, Any]:
    """Warn of what another tool lacks, and of personal data in the dev split. Return it as JSON."""
    document: dict[str, Any] = {"left_out": [], "differences": []}
    for warning in warnings:
        cli.progress.say(f"Warning: {warning}", "yellow")
    for gap, ids in gaps.items():
        entry = {"name": gap.name, "reason": gap.reason, "ids": ids}
        document["left_out" if gap.is_left_out else "differences"].append(entry)
    if gate.report.has_findings or gate.report.unscanned:
        cli.progress.say(f"Warning: {export_line(gate.report, allowed=gate.allow)}", "yellow")
    return document | {"personal_data": gate.report.to_json()}
