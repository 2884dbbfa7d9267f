"""Add pulled traces, replaced texts, shared scans, scored logs and changes of facts."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

PULLED_TRACES = """
    INSERT INTO traces (suite_key, trace_url, id, first_span_at, last_span_at, undone)
    SELECT l.suite_key, i.trace_url, l.id, MIN(l.timestamp), MAX(l.timestamp), FALSE
    FROM logs l JOIN imports i ON i.key = l.import_key
    WHERE i.trace_url IS NOT NULL AND l.timestamp IS NOT NULL
    GROUP BY l.suite_key, i.trace_url, l.id
"""
ALREADY_EXPORTED = """
    UPDATE versions SET unchecked_manifest = manifest WHERE EXISTS (
        SELECT 1 FROM events WHERE events.suite_key = versions.suite_key
        AND events.reason = 'An export'
        AND events.subject LIKE 'Version ' || CAST(versions.number AS TEXT) || ',%'
    )
"""
TOPICS_JOBS = """
    UPDATE jobs SET spec = REPLACE(spec, '"recipe":', '"options":') WHERE kind = 'topics'
"""


def upgrade() -> None:
    _create_tables()
    op.add_column("checkpoints", sa.Column("traces_from", sa.DateTime()))
    op.add_column("cases", sa.Column("linked_turns", sa.Text()))
    op.add_column("versions", sa.Column("unchecked_manifest", sa.Text()))
    _add_production_scores()
    op.execute(PULLED_TRACES)
    op.execute("UPDATE checkpoints SET traces_from = traces_until")
    op.execute(ALREADY_EXPORTED)
    op.execute(TOPICS_JOBS)


def _create_tables() -> None:
    op.create_table(
        "replacements",
        sa.Column("key", sa.Integer(), nullable=False),
        _suite_key("replacements"),
        sa.Column("former", sa.Text(), nullable=False),
        sa.Column("current", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("key", name="pk_replacements"),
    )
    op.create_index("ix_replacements_suite_key", "replacements", ["suite_key"])
    op.create_table(
        "traces",
        _suite_key("traces"),
        sa.Column("trace_url", sa.Text(), nullable=False),
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("span_hashes", sa.Text()),
        sa.Column("first_span_at", sa.DateTime(), nullable=False),
        sa.Column("last_span_at", sa.DateTime(), nullable=False),
        sa.Column("undone", sa.Boolean(), nullable=False),
        sa.PrimaryKeyConstraint("suite_key", "trace_url", "id", name="pk_traces"),
    )
    op.create_table(
        "shared_scans",
        _suite_key("shared_scans"),
        sa.Column("scan", sa.Text()),
        sa.PrimaryKeyConstraint("suite_key", name="pk_shared_scans"),
    )


def _add_production_scores() -> None:
    log = sa.ForeignKey("logs.key", name="fk_log_scores_log_key", ondelete="CASCADE")
    case = sa.ForeignKey("cases.key", name="fk_log_scores_case_key")
    op.create_table(
        "log_scores",
        sa.Column("key", sa.Integer(), nullable=False),
        _suite_key("log_scores"),
        sa.Column("log_key", sa.Integer(), log, nullable=False),
        sa.Column("case_key", sa.Integer(), case),
        sa.Column("logged_at", sa.DateTime(), nullable=False),
        sa.Column("scored_at", sa.DateTime(), nullable=False),
        sa.Column("decided_at", sa.DateTime()),
        sa.Column("judged_case_key", sa.Integer()),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("outcomes", sa.Text()),
        sa.PrimaryKeyConstraint("key", name="pk_log_scores"),
        sa.UniqueConstraint("log_key", name="uq_log_scores_log_key"),
    )
    op.create_table(
        "fact_changes",
        sa.Column("key", sa.Integer(), nullable=False),
        _suite_key("fact_changes"),
        sa.Column("cases", sa.Text()),
        sa.Column("criteria", sa.Text()),
        sa.Column("undone", sa.Boolean(), nullable=False),
        sa.Column("by", sa.Text(), nullable=False),
        sa.Column("at", sa.DateTime(), nullable=False),
        sa.PrimaryKeyConstraint("key", name="pk_fact_changes"),
    )
    op.add_column("audit_items", sa.Column("log_key", sa.Integer()))
    op.add_column("audit_items", sa.Column("case_key", sa.Integer()))
    for table, *columns in (
        ("log_scores", "suite_key"),
        ("log_scores", "case_key"),
        ("log_scores", "suite_key", "logged_at"),
        ("fact_changes", "suite_key"),
        ("audit_items", "log_key"),
    ):
        op.create_index(f"ix_{table}_{'_'.join(columns)}", table, columns)
    for name in "feedback", "error":
        is_set = sa.text(f"{name} IS NOT NULL")
        op.create_index(
            f"ix_logs_suite_key_{name}", "logs", ["suite_key", name], sqlite_where=is_set
        )


def _suite_key(table: str) -> sa.Column[int]:
    suites = sa.ForeignKey("suites.key", name=f"fk_{table}_suite_key")
    return sa.Column("suite_key", sa.Integer(), suites, nullable=False)
