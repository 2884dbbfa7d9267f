"""Strength: which wrong answers one case would pass, and the score of the whole set."""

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
    """Show which wrong answers a case would pass. No model runs."""
    with suppress(InputError):  # The form has named a faulty check.
        probe = app.suite.cases.probe_maker().of(entry, case, logged)
        known = cached_verdicts([probe], app.suite.folder)
        found = probe.assess(known)
        waiting = f"Not tried: {report.faults_line(found.not_tried)}." if found.not_tried else ""
        tried = count(found.planted - len(found.not_tried), "wrong answer")
        title = f"Catches {len(found.caught)} of {tried}{suffix}"
        if len(found.not_tried) == found.planted:
            title = "No wrong answer is tried yet"
        with show.together():
            show.heading(title, below=waiting)
            if found.missed:
                show.cards(
                    (
                        report.FAULT_NAMES[fault],
                        report.fault_example(fault, found.good, wrong),
                        ["passes"],
                    )
                    for fault, wrong in found.missed.items()
                )
            for line in report.case_warnings(found):
                show.notice(line, "warn")
        if found.not_tried and app.can("reviewer") and probe.for_local_models(known):
            help_ = "Small local models try them in the background. You can go on meanwhile."
            if not jobs.watch(app, "strength", place=f"case-{case.id}"):
                st.button("Try them", "try-faults", help_, callback(lambda: _start(app)))


def set_strength(app: PageContext, chosen: str) -> None:
    """Draw the dev cases' score, and a table of the weakest that puts its choice in the address."""
    probes = app.suite.cases.strength_probes()
    _try_local_models(app, probes)
    busy, found = jobs.watch(app, "strength"), known_strength(probes, app.suite.folder)
    if probes:
        _score(app, probes, found, busy=busy)
    else:
        show.notice("Strength is measured on the approved dev cases, and there are none yet.")
    _weakest(app, found, chosen)


def _score(app: PageContext, probes: Sequence[Probe], found: Strength, *, busy: bool) -> None:
    score, notes = st.columns([1, 3], gap="large")
    with score:
        help_ = "The share of planted faults that the dev cases' checks catch."
        widgets.rate_metric("Strength", found.total.rate, help_)
    with notes:
        show.text("\n".join(report.strength_notes(found)))
        if not busy:
            _offer_judge(app, probes)
    left, right = st.columns(2, gap="large")
    with left:
        st.subheader("By fault")
        charts.rate_bars(
            {report.FAULT_NAMES[f]: c.rate for f, c in found.by_fault.items()}, "Caught"
        )
    with right:
        st.subheader("By category")
        charts.rate_bars({name: each.rate for name, each in found.by_category.items()}, "Caught")


def _weakest(app: PageContext, found: Strength, chosen: str) -> None:
    st.subheader("The weakest cases")
    scores = {each.case.id: report.case_score(each) for each in found.cases}
    messages = {each.case.id: shorten(each.case.input) for each in found.cases}
    problems = {each.case.id: report.case_problems(each) for each in found.weakest}
    for name, own in app.suite.cases.weak().items():
        problems[name] = own + problems.get(name, [])
    if not problems:
        show.notice("Every planted fault is caught, and no check fails a good answer.", "good")
        return
    rows = [
        {"Id": name, "Message": messages.get(name, ""), "Catches": scores.get(name, "")}
        | {"Why it is weak": " ".join(own)}
        for name, own in problems.items()
    ]
    show.quiet("Click one, and it opens below with any suggested checks. Write others under Edit.")
    widgets.pick(list(problems), rows, chosen, str, Id=220, Message=320, Catches=90)


def _offer_judge(app: PageContext, probes: Sequence[Probe]) -> None:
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


def _try_local_models(app: PageContext, probes: Sequence[Probe]) -> None:
    """Start on what waits for a local model, once for each state of the set."""
    waiting = [each.key for each in untried(probes, app.suite.folder)]
    is_new = waiting and st.session_state.get(STARTED) != digest(waiting)
    if is_new and app.can("reviewer") and _start(app):
        st.session_state[STARTED] = digest(waiting)


def _start(app: PageContext) -> bool:
    """Start the local models, unless they are at work or their last failure is still shown."""
    if app.jobs.list(["strength"]):
        return False
    app.jobs.start(partial(app.suite.cases.measure_strength))
    return True
