"""Try another judge on the settled labels before adopting it."""

from typing import get_args

import streamlit as st

from evalcore.audit.judge.adoption import adopt
from evalcore.audit.judge.calibration import (
    JudgeCandidate,
    Tryout,
    calibration_set,
    rubrics_of,
    tryouts,
)
from evalcore.audit.judge.wording import tryout_summary
from evalcore.engine.reports.wording import model_label
from evalcore.jobs.run_jobs import TryoutJob
from evalcore.jobs.spec import judges
from evalcore.settings import Scale
from evalcore.text import count, shorten
from evalcore.ui import jobs, show, widgets
from evalcore.ui.audit_view import audit_choice
from evalcore.ui.forms import Form
from evalcore.ui.shell import PageContext, done, empty, errors_shown, page


def candidate_form(app: PageContext, rubrics: list[str]) -> JudgeCandidate:
    judge, form = app.settings.judge, Form(app, "judge")
    left, right = st.columns(2, gap="large")
    with left:
        old = st.selectbox(
            "Rubric to rewrite", rubrics, format_func=lambda text: shorten(text, 90) or "None"
        )
        new = st.text_area("Its new wording", height=150, **form.value(f"rubric-{old}", old))
    with right:
        model = widgets.model_choice("Model", judges(app.settings), "candidate")
        instructions = st.text_area(
            "Further instructions, for every case",
            height=68,
            **form.value("instructions", judge.instructions),
        )
        a, b, c = st.columns(3)
        scales: list[Scale] = [s for s in get_args(Scale) if s != "choices" or judge.choices]
        scale = a.selectbox("Scale", **form.choice("scale", scales, judge.scale))
        mark = b.number_input(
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
        pass_mark=mark,
        rubric=rubric,
        replaces=old,
        examples=examples,
    )


def outcome(app: PageContext, tryout: Tryout, messages: dict[str, str]) -> None:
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
        for word, some in flips.items()
        for o in some
    ]
    if rows:
        widgets.table(rows, Message=360)
    if app.can("admin") and st.button("Adopt this judge"):
        done(adopt(app.suite, tryout, app.settings, app.person))


with page(
    "improve_judge",
    "See which verdicts another rubric, model or pass mark would fix, and which it would break.",
) as app:
    busy, audit = jobs.watch(app, "tryout", unfinished=True), audit_choice(app)
    items = calibration_set(app.suite, audit)
    if not items:
        empty(
            "A judge is tried on settled labels, and there are none yet.", "label", "disagreements"
        )
    if app.can("reviewer"):
        with st.container(border=True), errors_shown():
            candidate = candidate_form(app, rubrics_of(items))
            st.caption("A label that is unsure, tied or disputed counts once it has a ruling.")
            if st.button(
                f"Try it on {count(len(items), 'settled label')}", type="primary", disabled=busy
            ):
                jobs.start(app, TryoutJob(by=app.person, audit=audit, candidate=candidate))
    if tried := {str(each.number): each for each in tryouts(app.suite) if each.audit == audit}:
        names = {key: f"#{key}, {each.at:%d %b %H:%M}, by {each.by}" for key, each in tried.items()}
        with st.container(width=460):
            chosen = tried[widgets.addressed("Tryout", names, "tryout")]
        outcome(app, chosen, {item.id: shorten(item.judge_input["input"], 120) for item in items})
