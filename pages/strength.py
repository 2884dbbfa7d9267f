"""Which wrong answers the set's checks would pass."""

from collections.abc import Sequence
from functools import partial

import streamlit as st

from evalcore.core.text import digest, shorten
from evalcore.evals.strength import report
from evalcore.evals.strength.measurement import (
    estimate_judging,
    known_strength,
    untried,
    verdicts_version,
)
from evalcore.evals.strength.probes import Probe
from evalcore.evals.strength.report import Strength
from evalcore.ui import charts, jobs, show, widgets
from evalcore.ui.cases.checks import start_strength_job
from evalcore.ui.cases.detail import case_detail
from evalcore.ui.markup import in_label
from evalcore.ui.navigation import link
from evalcore.ui.shell import PageContext, empty_state, page

CHOSEN = "case"
MAX_WEAK_CASES = 500
STARTED = "strength-started"


def agreement_with_people(app: PageContext) -> None:
    st.subheader("Agreement with people, on real answers")
    if not (found := app.suite.cases.agreement()):
        show.quiet("Nobody has judged an answer yet. Until then, there are only planted faults.")
        link("changes", "Review a run's answers")
        return
    with st.container(horizontal=True):
        widgets.rate_metric("The checks agreed", found.overall)
        if found.false_alarms.total:
            widgets.rate_metric("Good answers that they failed", found.false_alarms)
        if found.missed.total:
            widgets.rate_metric("Wrong answers that they passed", found.missed)
    show.quiet("This is before any repair. People read changed answers first, the hardest ones.")


def set_strength(app: PageContext) -> None:
    """Draw the dev split's strength, and a selectable table of its weakest cases."""
    folder = app.suite.folder

    def assess() -> tuple[list[Probe], list[str], Strength, list[dict[str, str]]]:
        probes = app.suite.cases.strength_probes()
        strength = known_strength(probes, folder)
        waiting = [each.key for each in untried(probes, folder)]
        return probes, waiting, strength, weak_rows(app, strength)

    key = "strength", str(app.settings.judge), verdicts_version(folder)
    probes, waiting, strength, rows = app.suite.cached(key, assess)
    measure_untried(app, waiting)
    busy = jobs.watch(app, "strength")
    if probes:
        draw_score(app, probes, strength, busy=busy)
    else:
        show.notice("Strength is measured on the approved dev cases, and there are none yet.")
    weakest_cases(rows)


def draw_score(
    app: PageContext, probes: Sequence[Probe], strength: Strength, *, busy: bool
) -> None:
    score, notes = st.columns([1, 3], gap="large")
    with score:
        help_ = "The share of planted faults that the dev cases' checks catch."
        widgets.rate_metric("Strength", strength.total.rate, help_)
    with notes:
        show.text("\n".join(report.strength_notes(strength)))
        if not busy:
            offer_judge(app, probes)
    left, right = st.columns(2, gap="large")
    with left:
        st.subheader("By fault")
        charts.rate_bars(
            {report.FAULT_NAMES[f]: c.rate for f, c in strength.by_fault.items()}, "Caught"
        )
    with right:
        st.subheader("By category")
        charts.rate_bars({name: each.rate for name, each in strength.by_category.items()}, "Caught")


def weak_rows(app: PageContext, strength: Strength) -> list[dict[str, str]]:
    scores = {each.case.id: report.case_score(each) for each in strength.cases}
    messages = {each.case.id: shorten(each.case.input) for each in strength.cases}
    problems = {each.case.id: report.case_problems(each) for each in strength.weakest}
    for name, reasons in app.suite.cases.weak().items():
        problems[name] = reasons + problems.get(name, [])
    return [
        {"Id": name, "Message": messages.get(name, ""), "Catches": scores.get(name, "")}
        | {"Why it is weak": " ".join(reasons)}
        for name, reasons in problems.items()
    ]


def weakest_cases(rows: Sequence[dict[str, str]]) -> None:
    st.subheader("The weakest cases")
    if not rows:
        show.notice("Every planted fault is caught, and no check fails a good answer.", "good")
        return
    shown, ids = rows[:MAX_WEAK_CASES], [row["Id"] for row in rows[:MAX_WEAK_CASES]]
    more = (
        f"These are the weakest {len(shown)} of {len(rows):,}. " if len(rows) > len(shown) else ""
    )
    show.quiet(f"{more}Click one, and it opens below with any suggested checks.")
    widgets.select_rows(ids, shown, CHOSEN, str, Id=220, Message=320, Catches=90)


def offer_judge(app: PageContext, probes: Sequence[Probe]) -> None:
    if not any(check.uses_judge for probe in probes for check in probe.checks.values()):
        return
    if not (model := app.settings.judge.model):
        show.quiet("Rubrics are tried once an admin chooses a judge under Settings.")
        return
    estimate = estimate_judging(probes, app.settings, app.suite.folder)
    if estimate.judge_calls and app.can("reviewer"):
        with st.container(horizontal=True, vertical_alignment="center"):
            if st.button(f"Ask {in_label(model)}"):
                jobs.start(app, partial(app.suite.cases.measure_strength, ask_judge=True))
            show.quiet(report.judging_line(estimate))


def measure_untried(app: PageContext, waiting: Sequence[str]) -> None:
    """Start measuring the untried attempts with local models, once for each set of them."""
    is_new = waiting and st.session_state.get(STARTED) != digest(waiting)
    if is_new and app.can("reviewer") and start_strength_job(app):
        st.session_state[STARTED] = digest(waiting)


with page("strength", "See which wrong answers the checks would pass, and fix them.") as app:
    if app.suite.cases.counts().is_empty:
        empty_state("Strength is measured on approved cases, and there are none yet.", "propose")
    agreement_with_people(app)
    st.subheader("Planted faults")
    set_strength(app)
    if CHOSEN in st.query_params:
        case_detail(app, app.suite.cases.get(st.query_params[CHOSEN]))
