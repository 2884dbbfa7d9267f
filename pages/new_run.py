"""Start a run, knowing what it will cost."""

from functools import partial
from typing import Any

import streamlit as st

from evalcore.core.cases import KINDS, Case
from evalcore.core.text import count, listing, shorten
from evalcore.evals.cost_estimate import CostEstimate, estimate_cost
from evalcore.evals.plan import Filter, slice_fields
from evalcore.evals.reports.summaries import estimate_summary
from evalcore.evals.targets import ModelTarget, Target, is_model, resolve_target
from evalcore.formats.golden import all_cases
from evalcore.ui import conversation, jobs, show, widgets
from evalcore.ui.forms import Form
from evalcore.ui.run_selectors import target_and_judge
from evalcore.ui.shell import PageContext, empty_state, page
from evalcore.workspace.api import offered_judges, require_offered
from evalcore.workspace.runs.api import RunRequest
from evalcore.workspace.runs.display import run_label

MAX_PREVIEWS = 200
RULES = {
    "confirmed": "A fixed number of points, in changes that repeat",
    "fixed": "A fixed number of points",
    "significant": "More than chance explains",
}


def prompt_fields(app: PageContext, target: str) -> dict[str, Any]:
    record, form = resolve_target(target, app.settings).record, Form(app, "prompts", target)
    left, right = st.columns(2)
    return {
        "system": left.text_area("System prompt", **form.value("system", record.system or "")),
        "template": right.text_area(
            "Prompt template",
            placeholder="Optional. {{input}} stands for the message.",
            **form.value("template", record.template or ""),
        ),
    }


def prompt_preview(target: ModelTarget, cases: list[Case]) -> None:
    with st.expander("Preview the prompt"):
        by_id = {case.id: case for case in cases[:MAX_PREVIEWS]}
        chosen = st.selectbox(
            "For the case",
            list(by_id),
            format_func=lambda name: f"{name}: {shorten(by_id[name].input, 60)}",
        )
        request = target.request(by_id[chosen])
        show.facts({"Tools": listing(tool.name for tool in request.tools)})
        *history, last = request.with_system_message()
        conversation.draw(history, last.content)


def run_options(app: PageContext, cases: list[Case]) -> dict[str, Any]:
    settings, runs = app.settings, {run.number: run_label(run) for run in app.suite.runs.list()}
    form = Form(app, "run")
    with st.expander("Filters, trials, spending and the gate", bool(form.typed)):
        a, b, c = st.columns(3)
        all_tags = sorted({tag for case in cases for tag in case.tags})
        tags = a.multiselect("Tags", placeholder="All", **form.choices("tags", all_tags))
        known = sorted({case.category for case in cases})
        categories = b.multiselect(
            "Categories", placeholder="All", **form.choices("categories", known)
        )
        kinds = c.multiselect("Kinds", placeholder="All", **form.choices("kinds", KINDS))
        fields = [name for name in slice_fields(cases) if name not in ("category", "kind", "tag")]
        metadata = {}
        if fields and (field := a.selectbox("Metadata field", **form.choice("field", fields))):
            values = sorted({value for case in cases for value in case.values_of(field)})
            chosen = b.multiselect(
                "Its values", placeholder="All", **form.choices(f"of-{field}", values)
            )
            metadata[field] = tuple(chosen)
        a, b, c = st.columns(3)
        return {
            "only": Filter(tuple(tags), tuple(categories), tuple(kinds), metadata),
            "trials": a.number_input(
                "Trials of each case",
                1,
                max(20, settings.run.trials),
                **form.value("trials", settings.run.trials),
            ),
            "max_cost": b.number_input(
                "Spending limit, in US dollars",
                1e-4,
                step=1.0,
                placeholder="None",
                **form.value("max_cost", settings.run.max_cost),
            ),
            "threshold": c.number_input(
                "Lowest pass rate",
                0.0,
                1.0,
                step=0.05,
                placeholder="0.90, of the cases with no baseline",
                **form.value("threshold", settings.gate.threshold),
            ),
            "baseline_run": a.selectbox(
                "Baseline",
                placeholder=settings.gate.baseline or "None",
                **form.choice("baseline", runs),
            ),
            "rule": b.selectbox(
                "Fail on a drop of", **form.choice("rule", RULES, settings.gate.rule)
            ),
            "every_trial": st.toggle(
                "Count a case as failed if any of its trials fails",
                **form.value("every_trial", settings.gate.every_trial),
            ),
            "batch": st.toggle(
                "Use Anthropic's Message Batches: half the price, but up to a day",
                **form.value("batch", settings.run.batch),
            ),
        }


def dev_estimate(app: PageContext, request: RunRequest, model: Target | None) -> CostEstimate:
    """Estimate a run of the dev split, which takes a while for a large one."""
    settings = request.applied_to(app.settings)

    def estimate() -> CostEstimate:
        cases = list(filter(request.only.admits, app.suite.cases.dev()))
        return estimate_cost(cases, model, settings)

    key = "estimate", repr(request.only), repr(settings), repr(model and model.record)
    return app.suite.cached(key, estimate)


with page(
    "new_run",
    "Run the dev split, or a golden file, against a model or one of your systems.",
    "reviewer",
) as app:
    jobs.watch(app, "run")
    source = st.segmented_control(
        "Cases", ["The dev split", "A golden file"], default="The dev split", required=True
    )
    if source == "A golden file":
        table = widgets.upload("Golden file", "golden")
        if table is None:
            st.stop()
        cases = all_cases(table)
        app.suite.runs.refuse_held_out(case.id for case in cases)
    else:
        cases = app.suite.cases.dev()
    if not cases:
        empty_state("There are no approved cases to run yet.", "review")
    target, judge = target_and_judge(app)
    require_offered(target, list(app.settings.targets))
    require_offered(judge, offered_judges(app.settings))
    given = prompt_fields(app, target) if is_model(target, app.settings) else {}
    preview = st.container()
    given |= run_options(app, cases)
    args = Form(app, "run description").value("text")
    given["description"] = st.text_input("Description", placeholder="What this run tries", **args)
    request = RunRequest(target=target, judge=judge, **given)
    settings = request.applied_to(app.settings)
    chosen = [case for case in cases if request.only.admits(case)]
    if not chosen:
        empty_state("No case matches these filters.")
    # Only a model target is loaded here: the others would run their code in the server.
    model = None
    if is_model(target, settings):
        model = resolve_target(target, settings, request.system, request.template)
    if isinstance(model, ModelTarget):
        with preview:
            prompt_preview(model, chosen)
    if source == "A golden file":
        estimate = estimate_cost(chosen, model, settings)
    else:
        estimate = dev_estimate(app, request, model)
    show.notice(estimate_summary(estimate))
    if st.button(f"Run {count(len(chosen), 'case')}", type="primary"):
        jobs.start(app, partial(app.suite.runs.start, cases, request))
