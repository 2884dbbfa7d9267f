"""Giving a model one sample task, to see whether it can serve in its role."""

import json
from pathlib import Path

from evalcore.core.cases import Case
from evalcore.core.errors import CannotMeasureError
from evalcore.core.messages import Message
from evalcore.core.results import TargetRecord
from evalcore.core.settings import Settings
from evalcore.core.text import shorten
from evalcore.evals import runner
from evalcore.evals.plan import Plan
from evalcore.evals.targets.recorded import RecordedTarget
from evalcore.formats.tables.table import Table
from evalcore.models.chat.base import Request, is_local
from evalcore.models.chat.failures import CallError
from evalcore.models.chat.independent_calls import ask_all
from evalcore.workspace.model_roles import ModelRole, ModelTest
from evalcore.workspace.proposals.drafted_checks import draft_for

QUESTION = "How long do I have to return a bike?"


RUBRIC = "The answer says that a bike can be returned within 30 days."


RIGHT, WRONG = "You can return it within 30 days.", "Our helmets come in three sizes."


NAMING_PROMPT = "Reply with only a name of two to five words for the topic of these messages."


MESSAGES = f"{QUESTION}\nCan I send my order back?\nWhen will I get my refund?"


def try_model(role: ModelRole, model: str, settings: Settings, workspace: Path) -> ModelTest:
    """Give a model one sample task for its role, bypassing the cache. Raise if the call fails."""
    uncached = settings.overriding(run={"cache": False, "batch": False, "trials": 1})
    attempt = {"judge": _try_judge, "writer": _try_writer, "namer": _try_namer}[role]
    return attempt(model, uncached, workspace)


def _try_judge(model: str, settings: Settings, workspace: Path) -> ModelTest:
    answers = {"right": RIGHT, "wrong": WRONG}
    cases = [Case(id=name, input=QUESTION, rubric=RUBRIC) for name in answers]
    rows = json.dumps([{"id": name, "output": output} for name, output in answers.items()])
    record = TargetRecord(name="example answers", model="recorded")
    target = RecordedTarget(record, Table(Path("answers.json"), rows.encode()))
    judged = settings.overriding(judge={"model": model})
    results = runner.run(Plan(cases, target, judged, workspace))
    errors = [case.error for case in results.cases if case.error]
    if results.stopped or errors:
        raise CannotMeasureError(results.stopped or errors[0])
    verdicts = {case.id: case.status for case in results.cases}
    right, wrong = (f"{verdicts[name]}ed" for name in answers)
    passed = verdicts == {"right": "pass", "wrong": "fail"}
    return ModelTest(passed, f"It {right} a right answer and {wrong} a wrong one.")


def _try_writer(model: str, settings: Settings, workspace: Path) -> ModelTest:
    writing = settings.overriding(writer={"model": model})
    draft = draft_for(Case(id="example", input=QUESTION), RIGHT, writing, workspace)
    if isinstance(draft, CallError):
        raise CannotMeasureError(str(draft))
    return ModelTest(True, f"For “{QUESTION}” it drafted “{shorten(draft.reference, 200)}”")


def _try_namer(model: str, settings: Settings, workspace: Path) -> ModelTest:
    request = Request([Message("user", MESSAGES)], NAMING_PROMPT, 24 if is_local(model) else 2048)
    (name,) = ask_all(model, [request], settings, workspace)
    if isinstance(name, CallError):
        raise CannotMeasureError(str(name))
    return ModelTest(True, f"It named three messages about returns “{shorten(name)}”.")
