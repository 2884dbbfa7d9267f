"""List what programs and bookmarks can depend on: commands, Python names and page addresses."""

import dataclasses
import inspect
import re
from operator import attrgetter
from typing import get_args

import typer
from pydantic import BaseModel

import evalcore
from evalcore.cli import build
from evalcore.core.settings import APP_FOLDER
from evalcore.ui.navigation import PAGES
from evalcore.workspace.operations import Context


def interface():
    return {
        "commands": dict(commands("evalcore", typer.main.get_command(build()))),
        "python": python_names(),
        "pages": sorted(PAGES),
    }


def commands(name, command):
    """Yield each command's line with its arguments in order, its options and what it requires."""
    options = [each for each in command.params if each.param_type_name == "option"]
    arguments = [each for each in command.params if each not in options]
    yield (
        name,
        {
            "positional": [each.name for each in arguments],
            "named": sorted(spelling for each in options for spelling in spellings(each)),
            "required": [each.opts[0] for each in command.params if each.required],
        },
    )
    for word, child in getattr(command, "commands", {}).items():
        yield from commands(f"{name} {word}", child)


def spellings(option):
    choices = [each for each in get_args(option.type_descriptor.annotation) if type(each) is str]
    for flag in (*option.opts, *option.secondary_opts):
        yield flag if option.is_flag else f"{flag} VALUE"
        yield from (f"{flag} {choice}" for choice in choices)
    if option.envvar:
        yield f"${option.envvar}"


def python_names():
    """Map each public name, and each attribute that it leads to, to its parameters."""
    found = {}
    for name in evalcore.__all__:
        value = getattr(evalcore, name)
        found[name] = parameters(value)
        if isinstance(value, type) and name != "Suite":
            found |= attributes(name, value)
    return found | suite_operations()


def suite_operations():
    """Map the operations that the manual documents to their parameters. The rest are internal."""
    manual = (APP_FOLDER / "docs" / "api.md").read_text("utf-8")
    suite = evalcore.Suite(Context(None, None, ""))
    names = re.findall(r"^\| `suite\.([\w.]+)\(", manual, re.MULTILINE)
    return {f"Suite.{name}": parameters(attrgetter(name)(suite)) for name in names}


def attributes(path, cls):
    found = {}
    for owner in (each for each in cls.__mro__ if each.__module__.startswith("evalcore")):
        for name, value in vars(owner).items():
            if not name.startswith(("_", "model_")):
                is_method = inspect.isroutine(value)
                found[f"{path}.{name}"] = parameters(getattr(cls, name) if is_method else None)
    if dataclasses.is_dataclass(cls):
        found |= {f"{path}.{field.name}": parameters(None) for field in dataclasses.fields(cls)}
    if issubclass(cls, BaseModel):
        for name, field in cls.model_fields.items():
            found[f"{path}.{name}"] = parameters(None)
            for model in models_in(field.annotation):
                found |= attributes(f"{path}.{name}", model)
    return found


def models_in(annotation):
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for inner in get_args(annotation):
        yield from models_in(inner)


def parameters(value):
    """An attribute, or an exception's class, has none."""
    if value is None or (isinstance(value, type) and issubclass(value, Exception)):
        return {}
    listed = inspect.signature(value).parameters.values()
    named = [each for each in listed if each.kind not in (each.VAR_KEYWORD, each.VAR_POSITIONAL)]
    return {
        "positional": [each.name for each in named if each.kind != each.KEYWORD_ONLY],
        "named": sorted(each.name for each in named),
        "required": [each.name for each in named if each.default is each.empty],
    }
