"""The versions of the scoring rules. A run and its baseline are compared only where they agree.

When a change makes a check decide the same response differently, increase `SCORING_VERSION` and add
a function to `_CHANGES` that names the affected checks of a result.
"""

from collections.abc import Callable, Iterator

from evalcore.core.cases import ACTION_SCORERS
from evalcore.core.classification import label_field
from evalcore.core.results import CaseResult
from evalcore.core.text import as_structure
from evalcore.evals.scorers.registry import LABEL_CHECK

SCORING_VERSION = 2


def changed_checks(result: CaseResult, since: int) -> set[str]:
    """Name the checks of a result that version `since` would have decided by other rules."""
    later = (changes for version, changes in _CHANGES.items() if version > since)
    return {name for changes in later for name in changes(result)}


def _changed_in_version_2(result: CaseResult) -> Iterator[str]:
    """Yield the checks of a result that version 1 decided differently.

    Version 1 skipped some labels and references, read fewer response formats, compared JSON in a
    text as text, and had other methods for numbers and support, and a lower BERTScore threshold.
    """
    case = result.case
    for scorer in case.scorers:
        is_stricter = scorer.get("type") == "bertscore" and "pass_mark" not in scorer
        if is_stricter or scorer.get("type") in ("grounded", "consistent", "number"):
            yield str(scorer.get("name", scorer["type"]))
    implies_label = case.expected_label is not None and LABEL_CHECK not in case.scorers
    is_bare = any(label_field(trial.output) is None for trial in result.trials)
    if implies_label and is_bare and not case.is_label_whole_answer:
        yield "label"
    lists_scorer = any(scorer.get("type") not in ACTION_SCORERS for scorer in case.scorers)
    is_implied = "exact" in result.scores and "exact" not in case.reference_scorers
    is_json_text = isinstance(case.expected_output, str) and as_structure(case.expected_output)
    if ((case.is_matched_exactly or is_implied) and lists_scorer) or (
        is_json_text and "exact" in result.scores
    ):
        yield "exact"
    if any(trial.converted for trial in result.trials):
        yield from result.scores


_CHANGES: dict[int, Callable[[CaseResult], Iterator[str]]] = {2: _changed_in_version_2}
