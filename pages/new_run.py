"""Start a run, knowing what it will cost."""

from typing import Any

import streamlit as st

from evalcore.cases import KINDS, Case
from evalcore.engine.cost_estimate import estimate_cost
from evalcore.engine.plan import Filter
from evalcore.engine.reports.wording import estimate_summary
from evalcore.engine.targets import ModelTarget, is_model, resolve_target
from evalcore.files.golden import all_cases
from evalcore.golden.queries import dev_cases
from evalcore.jobs.run_jobs import RunJob
from evalcore.runs.history import list_runs, refuse_held_out
from evalcore.runs.wording import run_label
from evalcore.text import count, shorten
from evalcore.ui import jobs, show, widgets
from evalcore.ui.run_view import target_and_judge
from evalcore.ui.shell import PageContext, empty, page

RULES = {"fixed": "A fixed number of points", "significant": "More than chance explains"}


def prompts(app: PageContext, target: str) -> dict[str, Any]:
    own = resolve_target(target, app.settings).record
    left, right = st.columns(2)
    return {
        "system": left.text_area("System prompt", own.system or "", key=f"system-{target}"),
        "template": right.text_area(
            "Prompt template",
            own.template or "",
            key=f"template-{target}",
            placeholder="Optional. {{input}} stands for the message.",
        ),
    }


def rendered(target: ModelTarget, cases: list[Case]) -> None:
    with st.expander("Preview the prompt"):
        by_id = {case.id: case for case in cases}
        chosen = st.selectbox(
            "For the case",
            list(by_id),
            format_func=lambda name: f"{name}: {shorten(by_id[name].input, 60)}",
        )
        request = target.request(by_id[chosen])
        system: list[tuple[str, str, list[str]]] = (
            [("system", request.system, [])] if request.system else []
        )
        show.cards([*system, *((turn.role, turn.content, []) for turn in request.messages)])


def options(app: PageContext, cases: list[Case]) -> dict[str, Any]:
    settings, runs = app.settings, {run.number: run_label(run) for run in list_runs(app.suite)}
    with st.expander("Filters, trials, spending and the gate"):
        a, b, c = st.columns(3)
        tags = a.multiselect(
            "Tags", sorted({tag for case in cases for tag in case.tags}), placeholder="All"
        )
        categories = b.multiselect(
            "Categories", sorted({case.category for case in cases}), placeholder="All"
        )
        kinds = c.multiselect("Kinds", KINDS, placeholder="All")
        return {
            "only": Filter(tuple(tags), tuple(categories), tuple(kinds)),
            "trials": a.number_input(
                "Trials of each case", 1, max(20, settings.run.trials), settings.run.trials
            ),
            "max_cost": b.number_input(
                "Spending limit, in US dollars",
                1e-4,
                None,
                settings.run.max_cost,
                1.0,
                placeholder="None",
            ),
            "threshold": c.number_input(
                "Lowest pass rate", 0.0, 1.0, settings.gate.threshold, 0.05
            ),
            "baseline_run": a.selectbox(
                "Baseline",
                list(runs),
                None,
                runs.__getitem__,
                placeholder=settings.gate.baseline or "None",
            ),
            "rule": b.selectbox(
                "Fail on a drop of",
                list(RULES),
                list(RULES).index(settings.gate.rule),
                RULES.__getitem__,
            ),
            "batch": st.toggle(
                "Use Anthropic's Message Batches: half the price, but up to a day",
                settings.run.batch,
            ),
        }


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
        refuse_held_out(app.suite, (case.id for case in cases))
    else:
        cases = dev_cases(app.suite)
    if not cases:
        empty("There are no approved cases to run yet.", "review")
    target, judge = target_and_judge(app)
    spec = RunJob(by=app.person, cases=cases, target=target, judge=judge)
    spec.check(app.settings)
    given = prompts(app, target) if is_model(target, app.settings) else {}
    preview = st.container()
    given |= options(app, cases) | {
        "description": st.text_input("Description", placeholder="What this run tries")
    }
    spec = spec.model_copy(update=given)
    chosen = [case for case in cases if spec.only.admits(case)]
    if not chosen:
        empty("No case matches these filters.")
    # Only a model target is loaded here: the others would run their code in the server.
    model = spec.load_target(app.settings) if is_model(target, app.settings) else None
    if isinstance(model, ModelTarget):
        with preview:
            rendered(model, chosen)
    show.notice(estimate_summary(estimate_cost(chosen, model, spec.applied_to(app.settings))))
    if st.button(f"Run {count(len(chosen), 'case')}", type="primary"):
        jobs.start(app, spec)
