"""The operations of `suite.audits` and `suite.quarterly`."""

from collections.abc import Sequence

from evalcore.core.results import Results
from evalcore.evals.strength.probes import Probe
from evalcore.formats.columns import ColumnMapping
from evalcore.formats.sheets import SheetFormat
from evalcore.formats.tables.rows import ImportReport
from evalcore.formats.tables.table import Table
from evalcore.workspace import periodic_checks
from evalcore.workspace.audits import (
    blind_spots,
    label_files,
    labels,
    pairs,
    quarterly,
    quarterly_record,
    verdict_files,
)
from evalcore.workspace.audits import disagreements as audits_disagreements
from evalcore.workspace.audits import report as audits_report
from evalcore.workspace.audits import tryouts as audits_tryouts
from evalcore.workspace.audits import verdicts as audits_verdicts
from evalcore.workspace.audits.blind_spots import (
    DEFAULT_PROBES,
    BlindSpots,
    choose_probes,
    max_judge_calls,
)
from evalcore.workspace.audits.disagreements import RULINGS, Disagreement
from evalcore.workspace.audits.display import tryout_summary
from evalcore.workspace.audits.estimates import ScoreFindings, ThresholdErrors
from evalcore.workspace.audits.items import LABELS, JudgeInput, Opinion
from evalcore.workspace.audits.label_files import LABEL_SCHEMA, has_labels
from evalcore.workspace.audits.labels import Part, QueueState, Task
from evalcore.workspace.audits.pairs import PairsJudged, pairs_name
from evalcore.workspace.audits.quarterly import (
    DEFAULT_SIZE,
    DRAFTS,
    MAX_SIZE,
    MIN_SIZE,
    QUESTIONS,
    CaseToVerify,
)
from evalcore.workspace.audits.ratings import (
    LabelColumn,
    LabelColumns,
    PassThreshold,
    Thresholds,
    criterion_suffix,
)
from evalcore.workspace.audits.report import Report
from evalcore.workspace.audits.tryouts import (
    Adoption,
    JudgeCandidate,
    Tryout,
    rewording_model,
    rubrics_of,
)
from evalcore.workspace.audits.verdict_files import VERDICT_SCHEMA, map_verdicts, verdict_columns
from evalcore.workspace.cases.drafts import CaseDraft
from evalcore.workspace.operations import Operations, delegate, operation
from evalcore.workspace.periodic_checks import Audit
from evalcore.workspace.production import audits as production_audits

__all__ = [
    "DEFAULT_SIZE",
    "DRAFTS",
    "LABELS",
    "LABEL_SCHEMA",
    "MAX_SIZE",
    "MIN_SIZE",
    "QUESTIONS",
    "RULINGS",
    "VERDICT_SCHEMA",
    "Audit",
    "CaseToVerify",
    "Disagreement",
    "JudgeCandidate",
    "JudgeInput",
    "LabelColumn",
    "LabelColumns",
    "Opinion",
    "Part",
    "PassThreshold",
    "Report",
    "ScoreFindings",
    "Task",
    "ThresholdErrors",
    "Thresholds",
    "Tryout",
    "choose_probes",
    "criterion_suffix",
    "has_labels",
    "map_verdicts",
    "max_judge_calls",
    "pairs_name",
    "rewording_model",
    "rubrics_of",
    "verdict_columns",
]
"""The types, constants and pure functions that callers of these operations need."""


