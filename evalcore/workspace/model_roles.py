"""Choosing and testing the models that judge answers, write checks and name topics."""

import json
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import tomlkit

from evalcore.core.cases import Case
from evalcore.core.disk import read_text, write_atomically
from evalcore.core.errors import CannotMeasureError, InputError
from evalcore.core.messages import Message
from evalcore.core.results import TargetRecord
from evalcore.core.settings import Settings, WritingSettings
from evalcore.core.text import shorten
from evalcore.evals import runner
from evalcore.evals.plan import Plan
from evalcore.evals.targets.recorded import RecordedTarget
from evalcore.formats.tables.table import Table
from evalcore.models.chat.base import Request, is_local
from evalcore.models.chat.failures import CallError
from evalcore.models.chat.independent_calls import ask_all
from evalcore.workspace.operations import KEYLESS_JUDGE
from evalcore.workspace.proposals.drafted_checks import draft_for
from evalcore.workspace.store.suites import SuiteStore, require_reviewer

ModelRole = Literal["judge", "writer", "namer"]

SETTING_OF: dict[ModelRole, tuple[str, str]] = {
    "judge": ("judge", "model"),
    "writer": ("writer", "model"),
    "namer": ("topics", "namer"),
}
"""Each role's table and key in evalcore.toml."""
KEYLESS: dict[ModelRole, list[str | None]] = {
    "judge": [None, KEYLESS_JUDGE],
    "writer": [WritingSettings().model],
    "namer": [None],
}
VARIABLES = {
    "anthropic": ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"),
    "openai": ("OPENAI_API_KEY", "OPENAI_BASE_URL"),
}
"""The environment variables of each hosted provider. Any one of them enables it."""
HOSTED_MODELS = {
    "anthropic": (
        "anthropic:claude-haiku-5-5",
        "anthropic:claude-sonnet-5-5",
        "anthropic:claude-opus-5-5",
    ),
    "openai": ("openai:gpt-6.1-terra",),
}


def hosted_providers() -> list[str]:
    """Return the providers for which the environment has a key or a server address."""
    return [name for name, variables in VARIABLES.items() if any(map(os.environ.get, variables))]


def with_usable_judge(settings: Settings) -> Settings:
    """Return the settings, without their judge if it is a hosted model that has no key here."""
    provider = (settings.judge.model or "").partition(":")[0]
    lacks_key = provider in VARIABLES and provider not in hosted_providers()
    return settings.without_judge if lacks_key else settings


def model_of(role: ModelRole, settings: Settings) -> str | None:
    table, key = SETTING_OF[role]
    model: str | None = getattr(getattr(settings, table), key)
    return model


def offered(role: ModelRole, settings: Settings) -> list[str | None]:
    """List a role's current model, the models that need no key, and the usual hosted ones."""
    hosted = [model for provider in hosted_providers() for model in HOSTED_MODELS[provider]]
    return list(dict.fromkeys([model_of(role, settings), *KEYLESS[role], *hosted]))


def check_choice(role: ModelRole, model: str | None, settings: Settings) -> None:
    """Raise InputError unless the model is offered, or its provider's key is set."""
    if model in offered(role, settings):
        return
    provider, _, name = (model or "").partition(":")
    if provider not in VARIABLES or name.split() != [name]:
        raise InputError(f"Choose the {role} from the list, or type anthropic:NAME or openai:NAME.")
    if provider not in hosted_providers():
        raise InputError(
            f"The server has no key for {model}. Set {VARIABLES[provider][0]} in its environment, "
            "and start it again."
        )


def save_choices(
    suite: SuiteStore, settings: Settings, models: Mapping[ModelRole, str | None], by: str
) -> list[ModelRole]:
    """Write the models into evalcore.toml, keeping its comments. Return the roles that changed."""
    changed = {role: model for role, model in models.items() if model != model_of(role, settings)}
    for role, model in changed.items():
        check_choice(role, model, settings)
    if changed:
        values = {SETTING_OF[role]: model or None for role, model in changed.items()}
        events = {f"chose the {role}": model or "None" for role, model in changed.items()}
        save_settings(suite, settings, values, by, events)
    return list(changed)


def save_settings(
    suite: SuiteStore,
    settings: Settings,
    values: Mapping[tuple[str, str], object],
    by: str,
    events: Mapping[str, str],
) -> None:
    """Write values into evalcore.toml by table and key, and note the events. None removes one."""
    with suite.writing() as session:
        document = tomlkit.parse(read_text(settings.file) if settings.file.exists() else "")
        for (table, key), value in values.items():
            if value is None:
                document.get(table, {}).pop(key, None)
            else:
                document.setdefault(table, tomlkit.table())[key] = value
        for action, subject in events.items():
            suite.note(session, require_reviewer(by), action, subject)
        write_atomically(settings.file, tomlkit.dumps(document).encode())


QUESTION = "How long do I have to return a bike?"
RUBRIC = "The answer says that a bike can be returned within 30 days."
RIGHT, WRONG = "You can return it within 30 days.", "Our helmets come in three sizes."
NAMING_PROMPT = "Reply with only a name of two to five words for the topic of these messages."
MESSAGES = f"{QUESTION}\nCan I send my order back?\nWhen will I get my refund?"


@dataclass(frozen=True)
class ModelTest:
    """Whether a model passed the sample task for its role, with a description of its reply."""

    passed: bool
    message: str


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
