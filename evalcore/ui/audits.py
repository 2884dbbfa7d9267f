"""Components that the judge audit pages share."""

from collections.abc import Sequence
from dataclasses import replace

import streamlit as st

from evalcore.core.text import count, shorten
from evalcore.evals.reports.summaries import model_label
from evalcore.ui import conversation, show, widgets
from evalcore.ui.conversation import Answer
from evalcore.ui.navigation import link
from evalcore.ui.shell import PageContext, empty_state
from evalcore.workspace.audits.api import Disagreement, JudgeInput, Opinion
from evalcore.workspace.audits.display import between_reviewers, pair_facts


def pair_report(app: PageContext, audit: str) -> None:
    report = app.suite.audits.pair_report(audit)
    show.quiet(
        f"{count(report.total, 'pair')}, each judged in both orders. A verdict that flips with the "
        f"order is a tie. People have decided {report.labelled:,} of them."
    )
    for judge in report.judges:
        show.heading(model_label(judge.name))
        show.facts(pair_facts(judge))
    if report.reviewers:
        show.heading("How well people agree")
        show.facts({"Between reviewers": between_reviewers(report.reviewers)})
    if app.can("reviewer") and report.labelled < report.total:
        link("label", "Label pairs blind, to audit this judge", audit=audit)


def audit_choice(app: PageContext, *, pairs: bool = False, labelled_first: bool = False) -> str:
    """Draw the audit selector, whose choice persists across pages, and return the audit's name."""
    audits = [each for each in app.suite.audits.auditable() if each.opened or app.can("reviewer")]
    if not pairs:
        if app.suite.audits.is_pair_audit(st.query_params.get("audit", "")):
            show.notice("Pairs have only labels and a report, so these are other verdicts.", "warn")
        audits = [each for each in audits if not each.is_pairs]
    if labelled_first:
        audits.sort(key=lambda each: not each.is_labelled)
    if not audits:
        empty_state(
            "There are no verdicts to audit yet. Run the set with a judge, or import "
            "verdicts under Label verdicts.",
            "new_run",
            "label",
        )
    names, last = [each.name for each in audits], st.session_state.get("last-audit")
    with st.container(width=460):
        options = {each.name: each.label for each in audits}
        default = names.index(last) if last in names else 0
        name = widgets.url_select("Verdicts of", options, "audit", default)
    st.session_state["last-audit"] = name
    app.suite.audits.open(name)
    return name


def draw_exchange(judge_input: JudgeInput) -> None:
    """Draw the conversation and the output that the judge saw."""
    output = "" if judge_input.output is None else judge_input.output
    answer = Answer(replace(judge_input.response, output=output), "Output")
    conversation.draw(judge_input.history, judge_input.input, answer)


def draw_opinions(item: Disagreement) -> None:
    """Draw an output next to every verdict on it, and the ruling if there is one."""

    def title(opinion: Opinion) -> str:
        is_judge = "judge" in opinion.source
        return f"{opinion.source}: {model_label(opinion.by)}" if is_judge else opinion.by

    def badges(opinion: Opinion) -> list[str]:
        return [opinion.verdict, *([] if opinion.score is None else [f"{opinion.score:.3g}"])]

    show.heading(item.id, item.criterion, *item.kinds)
    left, right = st.columns(2, gap="medium")
    with left:
        draw_exchange(item.judge_input)
        draw_rubric(item.judge_input, item.criterion)
    with right:
        show.cards((title(opinion), opinion.reason, badges(opinion)) for opinion in item.views)
        if ruling := item.ruling:
            show.cards([(f"{ruling.by}: {ruling.source}", ruling.reason, [ruling.verdict])])


def browse_outputs(items: list[Disagreement], param: str) -> None:
    """Draw a table of outputs, and the verdicts on the selected one."""
    rows = [
        {"Id": d.id, "Message": shorten(d.judge_input.input, 120)}
        | ({"Criterion": d.criterion} if d.criterion else {})
        | {"Ruling": d.ruling and d.ruling.source}
        for d in items
    ]
    picked = widgets.select_rows(
        items, rows, param, lambda d: f"{d.id} {d.criterion or ''}".strip()
    )
    draw_opinions((picked or items)[0])


def criterion_choice(names: Sequence[str], all_label: str | None) -> str | None:
    """Draw a selector if there are several criteria. With `all_label`, None means all of them."""
    if len(names) < 2:
        return None if all_label or not names else names[0]
    with st.container(width=300):
        if all_label:
            return widgets.url_filter("Criterion", names, "criterion", all_label)
        return widgets.url_select("Criterion", {name: name for name in names}, "criterion")


def draw_rubric(judge_input: JudgeInput, criterion: str | None = None) -> None:
    """Draw what the output was judged on: the criterion, the rubric and the reference answer."""
    asked = {"Criterion": criterion, "Rubric": judge_input.rubric or None}
    asked = asked if any(asked.values()) else {"Judged on": "Whether it is a good answer."}
    parts = asked | {"Reference": judge_input.reference}
    show.cards((label, part, []) for label, part in parts.items() if part is not None)
