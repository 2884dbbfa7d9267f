"""Choosing the suggested checks for a case, and storing them separately from its revisions."""

from collections.abc import Iterable, Sequence
from functools import cached_property

from pydantic import JsonValue

from evalcore.core.cases import CHECK_FIELDS, REFERENCE_SCORERS, Case
from evalcore.core.text import as_text
from evalcore.workspace.cases.queries import labels
from evalcore.workspace.cases.records import STARTER, content, lineage_of
from evalcore.workspace.logs.log import Log, LogTurn, failed_turn, turns_of
from evalcore.workspace.privacy.findings import Scan
from evalcore.workspace.privacy.replacement import replaced_response, replaced_suggestions
from evalcore.workspace.proposals.suggested_checks import (
    answer_checks,
    label_in,
    mistake_checks,
    passage_check,
    support_check,
    tool_checks,
)
from evalcore.workspace.proposals.suggestion import (
    VERDICT,
    Suggestion,
    Verdict,
    verdict_of,
    without_suggestions,
)
from evalcore.workspace.proposals.tool_effects import tool_effects
from evalcore.workspace.store.suites import SuiteStore
from evalcore.workspace.store.tables import CaseRow


class Suggester:
    """Suggests checks for the cases of one suite."""

    def __init__(self, suite: SuiteStore) -> None:
        self._suite = suite

    def suggest(self, case: Case, log: Log | None, turn: LogTurn | None) -> list[Suggestion]:
        """Suggest the checks that a case lacks, from its reference answer and its logged turn."""
        if lineage_of(case) or case.origin == STARTER:
            return []
        found: list[Suggestion] = []
        if case.expected_output is not None:
            found += answer_checks(case, case.expected_output, self._labels)
        if log and turn:
            found += self._suggest_from_turn(case, log, turn)
        elif case.expected_output is None and not case.is_label_whole_answer:
            found += support_check(case)
        return [each for each in found if not each.is_in(case)]

    def mark_answer_bad(self, case: Case, turn: LogTurn, scan: Scan) -> Case:
        """Mark a case's logged answer as bad, and remove the checks that were derived from it."""
        if verdict_of(case) != "good":
            return case
        metadata = {name: value for name, value in case.metadata.items() if name != VERDICT}
        bare = case.with_fields_of(Case(id=case.id, input=""), CHECK_FIELDS)
        logged = replaced_response(turn.response, case, scan)
        derived = [*tool_checks(bare, self._tools), *passage_check(bare, turn.response)]
        if label := label_in(logged.output, self._labels):
            derived.append(Suggestion(fields={"expected_label": label}))
        case = without_suggestions(case, replaced_suggestions(derived, case, scan))
        if case.expected_output == logged.output:
            said, of_answer = as_text(logged.output), (*REFERENCE_SCORERS, "facts", "number")
            case = case.edit(
                expected_output=None,
                expected_facts=[],
                expected_contains=[each for each in case.expected_contains if each not in said],
                scorers=[each for each in case.scorers if each.get("type") not in of_answer],
            )
        return case.edit(metadata=metadata | {VERDICT: "bad"})

    def _suggest_from_turn(self, case: Case, log: Log, turn: LogTurn) -> list[Suggestion]:
        """Suggest checks from a logged turn, for both verdicts if nobody has judged its answer."""
        logged, is_whole = turn.response, case.scenario is not None
        went_wrong = log.failed and (is_whole or turn.number == failed_turn(log).number)
        if went_wrong or case.kind == "regression" or verdict_of(case) == "bad":
            return [
                s.model_copy(update={"against": True})
                for s in mistake_checks(case, logged, self._tools)
            ]
        good: list[Suggestion] = []
        told = self._main_reply(log) if is_whole and logged.tool_calls else logged.output
        if case.expected_output is None and told is not None:
            good += answer_checks(case, told, self._labels)
        good += [*tool_checks(case, self._tools), *passage_check(case, logged)]
        if not good or verdict_of(case) == "good":
            return good
        return [
            *_conditional_on("good", good),
            *_conditional_on("bad", mistake_checks(case, logged, self._tools)),
        ]

    def _main_reply(self, log: Log) -> JsonValue:
        """Return what an agent said after its last call, unless a call changed something.

        Then the change is what matters, and a valid agent may say quite other things.
        """
        turns = [turn for turn in turns_of(log) if turn.tools]
        calls = (call for turn in turns for call in turn.response.tool_calls)
        has_changed = any(self._tools.get(call.name) and not call.error for call in calls)
        return None if has_changed else turns[-1].output

    @cached_property
    def _labels(self) -> list[str]:
        return labels(self._suite)

    @cached_property
    def _tools(self) -> dict[str, bool]:
        return tool_effects(self._suite)


def from_output(case: Case, output: JsonValue) -> list[Suggestion]:
    """Suggest checks from a target's output, for a case with no reference answer or label."""
    if case.expected_output is not None or case.expected_label is not None:
        return []
    return [each for each in answer_checks(case, output, ()) if not each.is_in(case)]


def store_suggestions(row: CaseRow, found: Sequence[Suggestion], *, shown: bool = False) -> None:
    """Store suggestions on a case's row. They expire when the case's input or checks change."""
    items = [each.model_dump(mode="json", exclude_defaults=True) for each in found]
    row.suggestions = {"for": content(row).content_hash, "shown": shown, "items": items}


def _conditional_on(verdict: Verdict, found: Iterable[Suggestion]) -> list[Suggestion]:
    """Make each suggestion conditional on this verdict on the logged answer."""
    return [each.model_copy(update={"when": verdict}) for each in found]
