"""The golden case: one input, and the checks that a good answer must pass.

Baselines store each case's `content_hash`, so adding a field must not change existing hashes. A
field that file format 1 lacked is therefore hashed only when it is set.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from datetime import date
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    JsonValue,
    StringConstraints,
    ValidationError,
    ValidationInfo,
    field_validator,
    model_serializer,
    model_validator,
)

from evalcore.core.errors import InputError, explain
from evalcore.core.field_names import check_meant_by, unknown_key_error
from evalcore.core.messages import (
    Message,
    Passage,
    Response,
    ToolCall,
    Turn,
    calls_in,
    is_turn,
    read_messages,
    split_context,
)
from evalcore.core.text import as_structure, as_text, digest, lookup, storable

Kind = Literal["typical", "edge", "adversarial", "regression"]
Split = Literal["dev", "holdout"]

KINDS: tuple[Kind, ...] = get_args(Kind)
UNCATEGORISED = "Uncategorised"
USUAL_TURNS = 5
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
QUESTION_FIELDS = (*FORMAT_1_QUESTION, "tool_results", "other_tool_results", "scenario")
"""The fields that are sent to a target."""
LATER_CHECKS = (
    *("expected_tools", "forbidden_tools", "expected_passages"),
    *("shared_criteria", "expected_facts"),
)
CHECK_FIELDS = (*FORMAT_1_CHECKS, *LATER_CHECKS)
"""The fields that decide whether a response is good."""
ACTION_SCORERS = ("tools", "forbidden_tools", "retrieval", "state")
"""The scorers that check what a system did, and not what it said."""
REFERENCE_SCORERS = ("exact", "structured", "embedding", "bertscore", "consistent", "python")
"""The scorers, other than the judge, that compare the answer with `expected_output`."""
READY_CRITERION_NAMES = ("faithful", "answers_question", "declines_without_answer")
"""The judge's built-in criteria. None of them compares the answer with `expected_output`."""

_VENDOR_CALL_KEYS = frozenset(
    {"id", "type", "index", "status", "state", "caller", "server_label", "server_name"}
    | {"result", "output", "error", "is_error", "thoughtSignature", "providerMetadata"}
)
"""Keys that vendors put on a tool call, and that an expected call may keep without effect."""


class SharedCriterion(BaseModel):
    """A named requirement that many cases share: a rubric, forbidden phrases, or both."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    name: str = Field(min_length=1)
    version: int | None = Field(None, ge=1)
    rubric: str = ""
    must_not_contain: list[str] = []
    replaces: str | None = None
    """The text of a case's own rubric, if this criterion's rubric is to be used instead."""

    @model_validator(mode="after")
    def _require_a_check(self) -> Self:
        if not (self.rubric.strip() or self.must_not_contain):
            raise ValueError("needs a rubric, or a phrase that the answer must not say")
        return self

    @property
    def fingerprint(self) -> str:
        """A short hash of what the criterion requires."""
        return digest(self.rubric, self.must_not_contain)[:8]

    @property
    def score_names(self) -> tuple[str, str]:
        """The names, in the results, of the forbidden-phrase score and the judge's score."""
        return f"{self.name} (phrases)", self.name


class Fact(BaseModel):
    """Something that a right answer must convey, with other wordings that are accepted for it."""

    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True)

    fact: Annotated[str, StringConstraints(strip_whitespace=True, pattern=r"\w")]
    also: list[str] = []

    @model_validator(mode="before")
    @classmethod
    def _from_text(cls, value: Any) -> Any:
        return value if isinstance(value, dict | Fact) else {"fact": value}

    @field_validator("also", mode="before")
    @classmethod
    def _to_list(cls, value: Any) -> Any:
        return _as_list(value)

    @model_serializer
    def _serialize(self) -> Any:
        return {"fact": self.fact, "also": self.also} if self.also else self.fact

    @classmethod
    def from_line(cls, line: str) -> dict[str, Any]:
        """Parse `fact | another wording`, as facts are typed in the editor or in a spreadsheet."""
        fact, *also = (part.strip() for part in line.split("|"))
        return {"fact": fact, "also": also}

    @property
    def wordings(self) -> list[str]:
        return [self.fact, *self.also]

    @property
    def line(self) -> str:
        return " | ".join(self.wordings)


