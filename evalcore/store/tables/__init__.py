"""The workspace's tables. Every change to them needs a migration in `migrations/versions`."""

from evalcore.store.tables.annotations import AnnotationRow, FailureModeRow
from evalcore.store.tables.audits import (
    AuditRow,
    BlindSpotRow,
    ItemRow,
    LabelRow,
    OpinionRow,
    QuarterlyRow,
    RulingRow,
    TryoutRow,
    VerificationRow,
)
from evalcore.store.tables.base import Base, now
from evalcore.store.tables.cases import (
    LIVE,
    WAITING,
    CaseRow,
    DecisionRow,
    LinkRow,
    RevisionRow,
    SharedScanRow,
    State,
    VersionRow,
)
from evalcore.store.tables.categories import CategoryRow, ExampleRow, QuestionRow
from evalcore.store.tables.criteria import CriterionRow
from evalcore.store.tables.logs import ImportRow, LogRow, RepeatRow, ReplacementRow, TombstoneRow
from evalcore.store.tables.queues import AssignmentRow, DraftRow
from evalcore.store.tables.runs import HoldoutCheckRow, ResultRow, RunRow
from evalcore.store.tables.sources import CheckpointRow, RefreshRow
from evalcore.store.tables.suites import EventRow, JobRow, SuiteRow
from evalcore.store.tables.topics import TopicRow

__all__ = [
    "LIVE",
    "WAITING",
    "AnnotationRow",
    "AssignmentRow",
    "AuditRow",
    "Base",
    "BlindSpotRow",
    "CaseRow",
    "CategoryRow",
    "CheckpointRow",
    "CriterionRow",
    "DecisionRow",
    "DraftRow",
    "EventRow",
    "ExampleRow",
    "FailureModeRow",
    "HoldoutCheckRow",
    "ImportRow",
    "ItemRow",
    "JobRow",
    "LabelRow",
    "LinkRow",
    "LogRow",
    "OpinionRow",
    "QuarterlyRow",
    "QuestionRow",
    "RefreshRow",
    "RepeatRow",
    "ReplacementRow",
    "ResultRow",
    "RevisionRow",
    "RulingRow",
    "RunRow",
    "SharedScanRow",
    "State",
    "SuiteRow",
    "TombstoneRow",
    "TopicRow",
    "TryoutRow",
    "VerificationRow",
    "VersionRow",
    "now",
]
