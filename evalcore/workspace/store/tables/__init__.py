"""The workspace's tables. Every change to them needs a migration in `migrations/versions`."""

# mypy: implicit-reexport
# ruff: noqa: F401

from evalcore.workspace.store.tables.audits import (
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
from evalcore.workspace.store.tables.base import Base, now
from evalcore.workspace.store.tables.cases import (
    LIVE,
    WAITING,
    AnnotationRow,
    CaseRow,
    CriterionRow,
    DecisionRow,
    FactChangeRow,
    FailureModeRow,
    LinkRow,
    RevisionRow,
    SharedScanRow,
    State,
    VersionRow,
)
from evalcore.workspace.store.tables.logs import (
    CheckpointRow,
    ImportRow,
    LogRow,
    LogScoreRow,
    RefreshRow,
    RepeatRow,
    ReplacementRow,
    TombstoneRow,
)
from evalcore.workspace.store.tables.suites import (
    AssignmentRow,
    DraftRow,
    EventRow,
    HoldoutCheckRow,
    JobRow,
    ResultRow,
    RunRow,
    SuiteRow,
)
from evalcore.workspace.store.tables.topics import CategoryRow, ExampleRow, QuestionRow, TopicRow