class JudgedAnswer(BaseModel):
    """A real answer to a case, with a person's verdict. The same answer gets that verdict again."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    output: JsonValue
    verdict: Literal["pass", "fail"]
    tool_calls: list[dict[str, JsonValue]] = []
    criterion: str | None = None
    """The one check or criterion that the verdict is about. None means the whole answer."""
    judged_for: str | None = None
    """The case's `own_hash` at the time. The verdict lapses when that changes."""
    covers: list[str] = []
    """The `fingerprint` of each shared criterion at the time. Later ones still apply."""
    checks_said: Literal["pass", "fail"] | None = None
    """The checks' own verdict at the time."""

    @field_validator("tool_calls", mode="before")
    @classmethod
    def _normalize_calls(cls, value: Any) -> Any:
        return _calls_as_judged(map(ToolCall.parse, value)) if isinstance(value, list) else value

    def is_of(self, response: Response) -> bool:
        """Whether a response is this answer: the same output, with the same calls."""
        texts = (as_text(output).strip() for output in (response.output, self.output))
        given, judged = (as_structure(text) or text for text in texts)
        calls = _calls_as_judged(response.tool_calls)
        return digest(given, calls) == digest(judged, self.tool_calls)

    @property
    def response(self) -> Response:
        return Response(self.output, tuple(map(ToolCall.parse, self.tool_calls)))


class Scenario(BaseModel):
    """The person of a whole conversation, for a simulated user to play."""

    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True)

    goal: str | None = None
    knows: JsonValue = None
    manner: str | None = None
    messages: list[str] = []
    """What the person wrote after their first message, in order."""
    max_turns: int = Field(30, ge=1, le=200)
    transcript: list[Turn] = []
    """The logged conversation. Its calls' results are in the case's `tool_results`."""

    @field_validator("messages", mode="before")
    @classmethod
    def _to_texts(cls, value: Any) -> Any:
        """Accept chat messages too, of which the person's count."""
        listed = _as_list(value)
        if not isinstance(listed, list):
            return listed
        own = (each for each in listed if not is_turn(each) or each["role"] == "user")
        return [as_text(each["content"]) if is_turn(each) else each for each in own]

    @field_validator("transcript", mode="after")
    @classmethod
    def _validate_turns(cls, turns: list[Turn]) -> list[Turn]:
        return _valid_turns(turns)

    @property
    def logged_turns(self) -> list[Message]:
        return read_messages(self.transcript)