class AuditOperations(Operations):
    """Audit a judge's verdicts against people's labels."""

    @operation("reviewer")
    def ask_second_judge(self, audit: str, model: str) -> str:
        """Have another model judge every item, and queue its disagreements."""
        settings = self._with_judge(model)
        return audits_tryouts.ask_second_judge(self._store, audit, model, settings, self._progress)

    @operation("reviewer")
    def try_judge(self, audit: str, candidate: JudgeCandidate, writer: str | None = None) -> Tryout:
        """Try another judge on the settled labels. A hosted `writer` first rewords the rubric."""
        self._with_judge(candidate.model)
        self._require_offered(writer, [])
        store, settings, progress = self._store, self._settings, self._progress
        if writer:
            candidate = audits_tryouts.propose_wording(
                store, audit, candidate, writer, settings, progress
            )
        return audits_tryouts.try_judge(store, audit, candidate, settings, self._reviewer, progress)

    @operation("reviewer")
    def test_judge(self, model: str) -> BlindSpots:
        """Find a judge's blind spots, by planting faults in the answers of the suite's cases."""
        audits = self._suite.using(settings=self._with_judge(model)).audits
        return audits.find_blind_spots(audits.blind_spot_probes())

    @operation("reviewer")
    def judge_stored_runs(self, a: int, b: int, model: str) -> PairsJudged:
        """Ask a judge which of two stored runs gives the better answers."""
        suite = self._suite.using(settings=self._with_judge(model))
        return suite.audits.judge_pairs(suite.runs.get(a), suite.runs.get(b))

    @operation("viewer")
    def open(self, name: str) -> None:
        """Create the audit of a stored run or of a week of scored logs, on first use."""
        is_week = name.startswith(production_audits.PREFIX)
        create = production_audits.open_week if is_week else audits_verdicts.open_audit
        create(self._store, name, self._reviewer)

    @operation("viewer")
    def auditable(self) -> list[audits_verdicts.Auditable]:
        """List imported verdicts, judged runs and scored weeks, with the opened audits first."""
        store = self._store
        return [*audits_verdicts.auditable(store), *production_audits.unopened_weeks(store)]

    @operation("reviewer")
    def import_verdicts(
        self,
        table: Table,
        name: str,
        judge: str = "",
        threshold: PassThreshold | None = None,
        thresholds: Thresholds | None = None,
        mapping: ColumnMapping | None = None,
    ) -> ImportReport:
        return verdict_files.import_verdicts(
            self._store, table, name, self._reviewer, judge, threshold, thresholds, mapping
        )

    @operation("reviewer")
    def draw_sample(self, name: str, size: int, seed: int = 0) -> dict[str, float]:
        """Draw a stratified sample, and return each sampled id's inclusion probability."""
        return labels.draw_sample(self._store, name, size, self._reviewer, seed)

    @operation("reviewer")
    def label(
        self,
        name: str,
        item_id: str,
        given: str | float,
        note: str = "",
        criterion: str | None = None,
    ) -> None:
        labels.label(self._store, name, item_id, self._reviewer, given, note, criterion)

    @operation("reviewer")
    def save_label_note(self, name: str, item_id: str, note: str) -> None:
        labels.save_note(self._store, name, item_id, self._reviewer, note)

    @operation("reviewer")
    def set_scale(self, name: str, criterion: str | None, threshold: PassThreshold | None) -> None:
        labels.set_scale(self._store, name, criterion, threshold, self._reviewer)

    @operation("reviewer")
    def take_next_label(self, name: str) -> QueueState:
        """Lease the reviewer's next item to label."""
        return labels.take_next(self._store, name, self._reviewer)

    @operation("reviewer")
    def undo_label(self, name: str) -> None:
        """Undo the reviewer's last label, and put its item and note first in their queue."""
        labels.undo(self._store, name, self._reviewer)

    @operation("viewer")
    def blind_sheet(self, name: str, form: SheetFormat) -> bytes:
        """Serialize the items that the reviewer has yet to label, without their verdicts."""
        return label_files.blind_sheet(self._store, name, self._reviewer, form)

    @operation("reviewer")
    def import_labels(
        self,
        name: str,
        table: Table,
        threshold: PassThreshold | None = None,
        thresholds: Thresholds | None = None,
        mapping: ColumnMapping | None = None,
    ) -> ImportReport:
        """Store a file's labels, reading each rating on its criterion's stored scale."""
        return label_files.import_labels(
            self._store, name, table, self._reviewer, threshold, thresholds, mapping
        )

    @operation("reviewer")
    def save_ruling_note(self, name: str, item_id: str, note: str) -> None:
        audits_disagreements.save_note(self._store, name, item_id, self._reviewer, note)

    @operation("reviewer")
    def settle(
        self,
        name: str,
        item_id: str,
        ruling: str,
        note: str = "",
        label: str | None = None,
        seen: int | None = None,
        criterion: str | None = None,
    ) -> bool:
        """Store a ruling, and return whether it sent a case back for revision."""
        return audits_disagreements.settle(
            self._store, name, item_id, ruling, self._reviewer, note, label, seen, criterion
        )

    @operation("reviewer")
    def take_next_disagreement(
        self, name: str, skipped: Sequence[str] = ()
    ) -> tuple[Disagreement | None, int]:
        """Lease the next disagreement, with `skipped` ones last. Also return the open count."""
        return audits_disagreements.take_next(self._store, name, self._reviewer, skipped)

    @operation("reviewer")
    def undo_ruling(self, name: str) -> str:
        """Undo the reviewer's last ruling, and return its item's id."""
        return audits_disagreements.undo(self._store, name, self._reviewer)

    @operation("reviewer")
    def judge_pairs(self, a: Results, b: Results) -> PairsJudged:
        """Judge the cases that two runs answered differently, and store the verdicts."""
        return pairs.judge_pairs(self._store, a, b, self._settings, self._reviewer, self._progress)

    @operation("admin")
    def adopt(self, tryout: Tryout) -> Adoption:
        """Write the judge into evalcore.toml, and save its rubric as a shared criterion."""
        summary = tryout_summary(tryout)
        return audits_tryouts.adopt(self._store, tryout, self._settings, self._reviewer, summary)

    @operation("viewer")
    def preview_adoption(self, tryout: Tryout) -> Adoption:
        return audits_tryouts.preview_adoption(self._store, tryout, self._settings)

    @operation("reviewer")
    def find_blind_spots(self, probes: Sequence[Probe]) -> BlindSpots:
        """Judge each probe's answers, and store the judge's miss rates."""
        return blind_spots.find_blind_spots(
            self._store, probes, self._settings, self._reviewer, self._progress
        )

    @operation("viewer")
    def blind_spot_probes(self, size: int = DEFAULT_PROBES) -> list[Probe]:
        """Choose probes from the dev cases, adding pending cases if there are too few."""
        return blind_spots.suite_probes(self._store, self._settings, size)

    assign_reviewers = delegate(labels.assign_reviewers, "reviewer")
    blind_spot_tests = delegate(blind_spots.blind_spot_tests, "viewer")
    calibration_set = delegate(audits_tryouts.calibration_set, "viewer")
    disagreements = delegate(audits_disagreements.disagreements, "viewer")
    is_pair_audit = delegate(audits_verdicts.is_pair_audit, "viewer")
    label_columns = delegate(label_files.label_columns, "viewer")
    map_labels = delegate(label_files.map_labels, "viewer")
    outputs_by_id = delegate(audits_disagreements.outputs_by_id, "viewer")
    owed_labels = delegate(labels.owed_labels, "viewer")
    pair_report = delegate(pairs.pair_report, "viewer")
    active_reviewers = delegate(labels.active_reviewers, "viewer")
    report = delegate(audits_report.report, "viewer")
    reports_over_time = delegate(audits_report.reports_over_time, "viewer")
    require_sheet = delegate(label_files.require_sheet, "viewer")
    scales = delegate(labels.scales, "viewer")
    tryouts = delegate(audits_tryouts.tryouts, "viewer")


