"""A case's checks in words, and what they make of an answer."""

from contextlib import suppress

from evalcore.cases import Case
from evalcore.errors import InputError
from evalcore.golden.review.lint import lint_case
from evalcore.golden.suggestions.wording import scorer_line
from evalcore.golden.wording import call_line, label_of
from evalcore.messages import Response, ToolCall
from evalcore.scoring.grader import preview
from evalcore.text import shorten
from evalcore.ui import show

PHRASES = {name: label_of(name) for name in ("expected_contains", "must_not_contain")}


def expectations(case: Case, default_rubric: str = "") -> None:
    others = map(scorer_line, case.scorers)
    calls = "\n".join(map(call_line, map(ToolCall.parse, case.expected_tools)))
    show.facts(
        {"Reference": case.expected_output, "Label": case.expected_label}
        | {label_of("expected_tools"): calls}
        | {label_of("forbidden_tools"): "\n".join(case.forbidden_tools)}
        | {label_of("expected_passages"): "\n".join(map(shorten, case.expected_passages))}
        | {label: "\n".join(getattr(case, name)) for name, label in PHRASES.items()}
        | {"Rubric": case.judged_rubric, "Also": "\n".join(others), "Source": case.source}
        | {"Shared": "\n".join(each.name for each in case.shared_criteria)}
        | {"Review by": case.review_by and str(case.review_by)}
        | {"Went wrong": case.metadata.get("went_wrong"), "Ticket": case.metadata.get("ticket")}
    )
    if not case.has_checks:
        fallback = f" Approving gives it the rubric “{default_rubric}”" if default_rubric else ""
        show.quiet(f"It has no check of its own yet.{fallback}")


def try_checks(case: Case, response: Response, label: str) -> None:
    """Warn of weak checks, and show what the instant ones make of an answer."""
    for flaw in lint_case(case):
        show.notice(flaw, "warn")
    with suppress(InputError):  # `lint_case` has named it.
        if (response.output is not None or response.tool_calls) and (
            marks := preview(case, response)
        ):
            show.heading(label)
            show.scores(marks)
            if case.kind == "regression" and all(m.status == "pass" for m in marks.values()):
                show.notice("If this is the answer that went wrong, no check catches it.", "warn")