class Case(BaseModel):
    """One entry of `golden.json`. docs/formats.md describes each field."""

    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True)

    # A plain `[]` as a default is deep-copied, which triples the time to read a case.
    id: str = Field(min_length=1)
    input: JsonValue
    history: list[Turn] = Field(default_factory=list)
    context: JsonValue = None
    tool_results: list[dict[str, JsonValue]] = Field(default_factory=list)
    other_tool_results: list[dict[str, JsonValue]] = Field(default_factory=list)
    """Lookups from the log's later turns, which are replayed if the target makes them sooner."""
    scenario: Scenario | None = None
    category: str = UNCATEGORISED
    kind: Kind = "typical"
    expected_output: JsonValue = None
    expected_label: str | None = None
    expected_facts: list[Fact] = Field(default_factory=list)
    expected_contains: list[str] = Field(default_factory=list)
    must_not_contain: list[str] = Field(default_factory=list)
    expected_tools: list[dict[str, JsonValue]] = Field(default_factory=list)
    forbidden_tools: list[str] = Field(default_factory=list)
    expected_passages: list[str] = Field(default_factory=list)
    rubric: str | None = None
    scorers: list[dict[str, JsonValue]] = Field(default_factory=list)
    shared_criteria: list[SharedCriterion] = Field(default_factory=list)
    judged_answers: list[JudgedAnswer] = Field(default_factory=list)
    must_pass: bool | None = None
    split: Split | None = None
    origin: str | None = None
    family: str | None = None
    tags: list[str] = Field(default_factory=list)
    metadata: dict[str, JsonValue] = Field(default_factory=dict)
    source: str | None = None
    review_by: date | None = None
    renamed_from: list[str] = Field(default_factory=list)
    """The `id_digest` of each earlier id, so that a baseline still finds a renamed case."""
    widened: dict[str, str] = Field(default_factory=dict)
    """Maps each `content_hash` before a repair that only widened a check to the one after it."""

    @classmethod
    def parse(cls, fields: Mapping[str, Any]) -> Self:
        """Validate a case's fields, treating blank values as absent. Raise InputError if invalid.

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
        """Return a validated copy with these fields changed. A new case has no past of its own."""
        cleared: dict[str, Any] = {}
        if changes.get("id", self.id) != self.id:
            is_other_question = changes.get("input", self.input) != self.input
            past = ("renamed_from", "widened", *(["judged_answers"] if is_other_question else []))
            cleared = dict.fromkeys(past)
        return self.parse(self.to_json() | cleared | changes)

    def with_fields_of(self, other: "Case", names: Iterable[str]) -> Self:
        """Return a copy that takes the named fields from `other`."""
        return self.model_copy(update={name: getattr(other, name) for name in names})

    def to_json(self) -> dict[str, Any]:
        """Serialize the case for a golden file, without its empty fields."""
        fields = self.model_dump(mode="json", exclude_defaults=True)
        fields |= {"category": self.category, "kind": self.kind}
        return {name: fields[name] for name in type(self).model_fields if name in fields}

    def values_of(self, field: str) -> list[str]:
        """Return the case's values for `tag`, `category`, `kind` or a metadata field, as text."""
        built_in = {"tag": self.tags, "category": [self.category], "kind": [str(self.kind)]}
        if field in built_in:
            return built_in[field]
        path = field.removeprefix("metadata.")
        try:
            value = self.metadata[path] if path in self.metadata else lookup(self.metadata, path)
        except LookupError:
            return []
        values = value if isinstance(value, list) else [value]
        return [as_text(each) for each in values if not _is_blank(each)]

    @property
    def messages(self) -> list[Message]:
        """The `history`, parsed into messages."""
        return read_messages(self.history)

    @property
    def logged_calls(self) -> tuple[ToolCall, ...]:
        """The logged tool calls with their results. Release 0.1.0 stored them in `context`."""
        calls = tuple(map(ToolCall.parse, self.tool_results))
        return calls or calls_in(split_context(self.context)[1])

    @property
    def has_checks(self) -> bool:
        """Whether any of the fields that check a response is set."""
        return not self.to_json().keys().isdisjoint(CHECK_FIELDS)

    @property
    def checks_text(self) -> bool:
        """Whether any check reads what the target says, and not only what it does."""
        actions = {"expected_tools", "forbidden_tools", "expected_passages", "scorers"}
        others = self.to_json().keys() & set(CHECK_FIELDS) - actions
        return bool(others) or any(
            s.get("type") not in (*ACTION_SCORERS, "python") for s in self.scorers
        )

    @property
    def expected_turns(self) -> int:
        """How many messages the person is likely to send."""
        if self.scenario is None:
            return 1
        return min(self.scenario.max_turns, 1 + (len(self.scenario.messages) or USUAL_TURNS))

    @property
    def reference_scorers(self) -> set[str]:
        """The types of the checks that stand for `expected_output`, as its key facts do.

        A rubric counts as "judge".
        """
        if self.expected_output is None:
            return set()
        listed = (s for s in self.scorers if _compares_with_reference(self.expected_output, s))
        implied = {"judge": self.rubric, "facts": self.expected_facts}
        return {str(each["type"]) for each in listed} | {name for name in implied if implied[name]}

    @property
    def is_matched_exactly(self) -> bool:
        """Whether the answer must equal `expected_output`, since no other check uses that field."""
        return self.expected_output is not None and not self.reference_scorers

    @property
    def judged_rubric(self) -> str | None:
        """The rubric that the judge gets: the case's own, unless a shared criterion replaces it."""
        shared = (each for each in self.shared_criteria if each.replaces == self.rubric)
        return self.rubric and next((each.rubric for each in shared), self.rubric)

    @property
    def is_label_whole_answer(self) -> bool:
        """Whether the label is the only thing that the case expects of the answer."""
        reads_text = any(scorer.get("type") not in ACTION_SCORERS for scorer in self.scorers)
        phrases = self.expected_facts or self.expected_contains or self.must_not_contain
        others = self.rubric or reads_text or phrases
        return self.expected_label is not None and self.expected_output is None and not others

    @property
    def misspelt_checks(self) -> dict[str, str]:
        """Map each metadata key that resembles an unset check field to that field's name."""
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
        """A hash of the fields that are sent to a target."""
        return digest(*self._values_to_hash(FORMAT_1_QUESTION, QUESTION_FIELDS))

    @property
    def content_hash(self) -> str:
        """A hash of the question and the checks. Category, tags and metadata don't affect it."""
        return digest(self.question_hash, self._values_to_hash(FORMAT_1_CHECKS, CHECK_FIELDS))[:16]

    @property
    def own_hash(self) -> str:
        """The `content_hash` without shared criteria, which have versions of their own."""
        return self.model_copy(update={"shared_criteria": []}).content_hash

    def is_comparable_with(self, content_hash: str) -> bool:
        """Whether the case has this content, or has only been widened by repairs since it had."""
        return self.content_hash in (content_hash, self.widened.get(content_hash))

    @property
    def valid_judged_answers(self) -> list[JudgedAnswer]:
        """The judged answers that no later edit of the input or the expectations has outdated."""
        current = self.own_hash if self.judged_answers else ""
        return [each for each in self.judged_answers if each.judged_for in (None, current)]

    def verdicts_on(self, response: Response) -> dict[str | None, JudgedAnswer]:
        """Return people's verdicts on a response, by criterion. None is for the whole answer."""
        return {each.criterion: each for each in self.valid_judged_answers if each.is_of(response)}

    def _values_to_hash(self, always: Sequence[str], fields: Sequence[str]) -> list[Any]:
        """Return the values of the `always` fields, and of any other of `fields` that is set."""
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
    def _normalize_choice(cls, value: Any) -> Any:
        return value.strip().lower().replace("held-out", "holdout") if type(value) is str else value

    @field_validator("expected_label", mode="before")
    @classmethod
    def _boolean_to_text(cls, value: Any) -> Any:
        return as_text(value) if isinstance(value, bool) else value

    @field_validator("forbidden_tools", mode="after")
    @classmethod
    def _split_tool_names(cls, listed: list[str]) -> list[str]:
        """Split a value such as `refund, cancel`, which as a single name would forbid nothing."""
        names = (name.strip() for each in listed for name in re.split(r"[,;\n]", each))
        return [name for name in names if name]

    @field_validator(
        *("expected_facts", "expected_contains", "must_not_contain", "forbidden_tools", "tags"),
        mode="before",
    )
    @classmethod
    def _to_list(cls, value: Any) -> Any:
        return _as_list(value)

    @field_validator("expected_passages", mode="before")
    @classmethod
    def _normalize_passages(cls, value: Any) -> Any:
        """Reduce each passage to its id, which survives rechunking, or else to its text."""
        passages = (Passage.parse(each) for each in (value if isinstance(value, list) else [value]))
        return [name for each in passages if (name := each.id or each.text).strip()]

    @field_validator("expected_tools", "tool_results", "other_tool_results", mode="before")
    @classmethod
    def _normalize_calls(cls, value: Any, info: ValidationInfo) -> Any:
        """Normalize tool calls, which may be bare tool names or in any vendor's format."""
        given = (
            each for each in (value if isinstance(value, list) else [value]) if not _is_blank(each)
        )
        calls = [ToolCall(c.strip()) if isinstance(c, str) else ToolCall.parse(c) for c in given]
        if not all(call.name for call in calls):
            raise ValueError("each call needs a name")
        if info.field_name == "expected_tools":
            if not all(isinstance(call.arguments, dict | None) for call in calls):
                raise ValueError("a call's arguments must be an object")
            if keys := [key for call in calls for key in _ignored_keys(call)]:
                raise ValueError(f"a call has 'name' and 'arguments', not {keys[0]!r}")
            calls = [ToolCall(call.name, call.arguments) for call in calls]
        return [call.to_plain_json() for call in calls]

    @field_validator("history", mode="after")
    @classmethod
    def _validate_turns(cls, turns: list[Turn]) -> list[Turn]:
        return _valid_turns(turns)


