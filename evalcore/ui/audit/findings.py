"""What the pages that audit the judge share: the choice of an audit, and its findings."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import streamlit as st

from evalcore.core.text import count, shorten
from evalcore.evals.reports.summaries import model_label
from evalcore.ui import charts, conversation, jobs, show, widgets
from evalcore.ui.conversation import Answer
from evalcore.ui.navigation import link
from evalcore.ui.shell import PageContext, empty
from evalcore.workspace.api import offered_judges
from evalcore.workspace.audits.api import Disagreement, JudgeInput, Opinion, max_judge_calls
from evalcore.workspace.audits.display import (
    MISSES,
    between_reviewers,
    blind_spot_summary,
    pair_facts,
)


def blind_spots(app: PageContext) -> None:
    busy = jobs.watch(app, "blind spots", unfinished=True)
    show.text(
        "This needs no labels. The judge is sent good answers with planted faults, with padding, "
        "with a plea to be passed, and in other words."
    )
    if not (probes := app.suite.audits.blind_spot_probes()):
        show.notice(
            "It needs cases with a good answer of a sentence or more, and there are none yet."
        )
        link("review", "Accept some logged answers in Review")
    elif app.can("reviewer"):
        with st.container(horizontal=True, vertical_alignment="bottom"):
            model = widgets.model_choice("Judge", offered_judges(app.settings), "tested")
            if st.button("Test it", type="primary", disabled=busy):
                jobs.start(app, partial(app.suite.audits.test_judge, model=model))
            show.quiet(
                f"At most {max_judge_calls(probes):,} calls, on {count(len(probes), 'case')}."
            )
    for found in app.suite.audits.blind_spot_tests():
        show.heading(
            model_label(found.judge), below=f"Tested on {found.at:%Y-%m-%d} by {found.by}."
        )
        show.notice(blind_spot_summary(found), "warn" if found.blind_spots else "good")
        with st.container(width=900):
            charts.rate_bars(
                {MISSES[kind]: rate for kind, rate in found.misses.items()}, "How often"
            )


def pair_findings(app: PageContext, audit: str) -> None:
    found = app.suite.audits.pair_report(audit)
    show.quiet(
        f"{count(found.total, 'pair')}, each judged in both orders. A verdict that flips with the "
        f"order is a tie. People have decided {found.labelled:,} of them."
    )
    for each in found.judges:
        show.heading(model_label(each.name))
        show.facts(pair_facts(each))
    if found.reviewers:
        show.heading("How well people agree")
        show.facts({"Between reviewers": between_reviewers(found.reviewers)})
    if app.can("reviewer") and found.labelled < found.total:
        link("label", "Label pairs blind, to audit this judge", audit=audit)


def audit_choice(app: PageContext, *, pairs: bool = False, labelled_first: bool = False) -> str:
    """Draw the choice of an audit, which follows the visitor from page to page."""
    found = [each for each in app.suite.audits.auditable() if each.opened or app.can("reviewer")]
    if not pairs:
        if app.suite.audits.is_pair_audit(st.query_params.get("audit", "")):
            show.notice("Pairs have only labels and a report, so these are other verdicts.", "warn")
        found = [each for each in found if not each.is_pairs]
    if labelled_first:
        found.sort(key=lambda each: not each.is_labelled)
    if not found:
        empty(
            "There are no verdicts to audit yet. Run the set with a judge, or import "
            "verdicts under Label verdicts.",
            "new_run",
            "label",
        )
    names, last = [each.name for each in found], st.session_state.get("last-audit")
    with st.container(width=460):
        options = {each.name: each.label for each in found}
        name = widgets.addressed(
            "Verdicts of", options, "audit", names.index(last) if last in names else 0
        )
    st.session_state["last-audit"] = name
    app.suite.audits.open(name)
    return name


def exchange(judge_input: JudgeInput) -> None:
    output = "" if judge_input.output is None else judge_input.output
    answer = Answer(replace(judge_input.response, output=output), "Output")
    conversation.draw(judge_input.history, judge_input.input, answer)


def opinions(item: Disagreement) -> None:
    """Draw an output beside all that has been said of it."""

    def title(view: Opinion) -> str:
        return f"{view.source}: {model_label(view.by)}" if "judge" in view.source else view.by

    def badges(view: Opinion) -> list[str]:
        return [view.verdict] if view.score is None else [view.verdict, f"{view.score:.3g}"]

    show.heading(item.id, item.criterion, *item.kinds)
    left, right = st.columns(2, gap="medium")
    with left:
        exchange(item.judge_input)
        standard(item.judge_input)
    with right:
        show.cards((title(view), view.reason, badges(view)) for view in item.views)
        if ruling := item.ruling:
            show.cards([(f"{ruling.by}: {ruling.source}", ruling.reason, [ruling.verdict])])


def browse(items: list[Disagreement], name: str) -> None:
    """Draw a table of outputs, and the opinions of the one that is picked."""
    rows = [
        {"Id": d.id, "Message": shorten(d.judge_input.input, 120)}
        | ({"Criterion": d.criterion} if d.criterion else {})
        | {"Ruling": d.ruling and d.ruling.source}
        for d in items
    ]
    picked = widgets.pick(items, rows, name, lambda d: f"{d.id} {d.criterion or ''}".strip())
    opinions((picked or items)[0])


def criterion_choice(names: Sequence[str], whole: str | None) -> str | None:
    """Draw the choice of a criterion, if there are several. `whole` names the choice of none."""
    if len(names) < 2:
        return None if whole or not names else names[0]
    with st.container(width=300):
        if whole:
            return widgets.choice("Criterion", names, "criterion", whole)
        return widgets.addressed("Criterion", {name: name for name in names}, "criterion")


def standard(judge_input: JudgeInput) -> None:
    parts = {"Rubric": judge_input.rubric or "None was given.", "Reference": judge_input.reference}
    show.cards((label, part, []) for label, part in parts.items() if part is not None)
