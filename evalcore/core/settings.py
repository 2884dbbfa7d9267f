"""The settings in `evalcore.toml`, which the app and CI share, and the workspace's location."""

import getpass
import os
import re
import tomllib
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, JsonValue, ValidationError, model_validator

from evalcore.core.disk import read_text
from evalcore.core.errors import InputError, explain

CONFIG_NAME = "evalcore.toml"
_PACKAGE = Path(__file__).parents[1]
APP_FOLDER = _PACKAGE / "_app" if (_PACKAGE / "_app").exists() else _PACKAGE.parent
"""The folder of app.py, pages/, .streamlit/ and data/, in an installed wheel or a checkout."""

MAX_SETTINGS_BYTES = 1024**2
MAX_NESTING = 100
_DEEP_KEY = re.compile(
    rf"""(?:\.[ \t]*+(?:[\w-]++|"[^"\n]*+"|'[^'\n]*+')[ \t]*+){{{MAX_NESTING}}}"""
)

Share = Annotated[float, Field(ge=0, le=1)]
Points = Annotated[float, Field(ge=0, le=100)]
Positive = Annotated[float, Field(gt=0)]
Scale = Literal["pass-fail", "0-10", "choices"]
GateRule = Literal["confirmed", "fixed", "significant"]
DEFAULT_THRESHOLD = 0.90


class Section(BaseModel):
    """A table of `evalcore.toml`. Unknown keys are refused, since a typo would loosen a gate."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    def override(self, **options: Any) -> Self:
        """Return a copy in which each option that isn't None replaces its setting."""
        given = {name: value for name, value in options.items() if value is not None}
        try:
            return self.model_validate(self.model_dump(exclude_unset=True) | given)
        except ValidationError as error:
            raise InputError(explain(error)) from None


class TargetSettings(Section):
    """A named system under test. `system` and `template` are paths of prompt files.

    `tools` holds a model's tool definitions, or the path of a JSON file of them.
    """

    use: str
    description: str = ""
    system: str | None = None
    template: str | None = None
    max_tokens: int = Field(4096, gt=0)
    tools: list[dict[str, JsonValue]] | str = []
    tool_factory: str | None = None
    """`FILE:FUNCTION`, which makes a model's tools anew for each trial."""
    max_steps: int = Field(10, ge=1)
    """The most model calls for one answer. Each round of tool results needs another call."""
    parameters: dict[str, JsonValue] = {}
    """Extra fields of a model's request, such as `temperature`."""
    headers_from_env: dict[str, str] = {}
    output_path: str | None = None
    error_is_answer: bool = False
    """Whether an endpoint's `{"error": ...}` is its answer, to be checked like any other."""


class JudgeSettings(Section):
    """The judge model, and its default scale and threshold."""

    model: str | None = None
    instructions: str = ""
    scale: Scale = "pass-fail"
    choices: dict[str, Share] = {}
    pass_mark: Share | None = None
    always: bool = False


class SimulatorSettings(Section):
    """The hosted model that plays the person in scenarios. By default, logged messages do."""

    model: str | None = None


class RunSettings(Section):
    """A run's trials, concurrency, time limits, budget and caching."""

    target: str | None = None
    trials: int = Field(1, ge=1)
    concurrency: int = Field(8, ge=1)
    timeout: Positive = 120
    retry_for: float = Field(30, ge=0)
    max_cost: Positive | None = None
    cache: bool | None = None
    """True reuses all models' cached replies, and False none. By default, all but the target's."""
    batch: bool = False


class GateSettings(Section):
    """When a run fails. Drops are in percentage points."""

    threshold: Share | None = None
    """The lowest pass rate. Unset, the default applies only to cases that a baseline lacks."""
    baseline: str | None = None
    rule: GateRule = "confirmed"
    max_drop: Points = 2
    max_category_drop: Points = 5
    alpha: float = Field(0.05, gt=0, lt=1)
    max_errors: int = Field(0, ge=0)
    every_trial: bool = False
    """Whether a case that fails any trial counts as failed."""
    min_scores: dict[str, Share] = {}
    """The lowest allowed mean score of a scorer or a criterion, by its name."""
    max_latency_ms: Positive | None = None
    """The limit on the target's 95th percentile latency."""
    max_cost_per_case: Positive | None = None
    """The limit on the mean cost of the target's answers, in US dollars."""


class ProductionSettings(Section):
    """How a refresh scores new logs."""

    sample: int = Field(300, ge=0, le=100_000)
    hosted_judge: bool = False
    """Whether logs may be sent to a hosted judge. `max_cost` limits each refresh, in US dollars."""
    max_cost: Positive | None = None

    @model_validator(mode="after")
    def _require_limit(self) -> Self:
        if self.hosted_judge and not self.max_cost:
            raise ValueError("hosted_judge needs a max_cost")
        return self


class Price(Section):
    """A model's price, in US dollars per million tokens."""

    input: float = Field(ge=0)
    output: float = Field(ge=0)


class ModelSettings(Section):
    """What one model's server accepts, where that differs from its provider's own."""

    json_mode: Literal["json_schema", "json_object", "none"] = "json_schema"
    api: Literal["chat", "responses"] | None = None
    """Which of OpenAI's APIs to call. The default is chat, until the server asks for the other."""
    token_limit: Literal["max_completion_tokens", "max_tokens"] = "max_completion_tokens"


class TopicSettings(Section):
    """Which chat model names topics. Without one, keywords do."""

    namer: str | None = None


class RedactionSettings(Section):
    """Extra kinds of personal data to redact: a regular expression for each placeholder name."""

    patterns: dict[str, str] = {}


