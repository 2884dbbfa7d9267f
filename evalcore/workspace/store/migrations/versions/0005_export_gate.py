"""Add the scan of shared texts, the questions in histories, and the versions already exported."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"

ALREADY_EXPORTED = """
    UPDATE versions SET unchecked_manifest = manifest WHERE EXISTS (
        SELECT 1 FROM events WHERE events.suite_key = versions.suite_key
        AND events.reason = 'An export'
        AND events.subject LIKE 'Version ' || CAST(versions.number AS TEXT) || ',%'
    )
"""


def upgrade() -> None:
    op.create_table(
        "shared_scans",
        sa.Column("suite_key", sa.Integer(), nullable=False),
        sa.Column("scan", sa.Text()),
        sa.ForeignKeyConstraint(["suite_key"], ["suites.key"], name="fk_shared_scans_suite_key"),
        sa.PrimaryKeyConstraint("suite_key", name="pk_shared_scans"),
    )
    op.add_column("cases", sa.Column("linked_turns", sa.Text()))
    op.add_column("versions", sa.Column("unchecked_manifest", sa.Text()))
    op.execute(ALREADY_EXPORTED)
