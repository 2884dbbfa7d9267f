"""A case's suggested checks: judging its logged answer, and accepting or dropping each by key."""

from collections.abc import Callable, Sequence
from functools import partial

import streamlit as st

from evalcore.cases import Case
from evalcore.engine.reports.wording import model_label
from evalcore.golden.queries import StoredCase
from evalcore.golden.review import curation
from evalcore.golden.suggestions.requesting import suggestions_for
from evalcore.golden.suggestions.suggester import from_output
from evalcore.golden.suggestions.suggestion import (
    Suggestion,
    Verdict,
    accept,
    applicable,
    is_undecided,
    needs_verdict,
    verdict_of,
)
from evalcore.golden.suggestions.wording import suggestion_line
from evalcore.runs.latest import LatestResult
from evalcore.store.tables import State
from evalcore.ui import show
from evalcore.ui.keyboard import ItemView
from evalcore.ui.shell import PageContext, done

Change = Callable[[Case], Case]
VERDICT_KEYS: dict[Verdict, tuple[str, str]] = {"good": ("Good", "G"), "bad": ("Bad", "B")}
MOST_KEYS = 9


def suggestion_keys(
    case: Case,
    suggestions: Sequence[Suggestion],
    view: ItemView,
    change: Callable[[Change], None],
    *,
    numbered: bool,
) -> None:
    """Draw the suggestions for a reviewer's draft. `change` applies an edit to that draft."""

    def button(label: str, key: str, edit: Change) -> None:
        act = view.callback(partial(change, edit))
        st.button(label, key=f"suggested-{key}-{view.key}", shortcut=key, on_click=act)

    verdict, asks = verdict_of(case), needs_verdict(suggestions)
    offered = applicable(suggestions, verdict)
    is_open = is_undecided(case, suggestions)
    is_known_bad = any(each.against for each in suggestions)
    title = "Suggested checks against this bad answer" if is_known_bad else "Suggested checks"
    with st.container(border=True, gap="xsmall"):
        with st.container(horizontal=True, vertical_alignment="center"):
            show.heading(_title(verdict) if asks else title)
            for own, (label, key) in VERDICT_KEYS.items() if asks else ():
                if own != verdict:
                    button(label, key, partial(accept, suggestions=suggestions, verdict=own))
            if is_open and not asks:
                known: Verdict = "bad" if is_known_bad else "good"
                accept_all = partial(accept, suggestions=suggestions, verdict=known)
                button("Accept them", VERDICT_KEYS[known][1], accept_all)
        if is_open and asks:
            intro = "If so, these checks are suggested. Approving now drops them."
            show.notice(intro, details=list(map(_line, offered)))
            return
        for number, each in enumerate(offered, 1):
            is_in = each.is_in(case)
            with st.container(horizontal=True, vertical_alignment="center", wrap=False):
                if numbered and number <= MOST_KEYS:
                    edit = each.remove_from if is_in else each.add_to
                    button("Drop" if is_in else "Accept", str(number), edit)
                show.labelled(_line(each), "accepted" if is_in else "suggested")


def offer_fix(app: PageContext, entry: StoredCase, results: Sequence[LatestResult]) -> None:
    """Offer the checks that a stored case lacks, to be accepted in one step."""
    suggestions = entry.offered or suggestions_for(app.suite, entry, entry.case)
    answer = "the logged answer" if needs_verdict(suggestions) else None
    passed = next((each for each in results if each.is_current and each.status == "pass"), None)
    if passed and not suggestions and (suggestions := from_output(entry.case, passed.output)):
        show.cards([(f"The answer of {passed.target}", passed.output, [])])
        answer = "this answer"
    if not (offered := applicable(suggestions, verdict_of(entry.case))):
        return
    intro = f"If {answer} is good, these" if answer else "These"
    show.notice(f"{intro} checks are suggested.", details=list(map(_line, offered)))
    label = "It is good: add them" if answer else "Add them"
    if entry.state == State.APPROVED:
        label += " and approve"
    if app.can("reviewer") and st.button(label, key=f"fix-{entry.case.id}"):
        fixed, why = accept(entry.case, suggestions, "good"), "Accepted its suggested checks."
        curation.edit_case(app.suite, fixed, entry.revision, app.person, why)
        done(f"{entry.case.id} has its suggested checks.")


def _title(verdict: Verdict | None) -> str:
    return f"The logged answer is {verdict}" if verdict else "Was the logged answer good?"


def _line(suggestion: Suggestion) -> str:
    author = f" (written by {model_label(suggestion.by)})" if suggestion.by else ""
    return suggestion_line(suggestion) + author
