"""The strength of a suite's cases, whose good answers may be in their logs."""

from collections.abc import Callable, Sequence
from functools import cache

from pydantic import JsonValue
from sqlalchemy import select

from evalcore.cases import Case
from evalcore.golden.criteria import list_criteria, with_criteria
from evalcore.golden.personal_data.replacing import replaced_response
from evalcore.golden.proposing.cutting import logged_turn
from evalcore.golden.queries import StoredCase, get_case, labels, list_cases
from evalcore.golden.suggestions.suggestion import accept, verdict_of
from evalcore.messages import Response
from evalcore.scoring.scorer import ScorerSetup
from evalcore.settings import Settings
from evalcore.store.suites import Suite
from evalcore.store.tables import LIVE, CaseRow
from evalcore.strength.answers import good_response
from evalcore.strength.distractors import DistractorPicker, distractor_answer
from evalcore.strength.measuring import setup_for
from evalcore.strength.probes import Probe


class SuiteProbes:
    """Plants faults in a suite's cases. Held-out cases get none, and give no answer to any."""

    def __init__(
        self, suite: Suite, setup: ScorerSetup, load: Callable[[str], StoredCase] | None = None
    ) -> None:
        self._suite, self._setup, self._criteria = suite, setup, list_criteria(suite)
        self._load = load or (lambda name: get_case(suite, name))
        ids = select(CaseRow.id).filter_by(suite_key=suite.key)
        with suite.reading() as session:
            live = session.connection().scalars(
                ids.where(CaseRow.state.in_(LIVE), ~CaseRow.held_out)
            )
            self._picker = DistractorPicker(
                live, cache(self._answer_of), cache(lambda: labels(suite))
            )

    def of(self, entry: StoredCase, case: Case) -> Probe:
        """Make the probe of `case`, which is a revision or a draft of a stored one."""
        good = self._good_response(entry, case)
        distractors = self._picker.pick(case, good.output)
        return Probe.of(with_criteria(case, self._criteria), good, distractors, self._setup)

    def _good_response(self, entry: StoredCase, case: Case) -> Response:
        is_good = verdict_of(case) == "good"
        turn = logged_turn(self._suite, entry, case) if is_good else None
        return good_response(case, turn and replaced_response(turn.response, case, entry.scan))

    def _answer_of(self, case_id: str) -> JsonValue:
        return distractor_answer(self._load(case_id).as_suggested)


def probes_in(
    suite: Suite,
    settings: Settings,
    statuses: Sequence[str] = ("approved",),
    *,
    runnable: bool = False,
) -> list[Probe]:
    """Make the probes of the approved dev cases, or of the pending ones as they are suggested.

    Only `runnable` ones have the user's own scorers loaded.
    """
    entries = {entry.case.id: entry for entry in list_cases(suite) if entry.state in LIVE}
    chosen = [(e, e.approved) for e in entries.values() if e.approved and "approved" in statuses]
    chosen += [
        (entry, accept(entry.case, entry.offered, "good"))
        for entry in entries.values()
        if entry.status == "pending" and "pending" in statuses
    ]
    cases = [case for _, case in chosen]
    setup = setup_for(settings, cases) if runnable else ScorerSetup(settings.judge)
    probes = SuiteProbes(suite, setup, lambda name: entries.get(name) or get_case(suite, name))
    return [probes.of(entry, case) for entry, case in chosen]