class SourceSettings(Section):
    """A project on a tracing platform, which logs are pulled from and cases are pushed to."""

    platform: Literal["langfuse", "langsmith", "phoenix"]
    url: str | None = None
    project: str = "default"
    """Unused for Langfuse, whose keys belong to one project."""
    environment: str | None = Field(None, min_length=1)
    """The one Langfuse environment to pull. By default, all but Langfuse's own are pulled."""
    env_prefix: str | None = None
    """Replaces the platform's name in the API keys' environment variables: `EU_SECRET_KEY`."""
    sample: float = Field(1, gt=0, le=1)
    seed: int = Field(0, ge=0)
    scale: str | None = Field(None, pattern=r"^-?\d+-\d+$")
    """The worst and the best feedback score, such as `1-5`."""
    feedback_days: int = Field(14, ge=0, le=365)
    """How far before the last pull to look for late spans and, on Phoenix, for late feedback."""
    dataset: str | None = Field(None, min_length=1)


class RepositorySettings(Section):
    """The git repository that holds the set, and whose CI runs it."""

    url: str = Field(pattern=r"^[^-]")
    branch: str = "main"
    folder: str = "evals"
    github: str | None = Field(None, pattern=r"^[\w.-]+/[\w.-]+$")
    """`OWNER/NAME`, where the URL doesn't show it, as on GitHub Enterprise."""
    api_url: str | None = None
    app_url: str | None = None
    """Where the team opens the app, for the link in a pull request's comment."""


class LoginSettings(Section):
    """Who has which role: email addresses, or `*@example.com` for a whole domain."""

    admins: list[str] = []
    reviewers: list[str] = []
    viewers: list[str] = []
    trust_every_email: bool = False
    """For a provider that sends no `email_verified` claim, and whose addresses you control."""


class WritingSettings(Section):
    """Which model drafts expectations and writes paraphrases."""

    model: str = "local:HuggingFaceTB/SmolLM2-360M-Instruct"


class Settings(Section):
    """All of `evalcore.toml`. Paths in it are relative to `root`, the folder that holds it."""

    root: Path = Path()
    file: Path = Path(CONFIG_NAME)
    targets: dict[str, TargetSettings] = {}
    judge: JudgeSettings = JudgeSettings()
    simulator: SimulatorSettings = SimulatorSettings()
    run: RunSettings = RunSettings()
    gate: GateSettings = GateSettings()
    production: ProductionSettings = ProductionSettings()
    prices: dict[str, Price] = {}
    models: dict[str, ModelSettings] = {}
    scorers: dict[str, str] = {}
    sources: dict[str, SourceSettings] = {}
    topics: TopicSettings = TopicSettings()
    writer: WritingSettings = WritingSettings()
    redaction: RedactionSettings = RedactionSettings()
    repository: RepositorySettings | None = None
    login: LoginSettings | None = None

    def overriding(self, **sections: dict[str, Any]) -> Self:
        """Return a copy with overrides by section, such as `run={"trials": 3}`. None is ignored."""
        changed = {name: getattr(self, name).override(**given) for name, given in sections.items()}
        return self.model_copy(update=changed)

    @property
    def without_judge(self) -> Self:
        return self.model_copy(update={"judge": self.judge.model_copy(update={"model": None})})

    @property
    def baseline_path(self) -> Path | None:
        return self.root / self.gate.baseline if self.gate.baseline else None


def current_user() -> str:
    """Return the GitHub Actions actor or the operating system's user name, or "unknown"."""
    with suppress(OSError, KeyError):
        return os.environ.get("GITHUB_ACTOR") or getpass.getuser()
    return "unknown"


def workspace_folder(given: str | Path | None = None) -> Path:
    """Return the workspace's folder, which is created on first use and ignored by git."""
    folder = Path(given or os.environ.get("EVALCORE_WORKSPACE") or ".evalcore").expanduser()
    try:
        folder.mkdir(parents=True, exist_ok=True)
        if not any(folder.iterdir()):
            (folder / ".gitignore").write_text("*\n", encoding="utf-8")
    except OSError as error:
        raise InputError(f"Can't use {folder} as a workspace: {error.strerror}.") from None
    return folder.resolve()


def load_settings(given: str | Path | None = None, workspace: Path | None = None) -> Settings:
    """Read the given file, or else `evalcore.toml` from the current folder or the workspace."""
    usual = [folder / CONFIG_NAME for folder in (Path(), workspace) if folder]
    chosen = given or os.environ.get("EVALCORE_CONFIG") or next(filter(Path.exists, usual), None)
    if chosen is None:
        return Settings(root=Path.cwd(), file=Path.cwd() / CONFIG_NAME)
    path = Path(chosen)
    tables = _parse_toml(read_text(path, MAX_SETTINGS_BYTES), path)
    try:
        return Settings.model_validate(
            tables | {"root": path.resolve().parent, "file": path.resolve()}
        )
    except ValidationError as error:
        raise InputError(f"{path}: {explain(error)}") from None


def _parse_toml(text: str, path: Path) -> dict[str, Any]:
    """Parse a settings file. Raise InputError if it is invalid or nested too deeply."""
    too_deep = InputError(f"{path} is nested more deeply than the limit of {MAX_NESTING} levels.")
    if _DEEP_KEY.search(text):  # The parser's memory is quadratic in a key's depth.
        raise too_deep
    try:
        tables = tomllib.loads(text)
    except RecursionError:
        raise too_deep from None
    except ValueError as error:
        raise InputError(f"{path} is not valid TOML: {error}") from None
    level: list[Any] = [tables]
    for _ in range(MAX_NESTING):
        groups = (each.values() if isinstance(each, dict) else each for each in level)
        level = [item for group in groups for item in group if isinstance(item, dict | list)]
    if level:
        raise too_deep
    return tables
