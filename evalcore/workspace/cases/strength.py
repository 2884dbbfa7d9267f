"""Strength probes for a suite's cases, which may take their good answers from their logs."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cache

from pydantic import JsonValue
from sqlalchemy import select

from evalcore.core.cases import Case
from evalcore.core.messages import Response
from evalcore.core.settings import Settings
from evalcore.evals.scorers.scorer import ScorerSetup
from evalcore.evals.strength.answers import good_response
from evalcore.evals.strength.measurement import DistractorPicker, distractor_answer, setup_for
from evalcore.evals.strength.probes import Probe
from evalcore.workspace.cases.criteria import current_criteria, with_criteria
from evalcore.workspace.cases.queries import StoredCase, get_cases, labels, list_cases
from evalcore.workspace.privacy.replacement import replaced_response
from evalcore.workspace.proposals.log_cases import logged_turn
from evalcore.workspace.proposals.suggestion import accept, verdict_of
from evalcore.workspace.store.suites import SuiteStore
from evalcore.workspace.store.tables import LIVE, CaseRow


class SuiteProbes:
    """Builds probes for a suite's cases. Held-out cases get no probe and supply no distractor."""

    def __init__(
        self, suite: SuiteStore, setup: ScorerSetup, loaded: Iterable[StoredCase] = ()
    ) -> None:
        self._suite, self._setup = suite, setup
        self._loaded = {entry.case.id: entry for entry in loaded}
        self._answers: dict[str, JsonValue] = {}
        ids = select(CaseRow.id).filter_by(suite_key=suite.key)
        ids = ids.where(CaseRow.state.in_(LIVE), ~CaseRow.held_out)
        with suite.reading() as session:
            self._criteria = current_criteria(session, suite)
            live = session.connection().scalars(ids).all()
        self._picker = DistractorPicker(live, self._answers_of, cache(lambda: labels(suite)))

    def of(self, entry: StoredCase, case: Case, logged: Response | None = None) -> Probe:
        """Build the probe of `case`, which is a revision or a draft of `entry`.

        The logged answer is read from the case's log, unless it is passed as `logged`.
        """
        if verdict_of(case) != "good" or not entry.log_key:
            logged = None
        elif logged is None and (turn := logged_turn(self._suite, entry, case)):
            logged = replaced_response(turn.response, case, entry.scan)
        good = good_response(case, logged)
        distractors = self._picker.pick(case, good.output)
        return Probe.of(with_criteria(case, self._criteria), good, distractors, self._setup)

    def _answers_of(self, ids: list[str]) -> Iterator[JsonValue]:
        if missing := [name for name in ids if name not in self._loaded]:
            self._loaded |= get_cases(self._suite, missing)
        for name in filter(self._loaded.__contains__, ids):
            if name not in self._answers:
                self._answers[name] = distractor_answer(self._loaded[name].as_suggested)
            yield self._answers[name]


def build_probes(
    suite: SuiteStore,
    settings: Settings,
    statuses: Sequence[str] = ("approved",),
    *,
    runnable: bool = False,
) -> list[Probe]:
    """Build probes for the approved dev cases, or for pending cases with suggestions accepted.

    The user's custom scorers are loaded only if `runnable` is set.
    """
    entries = [entry for entry in list_cases(suite) if entry.state in LIVE]
    chosen = [(e, e.approved) for e in entries if e.approved and "approved" in statuses]
    chosen += [
        (entry, accept(entry.case, entry.offered, "good"))
        for entry in entries
        if entry.status == "pending" and "pending" in statuses
    ]
    cases = [case for _, case in chosen]
    setup = setup_for(settings, cases) if runnable else ScorerSetup(settings.judge)
    probes = SuiteProbes(suite, setup, entries)
    return [probes.of(entry, case) for entry, case in chosen]