class QuarterlyOperations(Operations):
    """Audit a sample of the set each quarter, and sign the record."""

    @operation("reviewer")
    def confirm(self, check: CaseToVerify, faults: Sequence[str] = (), note: str = "") -> None:
        """Record that a case is still right. `faults` names the questions that were answered no."""
        quarterly.confirm(self._store, check, self._reviewer, faults, note)

    @operation("reviewer")
    def correct(self, correction: CaseDraft) -> None:
        """Save and approve the auditor's correction of a case."""
        quarterly.correct(self._store, correction, self._reviewer)

    @operation("reviewer")
    def discard_correction(self, case_id: str) -> None:
        """Discard an unfinished correction, keeping a copy in the case's history."""
        quarterly.discard_correction(self._store, case_id, self._reviewer)

    @operation("reviewer")
    def next_case(self) -> CaseToVerify | None:
        """Lease the auditor's next case. The first view of a held-out case is logged."""
        return quarterly.next_case(self._store, self._reviewer)

    @operation("reviewer")
    def retire(self, check: CaseToVerify, faults: Sequence[str], note: str) -> None:
        quarterly.retire(self._store, check, self._reviewer, faults, note)

    @operation("reviewer")
    def save_draft(self, draft: CaseDraft) -> None:
        """Save an auditor's answers, note and unfinished correction."""
        quarterly.save_draft(self._store, draft, self._reviewer)

    @operation("reviewer")
    def start(self, size: int = DEFAULT_SIZE, seed: int = 0) -> Audit:
        """Sample overdue cases first, then those unverified longest, alternating categories."""
        return quarterly.start_audit(self._store, self._reviewer, size, seed)

    @operation("reviewer")
    def undo(self) -> None:
        quarterly.undo(self._store, self._reviewer)

    @operation("reviewer")
    def preview_record(self, statement: str, verdicts: str | None) -> str:
        """Render the record as `sign_off` would freeze it. Nothing is stored."""
        return quarterly_record.preview_record(
            self._store, self._reviewer, statement, verdicts, self._settings
        )

    @operation("reviewer")
    def sign_off(self, statement: str = "", verdicts: str | None = None) -> int:
        """Freeze the record of the open audit, and return the audit's number."""
        return quarterly_record.sign_off(
            self._store, self._reviewer, statement, verdicts, self._settings
        )

    html_report = delegate(quarterly_record.html_report, "viewer")
    list = delegate(periodic_checks.audits, "viewer")