def _valid_turns(turns: list[Turn]) -> list[Turn]:
    if not all(map(is_turn, turns)):
        raise ValueError("each turn needs a role and a content")
    return turns


def id_digest(case_id: str) -> str:
    """Hash a case's earlier id, which is not kept because it may hold a person's name."""
    return digest(case_id)[:16]


def _is_blank(value: Any) -> bool:
    return value is None or (isinstance(value, str) and not value.strip())


def _calls_as_judged(calls: Iterable[ToolCall]) -> list[Turn]:
    """Reduce tool calls to their names and arguments, and whether they failed."""
    return [
        ToolCall(c.name, c.arguments, error=c.error and "failed").to_plain_json() for c in calls
    ]


def _as_list(value: Any) -> Any:
    """Wrap a single value in a list, and drop blank values."""
    items = [value] if isinstance(value, str | int | float) else value
    return [item for item in items if not _is_blank(item)] if isinstance(items, list) else items


def _ignored_keys(call: ToolCall) -> list[str]:
    """Return the keys of a call, as it was written, that parsing ignored and no vendor adds."""
    fields = call.raw if isinstance(call.raw, dict) else {}
    return [
        key
        for key, value in fields.items()
        if key not in _VENDOR_CALL_KEYS and not _is_blank(value)
        if ToolCall.parse({k: v for k, v in fields.items() if k != key}) == call
    ]


