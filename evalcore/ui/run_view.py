"""Choosing what to run, and showing what came of it."""

from collections.abc import Sequence
from functools import partial

import streamlit as st

from evalcore.engine.reports import wording
from evalcore.engine.reports.rates import duration
from evalcore.golden.coverage import weighted_by_traffic
from evalcore.golden.proposing import regressions
from evalcore.golden.wording import weighted_rate_summary
from evalcore.jobs.spec import judges
from evalcore.models.chat.prices import dollars
from evalcore.results import CaseResult, Results
from evalcore.runs.history import StoredRun, list_runs
from evalcore.runs.wording import run_label
from evalcore.scoring.scorer import context_of
from evalcore.text import count
from evalcore.ui import charts, show, widgets
from evalcore.ui.editor import expectations
from evalcore.ui.forms import Form
from evalcore.ui.log_view import failure_report
from evalcore.ui.shell import PageContext, empty

HOSTED = ("anthropic:claude-haiku-5-5", "anthropic:claude-sonnet-5-5", "anthropic:claude-opus-5-5")


def stored_runs(app: PageContext, at_least: int = 1) -> list[StoredRun]:
    runs = list_runs(app.suite)
    if len(runs) < at_least:
        empty(f"This needs {count(at_least, 'run')}, and the suite has {len(runs)}.", "new_run")
    return runs


def run_choice(label: str, runs: Sequence[StoredRun], key: str, default: int = 0) -> int:
    return int(widgets.addressed(label, {str(r.number): run_label(r) for r in runs}, key, default))


def target_and_judge(app: PageContext) -> tuple[str, str]:
    """Draw the choices of a target and a judge.

    Code and addresses can be reached only by the names that evalcore.toml gives them.
    """
    left, right = st.columns(2)
    with left:
        target = widgets.model_choice("What to test", [*app.settings.targets, *HOSTED], "target")
    with right:
        judge = widgets.model_choice("Judge", [*judges(app.settings), HOSTED[0]], "judge")
    return target, judge


def summary(app: PageContext, results: Results) -> None:
    if gate := results.gate:
        show.notice(wording.headline(results), show.TONES[gate.outcome], gate.reasons + gate.notes)
    weighted, latency = weighted_by_traffic(app.suite, results), results.latency_ms
    with st.container(horizontal=True):
        widgets.pass_rate_metric("Pass rate", results)
        if weighted:
            basis = weighted_rate_summary(weighted)
            help_ = f"The set favours rare topics on purpose. This is {basis}."
            widgets.rate_metric("Weighted by traffic", weighted.rate, help_)
        widgets.metric("Failed", f"{results.failed:,}", f"and {count(results.errors, 'error')}")
        if latency:
            slow = f"95th percentile {duration(latency['p95'])}"
            widgets.metric("Median latency", duration(latency["median"]), slow)
        cost = results.cost
        parts = f"target {dollars(cost.target)}, judge {dollars(cost.judge)}"
        widgets.metric("Cost", dollars(cost.total).replace("$", "\\$"), parts)
    left, right = st.columns(2, gap="large")
    with left:
        st.subheader("By category")
        charts.pass_rates(results.by_category)
    with right:
        st.subheader("About this run")
        target, when = results.target, f"{results.run_at:%Y-%m-%d %H:%M} UTC, by {results.owner}"
        facts = {
            k: v for k, v in wording.facts(results).items() if k not in ("Pass rate", "Latency")
        }
        show.facts(
            {"Run": when, "Description": results.description, "Commit": results.git_commit}
            | facts
            | {"System prompt": target.system, "Template": target.template}
        )


def result_detail(app: PageContext, result: CaseResult) -> None:
    case = result.case
    trial = next(trial for trial in result.trials if trial.status == result.status)
    flags = "cached" if result.cached else None, "filtered" if trial.filtered else None
    show.heading(case.id, result.status, case.kind, case.category, *flags)
    context = context_of(case, trial.response)
    left, right = st.columns(2, gap="medium")
    with left:
        show.conversation(
            case.messages, case.input, context, {"Output": result.output, "Error": result.error}
        )
    with right:
        expectations(case)
        show.scores(result.scores)
    if case.expected_output is not None and result.output is not None:
        show.side_by_side(case.expected_output, result.output, ("Expected", "Output"))
    if len(result.trials) > 1:
        show.cards(
            (f"Trial {n}", t.error or t.output, [t.status]) for n, t in enumerate(result.trials, 1)
        )
    if result.status == "fail" and case.kind != "regression" and app.can("reviewer"):
        make_case = partial(regressions.from_result, app.suite, result, app.person)
        failure_report(Form(app, "failed result", case.id), make_case)
