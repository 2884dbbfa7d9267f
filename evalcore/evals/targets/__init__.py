"""The systems that a golden set can be run against, and their lookup by name or address."""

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
    """Whether a target's name or address refers to a chat model."""
    named = settings.targets.get(target)
    return (named.use if named else target).partition(":")[0] in PROVIDERS


def resolve_target(
    target: str | Function,
    settings: Settings,
    system: str | None = None,
    template: str | None = None,
) -> Target:
    """Build the target for a function, an address, or a name in the settings.

    `system` and `template` override a model target's configured prompts.
    """
    if (system or template) and not (isinstance(target, str) and is_model(target, settings)):
        raise InputError("Only a model target takes a system prompt or a template.")
    if not isinstance(target, str):
        name = f"python:{getattr(target, '__qualname__', type(target).__name__)}"
        return FunctionTarget(TargetRecord(name=name, model=name), target, settings.root)
    named = settings.targets.get(target)
    config, root = (named, settings.root) if named else (TargetSettings(use=target), Path.cwd())
    record = TargetRecord(name=target, model=config.use)
    scheme, _, rest = config.use.partition(":")
    if scheme in PROVIDERS:
        split_model(config.use)
        record.system = (_read_prompt(root, config.system) if system is None else system) or None
        record.template = (
            _read_prompt(root, config.template) if template is None else template
        ) or None
        return ModelTarget(record, config, load_tools(config.tools, root), root)
    if unused := sorted(
        config.model_fields_set & {"tools", "tool_factory", "parameters", "max_steps"}
    ):
        raise InputError(f"Only a model target takes {listing(unused)}, and {target} is not one.")
    if scheme == "python":
        return FunctionTarget(record, load_function(rest, root), root)
    if scheme == "recorded":
        return RecordedTarget(record, Table(root / rest), settings.run.trials)
    if scheme in ("http", "https"):
        from evalcore.evals.targets.http import HttpTarget

        return HttpTarget(target if named else None, config)
    names = f" ({listing(settings.targets)})" if settings.targets else ""
    raise InputError(
        f"{config.use!r} is not a target. Write anthropic:NAME, openai:NAME, local:HUB_ID, "
        f"python:FILE:FUNCTION, recorded:FILE, a URL, or a name from evalcore.toml{names}."
    )


def _read_prompt(root: Path, path: str | None) -> str | None:
    """Read a prompt's file, or return None if no path is set."""
    return read_text(root / path) if path else None
