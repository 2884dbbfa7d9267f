"""Displays a case's checks, its suggested checks, and the wrong answers that it would pass."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial

import streamlit as st

from evalcore.core.cases import Case, JudgedAnswer
from evalcore.core.errors import InputError
from evalcore.core.messages import Response, ToolCall
from evalcore.core.text import count, shorten
from evalcore.evals.reports.summaries import model_label
from evalcore.evals.scorers.grader import preview
from evalcore.evals.strength import report
from evalcore.evals.strength.measurement import cached_verdicts
from evalcore.ui import jobs, show
from evalcore.ui.keyboard import ItemView
from evalcore.ui.shell import PageContext, callback, notify_and_rerun
from evalcore.workspace.cases.api import (
    State,
    StoredCase,
    Suggestion,
    Verdict,
    accept,
    applicable,
    from_output,
    is_undecided,
    needs_verdict,
    verdict_of,
)
from evalcore.workspace.cases.display import call_line, label_of
from evalcore.workspace.proposals.display import scorer_line, suggestion_line
from evalcore.workspace.review.api import lint_case
from evalcore.workspace.runs.api import LatestResult

PHRASES = {name: label_of(name) for name in ("expected_contains", "must_not_contain")}


def expectations(case: Case, default_rubric: str = "") -> None:
    """List everything that a case expects of an answer."""
    others = map(scorer_line, case.scorers)
    calls = "\n".join(map(call_line, map(ToolCall.parse, case.expected_tools)))
    show.facts(
        {"Reference": case.expected_output, "Label": case.expected_label}
        | {label_of("expected_tools"): calls}
        | {label_of("forbidden_tools"): "\n".join(case.forbidden_tools)}
        | {label_of("expected_passages"): "\n".join(map(shorten, case.expected_passages))}
        | {label_of("expected_facts"): "\n".join(each.line for each in case.expected_facts)}
        | {label: "\n".join(getattr(case, name)) for name, label in PHRASES.items()}
        | {"Rubric": case.judged_rubric, "Also": "\n".join(others), "Source": case.source}
        | {"Judged answers": "\n".join(_judged_line(case, each) for each in case.judged_answers)}
        | {"Shared": "\n".join(each.name for each in case.shared_criteria)}
        | {"Review by": case.review_by and str(case.review_by)}
        | {"Went wrong": case.metadata.get("went_wrong"), "Ticket": case.metadata.get("ticket")}
    )
    if not case.has_checks:
        fallback = f" Approving gives it the rubric “{default_rubric}”" if default_rubric else ""
        show.quiet(f"It has no check of its own yet.{fallback}")


def changing_tools_form(app: PageContext, case: Case | None = None) -> None:
    """Ask which tools change state. In review, that is only until a case's tools are all known."""
    stated = app.suite.profile().changing_tools
    if case and all(call.name in stated for call in case.logged_calls):
        return
    if not (tools := app.suite.cases.tools()):
        return
    with st.container(border=True, horizontal=True, vertical_alignment="bottom"):
        guessed = [name for name, changes in tools.items() if changes]
        help_ = "Suggested checks require these calls, and leave the agent free to make any other."
        label = "Which tools change something? Asked once for the suite"
        chosen = st.multiselect(label, list(tools), guessed, key="changing-tools", help=help_)
        save = callback(partial(app.suite.cases.set_changing_tools, chosen))
        st.button("Save the tools", on_click=save)


def _judged_line(case: Case, judged: JudgedAnswer) -> str:
    verdict = "Fine" if judged.verdict == "pass" else "Wrong"
    scope = f" by {judged.criterion}" if judged.criterion else ""
    lapsed = "" if judged in case.valid_judged_answers else ", before an edit"
    return f"{verdict}{scope}{lapsed}: {shorten(judged.output)}"


def preview_checks(case: Case, response: Response, label: str) -> None:
    """Warn about weak checks, and score an answer with the checks that need no model."""
    show.warnings(lint_case(case))
    with suppress(InputError):  # `lint_case` has reported the invalid check.
        has_answer = response.output is not None or response.tool_calls
        if has_answer and (scores := preview(case, response)):
            show.heading(label)
            show.scores(scores)
            if case.kind == "regression" and all(s.status == "pass" for s in scores.values()):
                show.notice("If this is the answer that went wrong, no check catches it.", "warn")


CaseEdit = Callable[[Case], Case]
VERDICT_KEYS: dict[Verdict, tuple[str, str]] = {"good": ("Good", "G"), "bad": ("Bad", "B")}
MAX_DIGIT_SHORTCUT = 9


