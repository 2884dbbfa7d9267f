"""Add the table of names and wordings that were replaced because they held personal data."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.create_table(
        "replacements",
        sa.Column("key", sa.Integer(), nullable=False),
        sa.Column("suite_key", sa.Integer(), nullable=False),
        sa.Column("former", sa.Text(), nullable=False),
        sa.Column("current", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["suite_key"], ["suites.key"], name="fk_replacements_suite_key"),
        sa.PrimaryKeyConstraint("key", name="pk_replacements"),
    )
    op.create_index("ix_replacements_suite_key", "replacements", ["suite_key"])
