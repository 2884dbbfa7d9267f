"""Cases as a file of DeepEval's goldens.

All are single-turn. A conversational golden is for a simulator, holds no reference or expected
tools, and can't share a data set with the others.
"""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from evalcore.core.cases import Case
from evalcore.core.disk import json_bytes
from evalcore.core.messages import ToolCall, passages_in
from evalcore.core.text import as_text
from evalcore.formats.other_tools.deepeval import CARRIED_FIELDS, CARRIED_UNDER
from evalcore.formats.other_tools.foreign_file import (
    Check,
    CheckedCases,
    ForeignFile,
    Gap,
    ids_by_gap,
)

FILE = "deepeval-goldens.json"
ATTACHMENT = re.compile(r"\[DEEPEVAL:(?:IMAGE|PDF):")
"""DeepEval opens the file or address that follows this, and has no escape for it."""
HAS_ATTACHMENT = Gap("the whole case", "DeepEval would open a file that its text names.")
COMPARE_WITH_REFERENCE = ("exact", "structured", "embedding", "bertscore", "consistent")


def write_goldens(cases: CheckedCases) -> ForeignFile:
    """Write one golden for each case."""
    goldens, gaps = [], []
    for case, checks in cases:
        golden = _golden(case, checks)
        if ATTACHMENT.search(as_text(golden)):
            gaps.append((case.id, [HAS_ATTACHMENT]))
        else:
            goldens.append(golden)
            gaps.append((case.id, [*_field_gaps(case), *(_gap(check, case) for check in checks)]))
    return ForeignFile(FILE, json_bytes(goldens), len(goldens), ids_by_gap(gaps))


def _golden(case: Case, checks: Sequence[Check]) -> dict[str, Any]:
    """Convert a case and its checks to one DeepEval golden."""
    fields = case.to_json()
    reference = case.expected_label if case.is_label_whole_answer else case.expected_output
    rubrics = [rubric for check in checks if check.type == "judge" for rubric in check.rubrics]
    calls = [
        {"name": call.name, "input_parameters": call.arguments}
        for call in map(ToolCall.parse, case.expected_tools)
    ]
    carried = {name: fields[name] for name in CARRIED_FIELDS if name in fields}
    shared = [phrase for each in case.shared_criteria for phrase in each.must_not_contain]
    if shared:
        carried["must_not_contain"] = [*case.must_not_contain, *shared]
    return {
        "name": case.id,
        "input": as_text(case.input),
        "expected_output": None if reference is None else as_text(reference),
        "context": [each.text for each in passages_in(case.context) if each.text] or None,
        "expected_tools": calls or None,
        "expectations": {"must": rubrics} if rubrics else None,
        "additional_metadata": {CARRIED_UNDER: carried},
    }


def _gap(check: Check, case: Case) -> Gap:
    """Describe how a check changes in DeepEval. All do, since a golden holds no metric."""
    is_label = check.type == "label" and case.is_label_whole_answer
    if check.type == "judge" and check.rubrics:
        reason = "Its rubric is under expectations, and DeepEval's own judge decides."
    elif check.type in COMPARE_WITH_REFERENCE or is_label:
        reason = "The golden has its expected_output, but you must choose the metric."
    elif check.type == "tools" and case.expected_tools:
        reason = "The golden has its expected_tools, but you must choose and set the metric."
    else:
        return Gap(check.type, "A DeepEval golden has no equivalent.")
    return Gap(check.type, reason, is_left_out=False)


def _field_gaps(case: Case) -> Iterator[Gap]:
    """Yield a gap for each field of a case that DeepEval stores differently."""
    if not isinstance(case.input, str):
        yield Gap("input", "DeepEval takes only text, so it is JSON text.", is_left_out=False)
    texts = [each.text for each in passages_in(case.context)]
    if case.context and case.context not in (texts, *texts):
        yield Gap("context", "Only the passages' texts are kept.", is_left_out=False)
    for name in ("history", "tool_results"):
        if getattr(case, name):
            reason = f"It is in additional_metadata.{CARRIED_UNDER}, for your code to send."
            yield Gap(name, reason, is_left_out=False)
