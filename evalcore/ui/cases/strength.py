"""Shows a case's strength: which wrong answers its checks would pass."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial

import streamlit as st

from evalcore.core.cases import Case
from evalcore.core.errors import InputError
from evalcore.core.messages import Response
from evalcore.core.text import count, digest, shorten
from evalcore.evals.strength import report
from evalcore.evals.strength.measurement import (
    cached_verdicts,
    estimate_judging,
    known_strength,
    untried,
)
from evalcore.evals.strength.probes import Probe
from evalcore.evals.strength.report import Strength
from evalcore.ui import charts, jobs, show, widgets
from evalcore.ui.markup import in_label
from evalcore.ui.shell import PageContext, callback
from evalcore.workspace.cases.api import StoredCase

STARTED = "strength-started"


def case_strength(
    app: PageContext, entry: StoredCase, case: Case, logged: Response, suffix: str = ""
) -> None:
    """Show which wrong answers a case would pass, using only cached model verdicts."""
    with suppress(InputError):  # The form has reported the invalid check.
        probe = app.suite.cases.probe_maker().of(entry, case, logged)
        verdicts = cached_verdicts([probe], app.suite.folder)
        assessment = probe.assess(verdicts)
        waiting = (
            f"Not tried: {report.faults_line(assessment.not_tried)}."
            if assessment.not_tried
            else ""
        )
        tried = count(assessment.planted - len(assessment.not_tried), "wrong answer")
        title = f"Catches {len(assessment.caught)} of {tried}{suffix}"
        if len(assessment.not_tried) == assessment.planted:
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
            for line in report.case_warnings(assessment):
                show.notice(line, "warn")
        if assessment.not_tried and app.can("reviewer") and probe.for_local_models(verdicts):
            help_ = "Small local models try them in the background. You can go on meanwhile."
            if not jobs.watch(app, "strength", key_prefix=f"case-{case.id}"):
                st.button(
                    "Try them", "try-faults", help_, callback(lambda: start_strength_job(app))
                )


def set_strength(app: PageContext, chosen: str) -> None:
    """Draw the dev cases' score, and a table of the weakest that puts its choice in the address."""
    probes = app.suite.cases.strength_probes()
    measure_untried(app, probes)
    busy, found = jobs.watch(app, "strength"), known_strength(probes, app.suite.folder)
    if probes:
        draw_score(app, probes, found, busy=busy)
    else:
        show.notice("Strength is measured on the approved dev cases, and there are none yet.")
    weakest_cases(app, found, chosen)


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


def weakest_cases(app: PageContext, strength: Strength, chosen: str) -> None:
    st.subheader("The weakest cases")
    scores = {each.case.id: report.case_score(each) for each in strength.cases}
    messages = {each.case.id: shorten(each.case.input) for each in strength.cases}
    problems = {each.case.id: report.case_problems(each) for each in strength.weakest}
    for name, reasons in app.suite.cases.weak().items():
        problems[name] = reasons + problems.get(name, [])
    if not problems:
        show.notice("Every planted fault is caught, and no check fails a good answer.", "good")
        return
    rows = [
        {"Id": name, "Message": messages.get(name, ""), "Catches": scores.get(name, "")}
        | {"Why it is weak": " ".join(reasons)}
        for name, reasons in problems.items()
    ]
    show.quiet("Click one, and it opens below with any suggested checks. Write others under Edit.")
    widgets.select_rows(list(problems), rows, chosen, str, Id=220, Message=320, Catches=90)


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


def measure_untried(app: PageContext, probes: Sequence[Probe]) -> None:
    """Start measuring the untried probes with local models, once per set of probes."""
    waiting = [each.key for each in untried(probes, app.suite.folder)]
    is_new = waiting and st.session_state.get(STARTED) != digest(waiting)
    if is_new and app.can("reviewer") and start_strength_job(app):
        st.session_state[STARTED] = digest(waiting)


def start_strength_job(app: PageContext) -> bool:
    """Start the job unless one is running or has an undismissed failure. Return whether it did."""
    if app.jobs.list(["strength"]):
        return False
    app.jobs.start(partial(app.suite.cases.measure_strength))
    return True
