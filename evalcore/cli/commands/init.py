"""`evalcore init`: the files that put a golden set in CI."""

import json
import sys
from contextlib import suppress
from importlib import metadata, resources
from pathlib import Path
from string import Template
from typing import Annotated

import typer

from evalcore.cli.invocation import CommandResult, Invocation
from evalcore.disk import write_atomically
from evalcore.errors import InputError
from evalcore.models.chat.base import is_local, split_model
from evalcore.settings import CONFIG_NAME
from evalcore.text import listing

DISTRIBUTION = "evalcore-studio"
WORKFLOW = ".github/workflows/evals.yml"
REQUIREMENTS = "requirements-eval.txt"
RUN_NEEDS = "anthropic filelock genai-prices httpx2 jsonschema pydantic regex rich typer"
"""What running a golden file imports, unless it uses a model on the machine itself."""


class _Form(Template):
    delimiter = "@@"  # Workflows are full of dollar signs.


def init(
    cli: Invocation,
    folder: Annotated[Path, typer.Argument(help="The repository's top folder.")] = Path(),
    golden: Annotated[str, typer.Option(help="The golden file, from there.")] = "evals/golden.json",
    target: Annotated[str, typer.Option(help="What to test.")] = "python:bot.py:answer",
    judge: Annotated[str, typer.Option(help="The judge.")] = "anthropic:claude-haiku-5-5",
    package: Annotated[
        str | None,
        typer.Option(help="What CI gives pip to install evalcore [default: where it came from]."),
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace files that exist.")] = False,
) -> CommandResult:
    """Write evalcore.toml, a GitHub Actions workflow and its pinned requirements."""
    split_model(judge)
    source = package or _git_source()
    values = {
        "golden": golden,
        "baseline": Path(golden).with_name("baseline.json").as_posix(),
        "target": target,
        "judge": judge,
        "package": source or f"./{DISTRIBUTION.replace('-', '_')}-{_version()}-py3-none-any.whl",
        "python": "{}.{}".format(*sys.version_info),
    }
    files = {
        CONFIG_NAME: _filled(CONFIG_NAME, values),
        WORKFLOW: _filled("evals.yml", values),
        REQUIREMENTS: _requirements(),
    }
    kept = [name for name in files if (folder / name).exists() and not force]
    written = [name for name in files if name not in kept]
    for name in written:
        write_atomically(folder / name, files[name].encode())
    shown = [f"Wrote {name}" for name in written]
    shown += [f"Kept {name}, which --force would replace" for name in kept]
    if WORKFLOW in written and not source:
        cli.progress.say(
            f"This evalcore came from no git URL, so the workflow installs {values['package']}. "
            "Commit that wheel, or run `evalcore init --force --package git+URL`.",
            "yellow",
        )
    if WORKFLOW in written and (is_local(judge) or is_local(target)):
        cli.progress.say(
            f"A local: model needs torch and transformers. Add both to {REQUIREMENTS}.", "yellow"
        )
    if WORKFLOW in written and (needs := _packages_of_checks(folder / golden)):
        cli.progress.say(
            f"Its checks run small models. Add {listing(needs)} to {REQUIREMENTS}.", "yellow"
        )
    shown.append(f"Next: check the target in {CONFIG_NAME}, and try `evalcore run {golden}`.")
    return CommandResult({"written": written, "kept": kept}, shown)


def _packages_of_checks(golden: Path) -> list[str]:
    """Name what a golden file's checks need beyond `RUN_NEEDS`, if the file can be read yet."""
    from evalcore.files.golden import load_cases
    from evalcore.scoring.checks import checks_of

    with suppress(InputError):
        checks = (check for case in load_cases(golden) for check in checks_of(case).values())
        return sorted({name for check in checks for name in check.packages})
    return []


def _filled(name: str, values: dict[str, str]) -> str:
    """Fill in a template. Values go in as JSON strings, which TOML and YAML read too."""
    form = _Form((resources.files("evalcore.cli") / "templates" / name).read_text("utf-8"))
    return form.substitute(
        {key: json.dumps(text, ensure_ascii=False) for key, text in values.items()}
    )


def _version() -> str:
    return metadata.version(DISTRIBUTION)


def _git_source() -> str | None:
    """Read where pip got this package from (PEP 610), if CI could get it there too."""
    origin = json.loads(metadata.distribution(DISTRIBUTION).read_text("direct_url.json") or "{}")
    if "vcs_info" not in origin or origin["url"].startswith("file:"):
        return None
    return "{vcs}+{url}@{commit_id}".format(url=origin["url"], **origin["vcs_info"])


def _requirements() -> str:
    """Pin the packages that a run needs, and all that they need, as they are installed here."""
    from packaging.requirements import Requirement
    from packaging.utils import canonicalize_name

    pins, waiting = {}, [Requirement(name) for name in RUN_NEEDS.split()]
    while waiting:
        wanted = waiting.pop()
        installed = metadata.distribution(wanted.name)
        pins[canonicalize_name(wanted.name)] = installed.version
        waiting += [
            need
            for need in map(Requirement, installed.requires or ())
            if canonicalize_name(need.name) not in pins
            and (
                not need.marker
                or any(need.marker.evaluate({"extra": e}) for e in {"", *wanted.extras})
            )
        ]
    lines = (f"{name}=={version}\n" for name, version in sorted(pins.items()))
    return f"# What evalcore {_version()} needs to run a golden file.\n{''.join(lines)}"
