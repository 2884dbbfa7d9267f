"""promptfoo's CSV rows, as the tests that a configuration would hold."""

import re
from typing import Any

from evalcore.core.text import as_text

SPECIAL_COLUMNS = ("__expected", "__description", "__metadata")
SIMILARITY = 0.8
"""The threshold of `similar` in a cell. A configuration has another default."""
ALIASES = {"grade": "llm-rubric", "fn": "javascript", "eval": "javascript"}

_TYPES = (
    r"(?:is|i?contains|context|model-graded|rouge|trace|perplexity)-[a-z-]+|trajectory:[a-z-]+"
    r"|similar(?::(?:cosine|dot|euclidean))?|i?contains|equals|regex|starts-with|llm-rubric|g-eval"
    r"|factuality|javascript|python|ruby|webhook|levenshtein|latency|cost|perplexity|bleu|gleu|pi"
    r"|meteor|classifier|moderation|guardrails|answer-relevance|conversation-relevance|select-best"
    r"|max-score|finish-reason|word-count|tool-call-f1|skill-used|search-rubric|agent-rubric"
)
_NEEDING_A_VALUE = rf"(?:{'|'.join(ALIASES)}|promptfoo|[a-z][a-z0-9]*(?:-[a-z0-9]+)+)(?=[:(])"
"""Any hyphenated name before a colon counts, since each promptfoo release adds types."""
_TYPED_CELL = re.compile(
    rf"((?:not-)?(?:{_TYPES}|{_NEEDING_A_VALUE}))(?:\((\d+(?:\.\d+)?)\))?(?::(.*))?", re.DOTALL
)
_ITEM = re.compile(r'[\s,]*+(?:"((?:[^"\\]|\\.|"")*+)"\s*+(?=,|\Z)|([^",][^,]*+)|\Z)', re.DOTALL)


def from_row(cells: dict[str, Any]) -> dict[str, Any]:
    """Convert a CSV row to a test."""
    test: dict[str, Any] = {"vars": {}, "assert": [], "metadata": {}, "options": {}}
    thresholds = {}
    for column, value in cells.items():
        text, name = as_text(value), column.removeprefix("__").lower()
        if not column.startswith("__"):
            test["vars"][column] = value
        elif not text.strip():
            continue
        elif name.startswith("expected"):
            test["assert"].append(_assertion(text.strip()))
        elif name.startswith("metadata:"):
            items = [item.strip().replace("\\,", ",") for item in re.split(r"(?<!\\),", text)]
            key = column.partition(":")[2]
            test["metadata"][key.removesuffix("[]")] = items if key.endswith("[]") else text
        elif target := re.fullmatch(r"config:__expected(\d{0,4}):threshold", name):
            thresholds[int(target[1] or 1)] = _number(text.strip())
        elif name in ("prefix", "suffix"):
            test["options"][name] = text
        elif name == "metric":
            test["metadata"][name] = text
        else:
            test[name if name in ("description", "threshold") else column] = text
    for number, assertion in enumerate(test["assert"], 1):
        if number in thresholds:
            assertion["threshold"] = thresholds[number]
    return test


def cell_warnings(cells: dict[str, Any]) -> list[str]:
    """Warn of each exact answer that starts like a type of check, as `status: ok` does."""
    texts = [as_text(v).strip() for k, v in cells.items() if k.lower().startswith("__expected")]
    return [
        f"{start[0]!r} is not a type of check, so the whole cell is the exact answer."
        for text in texts
        if not _TYPED_CELL.fullmatch(text) and (start := re.match(r"[a-z]\w*(?=:(?!//))", text))
    ]


def split_phrases(text: str) -> list[str] | None:
    """Split a list of phrases at its commas, or return None if its quotes are broken.

    Double quotes keep a comma in a phrase, and stray commas make no empty phrase.
    """
    phrases, place = [], 0
    while place < len(text):
        if not (item := _ITEM.match(text, place)):
            return None
        quoted, bare = item.groups()
        if quoted is not None:
            phrases.append(re.sub(r'\\["\\]|""', lambda escape: escape[0][1], quoted))
        elif bare:
            phrases.append(bare.strip())
        place = item.end()
    return phrases


def _assertion(cell: str) -> dict[str, Any]:
    """Read `type:value` or `type(threshold):value`. Anything else is an exact match."""
    typed = _TYPED_CELL.fullmatch(cell)
    if not typed:
        return {"type": "equals", "value": cell}
    kind, value = ALIASES.get(typed[1], typed[1]), (typed[3] or "").strip()
    assertion: dict[str, Any] = {"type": kind, "value": value}
    if kind.endswith(("contains-all", "contains-any")):
        assertion["value"] = split_phrases(value) or value
    if typed[2] or kind.startswith("similar"):
        assertion["threshold"] = float(typed[2] or SIMILARITY)
    return assertion


def _number(text: str) -> float | str:
    return float(text) if re.fullmatch(r"\d*\.?\d+", text) else text