def _compares_with_reference(reference: JsonValue, scorer: Mapping[str, JsonValue]) -> bool:
    """Whether a listed scorer compares the answer with the case's reference."""
    if scorer.get("type") == "regex":  # A list of accepted answers, the reference first.
        return as_text(scorer.get("pattern")).startswith(
            rf"^\s*(?:{re.escape(as_text(reference))}|"
        )
    if scorer.get("type") != "judge":
        return scorer.get("type") in REFERENCE_SCORERS
    criteria = scorer.get("criteria")
    is_ready = isinstance(criteria, list) and all(c in READY_CRITERION_NAMES for c in criteria)
    return bool(scorer.get("rubric")) or not is_ready


def with_extra_as_metadata(fields: Mapping[str, Any]) -> dict[str, Any]:
    """Move a row's unknown columns into `metadata`. Raise InputError if one resembles a check."""
    known = {key: value for key, value in fields.items() if key in Case.model_fields}
    extra = {k: value for k, value in fields.items() if k not in known and not _is_blank(value)}
    for key in extra:
        if check_meant_by(key, CHECK_FIELDS):
            raise unknown_key_error(key, tuple(Case.model_fields), CHECK_FIELDS)
    metadata = {} if _is_blank(known.get("metadata")) else known["metadata"]
    return known | {"metadata": extra | metadata} if extra and isinstance(metadata, dict) else known
