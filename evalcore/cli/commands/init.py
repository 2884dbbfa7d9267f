"""`evalcore init`: the files that put a golden set in CI."""

import json
import sys
from importlib import resources
from pathlib import Path
from string import Template
from typing import Annotated

import typer

from evalcore.cli.invocation import CommandResult, Invocation
from evalcore.core.disk import write_together
from evalcore.core.settings import CONFIG_NAME, Settings, load_settings
from evalcore.models.chat.base import is_local, split_model

WORKFLOW = ".github/workflows/evals.yml"
REQUIREMENTS = "requirements-eval.txt"
INSTALL = f"pip install -r {REQUIREMENTS}"
INSTALL_WITH_TORCH = f"""pip install uv
          # The CPU build of torch is gigabytes smaller than the one that pip would take.
          uv pip install --system --torch-backend cpu -r {REQUIREMENTS}"""
CACHE_MODELS = f"""
      - name: Cache the models that the checks run
        uses: actions/cache@v5
        with:
          path: ~/.cache/huggingface
          key: models-${{{{ hashFiles('{REQUIREMENTS}', env.GOLDEN) }}}}
          restore-keys: models-"""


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
        typer.Option(
            help="What CI gives pip to install evalcore [default: its git URL, or a wheel]."
        ),
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace files that exist.")] = False,
) -> CommandResult:
    """Write evalcore.toml, a GitHub Actions workflow and what that installs."""
    from evalcore.cli import ci_install

    split_model(judge)
    source, wheel = package or ci_install.git_source(), f".github/{ci_install.wheel_name()}"
    models = [judge, target]
    if (folder / CONFIG_NAME).exists() and not force:
        models = _models_in(load_settings(folder / CONFIG_NAME))
    packages = _model_packages(folder / golden, models)
    values = {
        "golden": golden,
        "baseline": Path(golden).with_name("baseline.json").as_posix(),
        "target": target,
        "judge": judge,
        "package": source or f"./{wheel}",
        "python": "{}.{}".format(*sys.version_info),
    }
    steps = {
        "install": INSTALL_WITH_TORCH if "torch" in packages else INSTALL,
        "cache_models": CACHE_MODELS if packages else "",
    }
    files = {
        CONFIG_NAME: _filled(CONFIG_NAME, values),
        WORKFLOW: _filled("evals.yml", values, **steps),
        REQUIREMENTS: ci_install.requirements(packages).encode(),
    } | ({} if source else {wheel: ci_install.wheel()})
    kept = [name for name in files if (folder / name).exists() and not force]
    written = [name for name in files if name not in kept]
    write_together({folder / name: files[name] for name in written})
    shown = [f"Wrote {name}" for name in written]
    shown += [f"Kept {name}, which --force would replace" for name in kept]
    shown.append(
        f"Next: check the target in {CONFIG_NAME}, try `evalcore run {golden}`, and commit these."
    )
    return CommandResult({"written": written, "kept": kept}, shown)


def _models_in(settings: Settings) -> list[str]:
    """Return the judge and the target that the settings name for a run."""
    named = settings.targets.get(settings.run.target or "")
    return [settings.judge.model or "", named.use if named else settings.run.target or ""]


def _model_packages(golden: Path, models: list[str]) -> set[str]:
    """Name the packages that run local models: the judge, the target, and those of the checks."""
    from evalcore.evals.scorers.registry import checks_of
    from evalcore.formats.golden import load_cases

    cases = load_cases(golden) if golden.exists() else []
    needed = {name for case in cases for c in checks_of(case).values() for name in c.packages}
    return needed | ({"torch", "transformers"} if any(map(is_local, models)) else set())


def _filled(name: str, values: dict[str, str], **steps: str) -> bytes:
    """Fill in a template. Values go in as JSON strings, which TOML and YAML read too."""
    form = _Form((resources.files("evalcore.cli") / "templates" / name).read_text("utf-8"))
    quoted = {key: json.dumps(text, ensure_ascii=False) for key, text in values.items()}
    return form.substitute(quoted | steps).encode()
