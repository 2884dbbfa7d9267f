"""`evalcore init`: the settings, workflow, wheel and requirements that run a golden set in CI."""

import base64
import hashlib
import io
import json
import sys
import zipfile
from collections.abc import Iterable
from importlib import metadata, resources
from pathlib import Path
from string import Template
from typing import Annotated

import typer

import evalcore
from evalcore.cli.invocation import CommandResult, Invocation, is_terminal, require_target
from evalcore.core.disk import read_text, write_together
from evalcore.core.errors import CannotMeasureError
from evalcore.core.settings import CONFIG_NAME, Settings, load_settings
from evalcore.core.text import count, listing
from evalcore.evals import runner
from evalcore.evals.plan import Plan
from evalcore.evals.scorers.registry import checks_of
from evalcore.evals.targets import resolve_target
from evalcore.formats.baseline import Baseline
from evalcore.formats.golden import load_cases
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
JUDGE, TRIALS = "anthropic:claude-haiku-5-5", 3
DISTRIBUTION = "evalcore-studio"
RUN_REQUIREMENTS = (
    "anthropic babel filelock genai-prices httpx2 jsonschema py3langid pydantic pystemmer regex "
    "python-dateutil rich stop-words text2num typer"
)
"""The packages that running a golden file imports, unless it uses a local model."""


class _Template(Template):
    delimiter = "@@"  # Workflows are full of dollar signs.


def init(
    cli: Invocation,
    folder: Annotated[Path, typer.Argument(help="The repository's top folder.")] = Path(),
    golden: Annotated[str, typer.Option(help="The golden file, from there.")] = "evals/golden.json",
    target: Annotated[str, typer.Option(help="What to test.")] = "python:bot.py:answer",
    judge: Annotated[
        str | None, typer.Option(help=f"The judge [default: {JUDGE}, if a case needs one].")
    ] = None,
    package: Annotated[
        str | None,
        typer.Option(
            help="What CI gives pip to install evalcore [default: its git URL, or a wheel]."
        ),
    ] = None,
    baseline: Annotated[
        bool | None,
        typer.Option(
            "--baseline/--no-baseline",
            help="Run the target three times a case, for the baseline [default: ask].",
            show_default=False,
        ),
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace files that exist.")] = False,
) -> CommandResult:
    """Write evalcore.toml, a GitHub Actions workflow and what that installs."""
    cases = load_cases(folder / golden) if (folder / golden).exists() else []
    checks = [check for case in cases for check in checks_of(case).values()]
    has_judge = judge or not cases or any(check.uses_judge for check in checks)
    split_model(judge := judge or JUDGE)
    source, wheel = package or git_source(), f".github/{wheel_name()}"
    models = [judge, target]
    if (folder / CONFIG_NAME).exists() and not force:
        models = _models_in(load_settings(folder / CONFIG_NAME))
    packages = {name for check in checks for name in check.packages}
    packages |= {"torch", "transformers"} if any(map(is_local, models)) else set()
    if any(case.scenario is not None for case in cases):
        from evalcore.evals.scenarios.logged_user import PACKAGES

        packages.update(PACKAGES)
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
        CONFIG_NAME: _render(CONFIG_NAME, values, no_judge="" if has_judge else "# "),
        WORKFLOW: _render("evals.yml", values, **steps),
        REQUIREMENTS: pinned_requirements(packages).encode(),
    } | ({} if source else {wheel: build_wheel()})
    kept = [name for name in files if (folder / name).exists() and not force]
    written = [name for name in files if name not in kept]
    write_together({folder / name: files[name] for name in written})
    shown = [f"Wrote {name}" for name in written]
    shown += [f"Kept {name}, which --force would replace" for name in kept]
    path = folder / values["baseline"]
    if baseline is None and is_terminal() and cases and not path.exists():
        question = f"Measure the baseline now? It calls the target {TRIALS} times for each case."
        baseline = typer.confirm(question, default=True, err=True)
    document: dict[str, object] = {"written": written, "kept": kept}
    if baseline:
        document["baseline"] = found = _measure_baseline(cli, folder, golden, values["baseline"])
        shown.append(f"Wrote {values['baseline']}, from {TRIALS} trials of each case.")
        shown += [f"Already {kind}: {listing(ids, 30)}" for kind, ids in found.items() if ids]
        shown.append("Next: commit these files.")
    else:
        shown.append(
            f"Next: check the target in {CONFIG_NAME}, measure the baseline with "
            "`evalcore init --baseline`, and commit these files."
        )
    return CommandResult(document, shown)


