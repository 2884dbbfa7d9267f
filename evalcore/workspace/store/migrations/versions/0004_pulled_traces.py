"""Record each pulled trace, and where a source's first pull began."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"

PULLED_TRACES = """
    INSERT INTO traces (suite_key, trace_url, id, first_span_at, last_span_at, undone)
    SELECT l.suite_key, i.trace_url, l.id, MIN(l.timestamp), MAX(l.timestamp), FALSE
    FROM logs l JOIN imports i ON i.key = l.import_key
    WHERE i.trace_url IS NOT NULL AND l.timestamp IS NOT NULL
    GROUP BY l.suite_key, i.trace_url, l.id
"""


def upgrade() -> None:
    suites = sa.ForeignKey("suites.key", name="fk_traces_suite_key")
    op.create_table(
        "traces",
        sa.Column("suite_key", sa.Integer(), suites, nullable=False),
        sa.Column("trace_url", sa.Text(), nullable=False),
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("span_hashes", sa.Text()),
        sa.Column("first_span_at", sa.DateTime(), nullable=False),
        sa.Column("last_span_at", sa.DateTime(), nullable=False),
        sa.Column("undone", sa.Boolean(), nullable=False),
        sa.PrimaryKeyConstraint("suite_key", "trace_url", "id", name="pk_traces"),
    )
    op.execute(PULLED_TRACES)
    op.add_column("checkpoints", sa.Column("traces_from", sa.DateTime()))
    op.execute("UPDATE checkpoints SET traces_from = traces_until")
