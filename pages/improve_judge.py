"""Try another judge on the settled labels before adopting it."""

from functools import partial
from typing import get_args

import streamlit as st

from evalcore.core.settings import Scale
from evalcore.core.text import count, shorten
from evalcore.evals.reports.summaries import model_label
from evalcore.ui import jobs, show, widgets
from evalcore.ui.audits import audit_choice, criterion_choice
from evalcore.ui.forms import Form
from evalcore.ui.markup import in_label
from evalcore.ui.shell import PageContext, empty_state, errors_shown, notify_and_rerun, page
from evalcore.workspace.api import offered_judges
from evalcore.workspace.audits.api import JudgeCandidate, Tryout, rewording_model, rubrics_of
from evalcore.workspace.audits.display import tryout_summary


def candidate_form(app: PageContext, rubrics: list[str]) -> JudgeCandidate:
    judge, form = app.settings.judge, Form(app, "judge")
    left, right = st.columns(2, gap="large")
    with left:
        old = st.selectbox(
            "Rubric to rewrite", rubrics, format_func=lambda text: shorten(text, 90) or "None"
        )
        new = st.text_area("Its new wording", height=150, **form.value(f"rubric-{old}", old))
    with right:
        model = widgets.model_choice("Model", offered_judges(app.settings), "candidate")
        instructions = st.text_area(
            "Further instructions, for every case",
            height=68,
            **form.value("instructions", judge.instructions),
        )
        a, b, c = st.columns(3)
        scales: list[Scale] = [s for s in get_args(Scale) if s != "choices" or judge.choices]
        scale = a.selectbox("Scale", **form.choice("scale", scales, judge.scale))
        threshold = b.number_input(
            "Pass mark",
            0.0,
            1.0,
            step=0.1,
            placeholder="The usual",
            **form.value("mark", judge.pass_mark),
        )
        examples = c.number_input(
            "Examples",
            0,
            20,
            help="Settled labels to put in its prompt. They are left out of the measure.",
            **form.value("examples", 0),
        )
    rubric = new.strip() if new.strip() != old else None
    return JudgeCandidate(
        model=model,
        instructions=instructions,
        scale=scale,
        pass_mark=threshold,
        rubric=rubric,
        replaces=old,
        examples=examples,
    )


def tryout_result(app: PageContext, tryout: Tryout, messages: dict[str, str]) -> None:
    candidate, change = tryout.candidate, tryout.difference
    show.notice(
        tryout_summary(tryout), "good" if change.low > 0 else "bad" if change.high < 0 else "plain"
    )
    show.facts(
        {
            "Model": model_label(candidate.model or ""),
            "Rubric": candidate.rubric,
            "Instructions": candidate.instructions,
            "Scale": candidate.scale,
            "Pass mark": candidate.pass_mark,
        }
    )
    flips = {"fixed": tryout.fixed, "broken": tryout.broken}
    rows = [
        {
            "Verdict": word,
            "Message": messages.get(o.id, o.id),
            "People": o.label,
            "Before": o.before,
            "Now": o.after,
            "Its reason": o.reason,
        }
        for word, outputs in flips.items()
        for o in outputs
    ]
    if rows:
        widgets.table(rows, Message=360)
    if app.can("admin"):
        adoption_form(app, tryout)


def adoption_form(app: PageContext, tryout: Tryout) -> None:
    preview = app.suite.audits.preview_adoption(tryout)
    with st.container(border=True), errors_shown():
        can_adopt = preview.changes_anything
        title = "If you adopt tryout" if can_adopt else "Nothing is left to adopt of tryout"
        show.notice(f"{title} {tryout.number}", details=preview.lines)
        if preview.diff:
            st.code(preview.diff, "diff", wrap_lines=True)
        if st.button("Adopt this judge", key=f"adopt-{tryout.number}", disabled=not can_adopt):
            lines = app.suite.audits.adopt(tryout).lines
            notify_and_rerun(" ".join([f"Tryout {tryout.number} is adopted.", *lines]))


def start_tryout(app: PageContext, job: "partial[Tryout]") -> None:
    st.query_params.pop("tryout", None)  # Default to the newest tryout.
    jobs.start(app, job)


with page(
    "improve_judge",
    "See which verdicts another rubric, model or pass mark would fix, and which it would break.",
) as app:
    busy = jobs.watch(app, "tryout", hide_done=True)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        audit = audit_choice(app)
        criteria = [name for name in app.suite.audits.scales(audit) if name]
        criterion = criterion_choice(criteria, None)
    items = app.suite.audits.calibration_set(audit, criterion)
    if not items:
        empty_state(
            "A judge is tried on settled labels, and there are none yet.", "label", "disagreements"
        )
    if app.can("reviewer"):
        with st.container(border=True), errors_shown():
            candidate = candidate_form(app, rubrics_of(items)).override(criterion=criterion)
            st.caption("A label that is unsure, tied or disputed counts once it has a ruling.")
            job = partial(app.suite.audits.try_judge, audit=audit, candidate=candidate)
            with st.container(horizontal=True):
                label = f"Try it on {count(len(items), 'settled label')}"
                if st.button(label, type="primary", disabled=busy):
                    start_tryout(app, job)
                writer = rewording_model(app.settings)
                help_ = (
                    "It reads half of the settled mistakes, and is measured on the other labels."
                )
                label = f"Have {in_label(writer or '')} reword it, and try that"
                if writer and st.button(label, help=help_, disabled=busy):
                    start_tryout(app, partial(job, writer=writer))
    if tried := {
        str(each.number): each for each in app.suite.audits.tryouts() if each.audit == audit
    }:
        names = {key: f"#{key}, {each.at:%d %b %H:%M}, by {each.by}" for key, each in tried.items()}
        with st.container(width=460):
            chosen = tried[widgets.url_select("Tryout", names, "tryout")]
        messages = {e.item.id: shorten(e.item.judge_input["input"], 120) for e in items}
        tryout_result(app, chosen, messages)
