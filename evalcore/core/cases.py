"""A golden case: one input, and what a good answer to it must be."""

import re
from collections.abc import Iterable, Mapping, Sequence
from datetime import date
from typing import Any, Literal, Self, get_args

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    JsonValue,
    ValidationError,
    ValidationInfo,
    field_validator,
    model_validator,
)

from evalcore.core.errors import InputError, explain
from evalcore.core.field_names import check_meant_by, unknown_key_error
from evalcore.core.messages import (
    Message,
    Passage,
    ToolCall,
    Turn,
    calls_in,
    is_turn,
    read_messages,
    split_context,
)
from evalcore.core.text import as_text, digest, lookup, storable

Kind = Literal["typical", "edge", "adversarial", "regression"]
Split = Literal["dev", "holdout"]

KINDS: tuple[Kind, ...] = get_args(Kind)
UNCATEGORISED = "Uncategorised"
FAILURE_MODE = "failure_mode"
"""The key in a regression case's metadata that names the shared criterion of its failure mode."""
FORMAT_1_QUESTION = ("input", "history", "context")
FORMAT_1_CHECKS = (
    "expected_output",
    "expected_label",
    "expected_contains",
    "must_not_contain",
    "rubric",
    "scorers",
)
"""The fields that committed baselines were hashed with. These two lists must never change."""
QUESTION_FIELDS = (*FORMAT_1_QUESTION, "tool_results")
"""What a target is given."""
LATER_CHECKS = ("expected_tools", "forbidden_tools", "expected_passages", "shared_criteria")
CHECK_FIELDS = (*FORMAT_1_CHECKS, *LATER_CHECKS)
"""What says whether a response is good."""
ACTION_SCORERS = ("tools", "forbidden_tools", "retrieval")
"""The scorers that check what a system did, and not what it said."""
REFERENCE_SCORERS = ("exact", "structured", "embedding", "bertscore", "consistent", "python")
"""The scorers that are given `expected_output` to compare the answer with, the judge aside."""
READY_CRITERION_NAMES = ("faithful", "answers_question", "declines_without_answer")
"""The judge's built-in criteria. None of them compares the answer with `expected_output`."""


class SharedCriterion(BaseModel):
    """A named requirement of many cases. The judge reads its `rubric`, if it has one."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    name: str = Field(min_length=1)
    version: int | None = Field(None, ge=1)
    rubric: str = ""
    must_not_contain: list[str] = []
    replaces: str | None = None
    """A case's own rubric, in place of which the judge reads this one."""

    @model_validator(mode="after")
    def _checks_something(self) -> Self:
        if not (self.rubric.strip() or self.must_not_contain):
            raise ValueError("needs a rubric, or a phrase that the answer must not say")
        return self

    @property
    def score_names(self) -> tuple[str, str]:
        """What the results call its phrases' score, and the judge's."""
        return f"{self.name} (phrases)", self.name


