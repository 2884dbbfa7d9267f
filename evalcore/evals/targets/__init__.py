"""The systems that a golden set can be run against, and how a name leads to one."""

from pathlib import Path

from evalcore.core.disk import read_text
from evalcore.core.errors import InputError
from evalcore.core.results import TargetRecord
from evalcore.core.settings import Settings, TargetSettings
from evalcore.core.text import listing
from evalcore.evals.scorers.scorer import Function
from evalcore.evals.scorers.user_code import load_function
from evalcore.evals.targets.base import Target
from evalcore.evals.targets.function import FunctionTarget
from evalcore.evals.targets.model import ModelTarget
from evalcore.evals.targets.recorded import RecordedTarget
from evalcore.evals.targets.tools import load_tools
from evalcore.formats.tables.table import Table
from evalcore.models.chat.base import PROVIDERS, split_model

__all__ = ["ModelTarget", "Target", "is_model", "resolve_target"]


def is_model(target: str, settings: Settings) -> bool:
    """Whether a target takes a system prompt and a template."""
    named = settings.targets.get(target)
    return (named.use if named else target).partition(":")[0] in PROVIDERS


def resolve_target(
    target: str | Function,
    settings: Settings,
    system: str | None = None,
    template: str | None = None,
) -> Target:
    """Find a target by its name in the settings or its address. Given prompts replace its own."""
    if (system or template) and not (isinstance(target, str) and is_model(target, settings)):
        raise InputError("Only a model target takes a system prompt or a template.")
    if not isinstance(target, str):
        name = f"python:{getattr(target, '__qualname__', type(target).__name__)}"
        return FunctionTarget(TargetRecord(name=name, model=name), target, settings.root)
    named = settings.targets.get(target)
    own, root = (named, settings.root) if named else (TargetSettings(use=target), Path.cwd())
    record = TargetRecord(name=target, model=own.use)
    scheme, _, rest = own.use.partition(":")
    if scheme in PROVIDERS:
        split_model(own.use)
        record.system = (_prompt(root, own.system) if system is None else system) or None
        record.template = (_prompt(root, own.template) if template is None else template) or None
        return ModelTarget(record, own, load_tools(own.tools, root))
    if unused := sorted(own.model_fields_set & {"tools", "parameters", "max_steps"}):
        raise InputError(f"Only a model target takes {listing(unused)}, and {target} is not one.")
    if scheme == "python":
        return FunctionTarget(record, load_function(rest, root), root)
    if scheme == "recorded":
        return RecordedTarget(record, Table(root / rest), settings.run.trials)
    if scheme in ("http", "https"):
        from evalcore.evals.targets.http import HttpTarget

        return HttpTarget(target if named else None, own)
    names = f" ({listing(settings.targets)})" if settings.targets else ""
    raise InputError(
        f"{own.use!r} is not a target. Write anthropic:NAME, openai:NAME, local:HUB_ID, "
        f"python:FILE:FUNCTION, recorded:FILE, a URL, or a name from evalcore.toml{names}."
    )


def _prompt(root: Path, path: str | None) -> str | None:
    return read_text(root / path) if path else None