def suggestion_panel(
    case: Case,
    suggestions: Sequence[Suggestion],
    view: ItemView,
    apply_edit: Callable[[CaseEdit], None],
    *,
    numbered: bool,
    on_approval: bool,
) -> None:
    """Draw a draft's suggested checks. `on_approval` says that approving would accept them."""

    def button(label: str, key: str, edit: CaseEdit) -> None:
        act = view.callback(partial(apply_edit, edit))
        st.button(label, key=f"suggested-{key}-{view.key}", shortcut=key, on_click=act)

    verdict, ask_verdict = verdict_of(case), needs_verdict(suggestions)
    offered = applicable(suggestions, verdict)
    is_open = is_undecided(case, suggestions)
    is_known_bad = any(each.against for each in suggestions)
    title = "Suggested checks against this bad answer" if is_known_bad else "Suggested checks"
    with st.container(border=True, gap="xsmall"):
        with st.container(horizontal=True, vertical_alignment="center"):
            show.heading(_verdict_title(verdict) if ask_verdict else title)
            for option, (label, key) in VERDICT_KEYS.items() if ask_verdict else ():
                if option != verdict:
                    button(label, key, partial(accept, suggestions=suggestions, verdict=option))
            if is_open and not ask_verdict:
                known: Verdict = "bad" if is_known_bad else "good"
                accept_all = partial(accept, suggestions=suggestions, verdict=known)
                button("Accept them", VERDICT_KEYS[known][1], accept_all)
        if is_open and ask_verdict:
            intro = "If so, approving gives the case these checks."
            if not on_approval:
                intro = "If so, these checks are suggested. Approving now drops them."
            show.notice(intro, details=list(map(_suggestion_text, offered)))
            return
        for number, each in enumerate(offered, 1):
            is_accepted = each.is_in(case)
            with st.container(horizontal=True, vertical_alignment="center", wrap=False):
                if numbered and number <= MAX_DIGIT_SHORTCUT:
                    edit = each.remove_from if is_accepted else each.add_to
                    button("Drop" if is_accepted else "Accept", str(number), edit)
                show.badged_line(_suggestion_text(each), "accepted" if is_accepted else "suggested")


def offer_suggested_checks(
    app: PageContext, entry: StoredCase, results: Sequence[LatestResult]
) -> None:
    """Offer to add a stored case's suggested checks in one click."""
    suggestions = entry.offered or app.suite.cases.suggestions_for(entry, entry.case)
    answer = "the logged answer" if needs_verdict(suggestions) else None
    passed = next((each for each in results if each.is_current and each.status == "pass"), None)
    if passed and not suggestions and (suggestions := from_output(entry.case, passed.output)):
        show.cards([(f"The answer of {passed.target}", passed.output, [])])
        answer = "this answer"
    if not (offered := applicable(suggestions, verdict_of(entry.case))):
        return
    intro = f"If {answer} is good, these" if answer else "These"
    show.notice(f"{intro} checks are suggested.", details=list(map(_suggestion_text, offered)))
    label = "It is good: add them" if answer else "Add them"
    if entry.state == State.APPROVED:
        label += " and approve"
    if app.can("reviewer") and st.button(label, key=f"fix-{entry.case.id}"):
        fixed, why = accept(entry.case, suggestions, "good"), "Accepted its suggested checks."
        app.suite.cases.save(fixed, entry.revision, why)
        notify_and_rerun(f"{entry.case.id} has its suggested checks.")


def _verdict_title(verdict: Verdict | None) -> str:
    return f"The logged answer is {verdict}" if verdict else "Was the logged answer good?"


def _suggestion_text(suggestion: Suggestion) -> str:
    author = f" (written by {model_label(suggestion.by)})" if suggestion.by else ""
    return suggestion_line(suggestion) + author


def case_strength(
    app: PageContext, entry: StoredCase, case: Case, logged: Response, suffix: str = ""
) -> None:
    """Show which wrong answers a case would pass, using only cached model verdicts."""
    with suppress(InputError):  # The form has reported the invalid check.
        probe = app.suite.cases.probe_maker().of(entry, case, logged)
        verdicts = cached_verdicts([probe], app.suite.folder)
        assessment = probe.assess(verdicts)
        not_tried = assessment.not_tried
        waiting = f"Not tried: {report.faults_line(not_tried)}." if not_tried else ""
        tried = count(assessment.planted - len(not_tried), "wrong answer")
        title = f"Catches {len(assessment.caught)} of {tried}{suffix}"
        if len(not_tried) == assessment.planted:
            title = "No wrong answer is tried yet"
        with show.single_element():
            show.heading(title, below=waiting)
            if assessment.missed:
                show.cards(
                    (
                        report.FAULT_NAMES[fault],
                        report.fault_example(fault, assessment.good, wrong),
                        ["passes"],
                    )
                    for fault, wrong in assessment.missed.items()
                )
            show.warnings(report.case_warnings(assessment))
        if not_tried and app.can("reviewer") and probe.for_local_models(verdicts):
            help_ = "Small local models try them in the background. You can go on meanwhile."
            if not jobs.watch(app, "strength", key_prefix=f"case-{case.id}"):
                st.button(
                    "Try them", "try-faults", help_, callback(lambda: start_strength_job(app))
                )


def start_strength_job(app: PageContext) -> bool:
    """Start the job unless one is running or has an undismissed failure. Return whether it did."""
    if app.jobs.list(["strength"]):
        return False
    app.jobs.start(partial(app.suite.cases.measure_strength))
    return True