class Case(BaseModel):
    """One entry of `golden.json`. docs/formats.md describes each field."""

    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True)

    # A plain `[]` as a default is deep-copied, which triples the time to read a case.
    id: str = Field(min_length=1)
    input: JsonValue
    history: list[Turn] = Field(default_factory=list)
    context: JsonValue = None
    tool_results: list[dict[str, JsonValue]] = Field(default_factory=list)
    category: str = UNCATEGORISED
    kind: Kind = "typical"
    expected_output: JsonValue = None
    expected_label: str | None = None
    expected_contains: list[str] = Field(default_factory=list)
    must_not_contain: list[str] = Field(default_factory=list)
    expected_tools: list[dict[str, JsonValue]] = Field(default_factory=list)
    forbidden_tools: list[str] = Field(default_factory=list)
    expected_passages: list[str] = Field(default_factory=list)
    rubric: str | None = None
    scorers: list[dict[str, JsonValue]] = Field(default_factory=list)
    shared_criteria: list[SharedCriterion] = Field(default_factory=list)
    must_pass: bool | None = None
    split: Split | None = None
    origin: str | None = None
    family: str | None = None
    tags: list[str] = Field(default_factory=list)
    metadata: dict[str, JsonValue] = Field(default_factory=dict)
    source: str | None = None
    review_by: date | None = None
    renamed_from: list[str] = Field(default_factory=list)
    """The `id_digest` of each earlier id, by which a baseline still finds the case."""

    @classmethod
    def parse(cls, fields: Mapping[str, Any]) -> Self:
        """Read a case as people write one, in which a blank value is an absent one.

        An unknown key is refused, since it may be an expectation that nothing would check.
        """
        given = {
            key: value
            for key, value in storable(dict(fields)).items()
            if not _is_blank(value) or (key == "input" and value is not None)
        }
        for key in given:
            if key not in cls.model_fields:
                raise unknown_key_error(key, tuple(cls.model_fields), CHECK_FIELDS)
        try:
            return cls.model_validate(given)
        except ValidationError as error:
            raise InputError(explain(error)) from None

    def edit(self, **changes: Any) -> Self:
        """Return a validated copy with these fields changed. With a new id, it is a new case."""
        is_new = changes.get("id", self.id) != self.id
        return self.parse(self.to_json() | ({"renamed_from": []} if is_new else {}) | changes)

    def with_fields_of(self, other: "Case", names: Iterable[str]) -> Self:
        """Return a copy with another case's values of these fields."""
        return self.model_copy(update={name: getattr(other, name) for name in names})

    def to_json(self) -> dict[str, Any]:
        """Return the case as a golden file holds it, without its empty fields."""
        fields = self.model_dump(mode="json", exclude_defaults=True)
        fields |= {"category": self.category, "kind": self.kind}
        return {name: fields[name] for name in type(self).model_fields if name in fields}

    def values_of(self, field: str) -> list[str]:
        """Return what files a case under `tag`, `category`, `kind` or a field of its metadata."""
        own = {"tag": self.tags, "category": [self.category], "kind": [str(self.kind)]}
        if field in own:
            return own[field]
        path = field.removeprefix("metadata.")
        try:
            value = self.metadata[path] if path in self.metadata else lookup(self.metadata, path)
        except LookupError:
            return []
        values = value if isinstance(value, list) else [value]
        return [as_text(each) for each in values if not _is_blank(each)]

    @property
    def messages(self) -> list[Message]:
        """The earlier turns, typed."""
        return read_messages(self.history)

    @property
    def logged_calls(self) -> tuple[ToolCall, ...]:
        """The calls whose results can be replayed. Release 0.1.0 kept them in `context`."""
        calls = tuple(map(ToolCall.parse, self.tool_results))
        return calls or calls_in(split_context(self.context)[1])

    @property
    def has_checks(self) -> bool:
        """Whether anything says what a good answer is."""
        return not self.to_json().keys().isdisjoint(CHECK_FIELDS)

    @property
    def is_matched_exactly(self) -> bool:
        """Whether the reference must be the whole answer, since no other check compares with it."""
        if self.expected_output is None or self.rubric:
            return False
        return not any(_compares_with(self.expected_output, scorer) for scorer in self.scorers)

    @property
    def judged_rubric(self) -> str | None:
        """Its rubric as the judge reads it, which a shared criterion may have reworded."""
        shared = (each for each in self.shared_criteria if each.replaces == self.rubric)
        return self.rubric and next((each.rubric for each in shared), self.rubric)

    @property
    def is_label_whole_answer(self) -> bool:
        """Whether the label is the only thing that the case expects of the answer."""
        reads_text = any(own.get("type") not in ACTION_SCORERS for own in self.scorers)
        others = self.rubric or reads_text or self.expected_contains or self.must_not_contain
        return self.expected_label is not None and self.expected_output is None and not others

    @property
    def misspelt_checks(self) -> dict[str, str]:
        """Map each key of the metadata that reads like an unset check to that check's field."""
        meant = {key: check_meant_by(key, CHECK_FIELDS) for key in self.metadata}
        return {key: name for key, name in meant.items() if name and not getattr(self, name)}

    @property
    def is_critical(self) -> bool:
        """Whether a new failure of this case alone fails the gate."""
        if self.must_pass is None:
            return self.kind in ("regression", "adversarial")
        return self.must_pass

    @property
    def question_hash(self) -> str:
        """Identify what a target is asked."""
        return digest(*self._hashed(FORMAT_1_QUESTION, QUESTION_FIELDS))

    @property
    def content_hash(self) -> str:
        """Identify what decides the outcome. Filing a case differently doesn't change it."""
        return digest(self.question_hash, self._hashed(FORMAT_1_CHECKS, CHECK_FIELDS))[:16]

    def _hashed(self, always: Sequence[str], fields: Sequence[str]) -> list[Any]:
        """Return the values to hash. A field that format 1 lacked counts only where it is set.

        So adding a field leaves every earlier case's hash, and every baseline, as it was.
        """
        values = [getattr(self, name) for name in always]
        later = set(fields).difference(always)
        unhashed = {"shared_criteria": {"__all__": {"version"}}}
        given = self.model_dump(mode="json", include=later, exclude=unhashed, exclude_defaults=True)
        if later and given:
            values.append(given)
        return values

    @field_validator("id", "category", mode="after")
    @classmethod
    def _trim(cls, value: str) -> str:
        return value.strip()

    @field_validator("kind", "split", mode="before")
    @classmethod
    def _fold(cls, value: Any) -> Any:
        return value.strip().lower().replace("held-out", "holdout") if type(value) is str else value

    @field_validator("expected_label", mode="before")
    @classmethod
    def _spell_boolean(cls, value: Any) -> Any:
        return as_text(value) if isinstance(value, bool) else value

    @field_validator("forbidden_tools", mode="after")
    @classmethod
    def _tool_names(cls, listed: list[str]) -> list[str]:
        """Split a cell such as `refund, cancel`, which as one name would forbid nothing."""
        names = (name.strip() for each in listed for name in re.split(r"[,;\n]", each))
        return [name for name in names if name]

    @field_validator(
        "expected_contains", "must_not_contain", "forbidden_tools", "tags", mode="before"
    )
    @classmethod
    def _phrases(cls, value: Any) -> Any:
        phrases = [value] if isinstance(value, str | int | float) else value
        if isinstance(phrases, list):
            return [phrase for phrase in phrases if not _is_blank(phrase)]
        return phrases

    @field_validator("expected_passages", mode="before")
    @classmethod
    def _passages(cls, value: Any) -> Any:
        """Take `{id, text}` by its id, since that is what survives a new chunking of the text."""
        passages = (Passage.parse(each) for each in (value if isinstance(value, list) else [value]))
        return [name for each in passages if (name := each.id or each.text).strip()]

    @field_validator("expected_tools", "tool_results", mode="before")
    @classmethod
    def _calls(cls, value: Any, info: ValidationInfo) -> Any:
        """Write calls in one form, from a tool's name alone or from any vendor's."""
        given = (
            each for each in (value if isinstance(value, list) else [value]) if not _is_blank(each)
        )
        calls = [ToolCall(c.strip()) if isinstance(c, str) else ToolCall.parse(c) for c in given]
        if not all(call.name for call in calls):
            raise ValueError("each call needs a name")
        if info.field_name == "expected_tools":
            if not all(isinstance(call.arguments, dict | None) for call in calls):
                raise ValueError("a call's arguments must be an object")
            if key := next(filter(None, map(_unread_arguments, calls)), None):
                raise ValueError(f"a call's arguments belong under 'arguments', not {key!r}")
            calls = [ToolCall(call.name, call.arguments) for call in calls]
        return [call.to_plain_json() for call in calls]

    @field_validator("history", mode="after")
    @classmethod
    def _turns(cls, turns: list[Turn]) -> list[Turn]:
        if not all(map(is_turn, turns)):
            raise ValueError("each turn needs a role and a content")
        return turns