def _measure_baseline(
    cli: Invocation, folder: Path, golden: str, name: str
) -> dict[str, list[str]]:
    """Write a baseline and name it in the settings. Return the ids of failing and varying cases."""
    import tomlkit

    settings = load_settings(folder / CONFIG_NAME).overriding(run={"trials": TRIALS})
    target = resolve_target(require_target(settings), settings)
    results = runner.run(
        Plan(load_cases(folder / golden), target, settings, cli.folder), cli.progress
    )
    if erred := [result for result in results.cases if result.status == "error"]:
        raise CannotMeasureError(
            f"The other files are written, but no baseline: {count(len(erred), 'case')} ended in "
            f"an error, such as {erred[0].id}. {erred[0].error}"
        )
    document = tomlkit.parse(read_text(settings.file))
    document.setdefault("gate", tomlkit.table())["baseline"] = name
    toml = tomlkit.dumps(document).encode()
    write_together({folder / name: Baseline.of(results).to_bytes(), settings.file: toml})
    return {
        "failing": [each.id for each in results.cases if not each.passes],
        "varying": results.flaky,
    }


def _models_in(settings: Settings) -> list[str]:
    """Return the judge and the target that the settings name for a run."""
    named = settings.targets.get(settings.run.target or "")
    return [settings.judge.model or "", named.use if named else settings.run.target or ""]


def _render(name: str, values: dict[str, str], **steps: str) -> bytes:
    """Render a template. Values are quoted as JSON strings, which are valid in TOML and YAML."""
    template = _Template((resources.files("evalcore.cli") / "templates" / name).read_text("utf-8"))
    quoted = {key: json.dumps(text, ensure_ascii=False) for key, text in values.items()}
    return template.substitute(quoted | steps).encode()


def git_source() -> str | None:
    """Return the VCS URL that pip installed this package from (PEP 610), if CI can reach it."""
    origin = json.loads(metadata.distribution(DISTRIBUTION).read_text("direct_url.json") or "{}")
    if "vcs_info" not in origin or origin["url"].startswith("file:"):
        return None
    return "{vcs}+{url}@{commit_id}".format(url=origin["url"], **origin["vcs_info"])


def wheel_name() -> str:
    return f"{_name_and_version()}-py3-none-any.whl"


def build_wheel() -> bytes:
    """Pack the installed package as a wheel. The same code always gives the same bytes.

    A build backend can't do this, since the source tree may be gone after the install.
    """
    package, info = Path(evalcore.__file__).parent, f"{_name_and_version()}.dist-info"
    files = {
        path.relative_to(package.parent).as_posix(): path.read_bytes()
        for path in sorted(package.rglob("*"))
        if path.is_file() and {"__pycache__", "_app"}.isdisjoint(path.relative_to(package).parts)
    }
    for name in ("METADATA", "WHEEL", "entry_points.txt"):
        files[f"{info}/{name}"] = (
            metadata.distribution(DISTRIBUTION).read_text(name) or ""
        ).encode()
    record = "".join(f"{name},sha256={_digest(data)},{len(data)}\n" for name, data in files.items())
    files[f"{info}/RECORD"] = f"{record}{info}/RECORD,,\n".encode()
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, data in files.items():
            archive.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED)
    return buffer.getvalue()


def pinned_requirements(extra: Iterable[str]) -> str:
    """Pin the packages that a run needs, and their dependencies, to the installed versions.

    The dependencies of torch vary with its build, so they are left to the installer.
    """
    from packaging.requirements import Requirement
    from packaging.utils import canonicalize_name
    from packaging.version import Version

    pins, waiting = {}, [Requirement(name) for name in (*RUN_REQUIREMENTS.split(), *extra)]
    while waiting:
        wanted = waiting.pop()
        installed = metadata.distribution(wanted.name)
        pins[canonicalize_name(wanted.name)] = Version(installed.version).public
        waiting += [
            need
            for need in map(Requirement, installed.requires or ())
            if wanted.name != "torch" and canonicalize_name(need.name) not in pins
            if not need.marker
            or any(need.marker.evaluate({"extra": e}) for e in {"", *wanted.extras})
        ]
    lines = "".join(f"{name}=={version}\n" for name, version in sorted(pins.items()))
    return f"# What evalcore {metadata.version(DISTRIBUTION)} needs to run a golden file.\n{lines}"


def _name_and_version() -> str:
    return f"{DISTRIBUTION.replace('-', '_')}-{metadata.version(DISTRIBUTION)}"


def _digest(data: bytes) -> str:
    return base64.urlsafe_b64encode(hashlib.sha256(data).digest()).decode().rstrip("=")
