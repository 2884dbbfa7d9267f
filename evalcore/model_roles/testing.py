"""Testing a model in a role, on an invented example. No user's text is sent."""

import json
from dataclasses import dataclass
from pathlib import Path

from evalcore.cases import Case
from evalcore.engine import runner
from evalcore.engine.plan import Plan
from evalcore.engine.targets.recorded import RecordedTarget
from evalcore.errors import CannotMeasureError
from evalcore.files.tables.table import Table
from evalcore.golden.review.drafting import draft_for
from evalcore.messages import Message
from evalcore.model_roles.choices import ModelRole
from evalcore.models.chat.ask import ask_all
from evalcore.models.chat.base import Request, is_local
from evalcore.models.chat.failures import CallError
from evalcore.results import TargetRecord
from evalcore.settings import Settings
from evalcore.text import shorten

QUESTION = "How long do I have to return a bike?"
RUBRIC = "The answer says that a bike can be returned within 30 days."
RIGHT, WRONG = "You can return it within 30 days.", "Our helmets come in three sizes."
NAMING = "Reply with only a name of two to five words for the topic of these messages."
MESSAGES = f"{QUESTION}\nCan I send my order back?\nWhen will I get my refund?"


@dataclass(frozen=True)
class ModelTest:
    """Whether a model did its role's work, and what it said."""

    passed: bool
    message: str


def try_model(role: ModelRole, model: str, settings: Settings, workspace: Path) -> ModelTest:
    """Give a model one piece of its role's work, past the cache. Raise if it can't answer."""
    uncached = settings.overriding(run={"cache": False, "batch": False, "trials": 1})
    attempt = {"judge": _judge, "writer": _write, "namer": _name}[role]
    return attempt(model, uncached, workspace)


def _judge(model: str, settings: Settings, workspace: Path) -> ModelTest:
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


def _write(model: str, settings: Settings, workspace: Path) -> ModelTest:
    writing = settings.overriding(writer={"model": model})
    draft = draft_for(Case(id="example", input=QUESTION), RIGHT, writing, workspace)
    if isinstance(draft, CallError):
        raise CannotMeasureError(str(draft))
    return ModelTest(True, f"For “{QUESTION}” it drafted “{shorten(draft.reference, 200)}”")


def _name(model: str, settings: Settings, workspace: Path) -> ModelTest:
    request = Request([Message("user", MESSAGES)], NAMING, 24 if is_local(model) else 2048)
    (name,) = ask_all(model, [request], settings, workspace)
    if isinstance(name, CallError):
        raise CannotMeasureError(str(name))
    return ModelTest(True, f"It named three messages about returns “{shorten(name)}”.")