def id_digest(case_id: str) -> str:
    """Hash a case's earlier id, which is not kept because it may hold a person's name."""
    return digest(case_id)[:16]


def _is_blank(value: Any) -> bool:
    return value is None or (isinstance(value, str) and not value.strip())


def _unread_arguments(call: ToolCall) -> str | None:
    """Return a key that may hold the arguments of a call that seems to have none."""
    fields: dict[str, Any] = (
        call.raw if isinstance(call.raw, dict) and call.arguments is None else {}
    )
    nested = (key for key, value in fields.items() if isinstance(value, dict) and value)
    return next((key for key in nested if "name" not in fields[key] and key != "result"), None)


def _compares_with(reference: JsonValue, scorer: Mapping[str, JsonValue]) -> bool:
    """Whether a listed scorer compares the answer with the case's reference."""
    if scorer.get("type") == "regex":  # A list of accepted answers, which starts with this one.
        return as_text(scorer.get("pattern")).startswith(
            rf"^\s*(?:{re.escape(as_text(reference))}|"
        )
    if scorer.get("type") != "judge":
        return scorer.get("type") in REFERENCE_SCORERS
    criteria = scorer.get("criteria")
    is_ready = isinstance(criteria, list) and all(c in READY_CRITERION_NAMES for c in criteria)
    return bool(scorer.get("rubric")) or not is_ready


def with_extra_as_metadata(fields: Mapping[str, Any]) -> dict[str, Any]:
    """Move a table's further columns into `metadata`, refusing any that reads like a check."""
    known = {key: value for key, value in fields.items() if key in Case.model_fields}
    extra = {k: value for k, value in fields.items() if k not in known and not _is_blank(value)}
    for key in extra:
        if check_meant_by(key, CHECK_FIELDS):
            raise unknown_key_error(key, tuple(Case.model_fields), CHECK_FIELDS)
    metadata = {} if _is_blank(known.get("metadata")) else known["metadata"]
    return known | {"metadata": extra | metadata} if extra and isinstance(metadata, dict) else known
