"""The first tables."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "suites",
        sa.Column("key", sa.Integer(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("profile", sa.Text()),
        sa.Column("clustering", sa.Text()),
        sa.Column("newest_from", sa.Integer()),
        sa.Column("dev_elsewhere", sa.Text()),
        sa.Column("audits_elsewhere", sa.Text()),
        sa.PrimaryKeyConstraint("key", name="pk_suites"),
        sa.UniqueConstraint("name", name="uq_suites_name"),
    )
    op.create_table(
        "events",
        sa.Column("key", sa.Integer(), nullable=False),
        sa.Column("suite_key", sa.Integer(), nullable=False),
        sa.Column("at", sa.DateTime(), nullable=False),
        sa.Column("by", sa.Text(), nullable=False),
        sa.Column("action", sa.Text(), nullable=False),
        sa.Column("subject", sa.Text(), nullable=False),
        sa.Column("reason", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["suite_key"], ["suites.key"], name="fk_events_suite_key"),
        sa.PrimaryKeyConstraint("key", name="pk_events"),
    )
    op.create_index("ix_events_suite_key", "events", ["suite_key"])
    op.create_table(
        "holdout_checks",
        sa.Column("key", sa.Integer(), nullable=False),
        sa.Column("suite_key", sa.Integer(), nullable=False),
        sa.Column("at", sa.DateTime(), nullable=False),
        sa.Column("by", sa.Text(), nullable=False),
        sa.Column("target", sa.Text(), nullable=False),
        sa.Column("dev", sa.Text()),
        sa.Column("holdout", sa.Text()),
        sa.ForeignKeyConstraint(["suite_key"], ["suites.key"], name="fk_holdout_checks_suite_key"),
        sa.PrimaryKeyConstraint("key", name="pk_holdout_checks"),
    )
    op.create_index("ix_holdout_checks_suite_key", "holdout_checks", ["suite_key"])
    op.create_table(
        "imports",
        sa.Column("key", sa.Integer(), nullable=False),
        sa.Column("suite_key", sa.Integer(), nullable=False),
        sa.Column("file", sa.Text(), nullable=False),
        sa.Column("format", sa.Text()),
        sa.Column("mapping", sa.Text()),
        sa.Column("shape", sa.Text()),
        sa.Column("by", sa.Text(), nullable=False),
        sa.Column("at", sa.DateTime(), nullable=False),
        sa.Column("finished", sa.Boolean(), nullable=False),
        sa.ForeignKeyConstraint(["suite_key"], ["suites.key"], name="fk_imports_suite_key"),
        sa.PrimaryKeyConstraint("key", name="pk_imports"),
    )
    op.create_index("ix_imports_suite_key", "imports", ["suite_key"])
    op.create_table(
        "jobs",
        sa.Column("key", sa.Integer(), nullable=False),
        sa.Column("suite_key", sa.Integer(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("title", sa.Text(), nullable=False),
        sa.Column("order", sa.Text()),
        sa.Column("by", sa.Text(), nullable=False),
        sa.Column("at", sa.DateTime(), nullable=False),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("step", sa.Text(), nullable=False),
        sa.Column("done", sa.Integer(), nullable=False),
        sa.Column("total", sa.Integer(), nullable=False),
        sa.Column("outcome", sa.Text()),
        sa.Column("heartbeat", sa.DateTime(), nullable=False),
        sa.ForeignKeyConstraint(["suite_key"], ["suites.key"], name="fk_jobs_suite_key"),
        sa.PrimaryKeyConstraint("key", name="pk_jobs"),
    )
    op.create_index("ix_jobs_suite_key", "jobs", ["suite_key"])
    op.create_table(
        "quarterly_audits",
        sa.Column("key", sa.Integer(), nullable=False),
        sa.Column("suite_key", sa.Integer(), nullable=False),
        sa.Column("at", sa.DateTime(), nullable=False),
        sa.Column("by", sa.Text(), nullable=False),
        sa.Column("record", sa.Text()),
        sa.ForeignKeyConstraint(
            ["suite_key"], ["suites.key"], name="fk_quarterly_audits_suite_key"
        ),
        sa.PrimaryKeyConstraint("key", name="pk_quarterly_audits"),
    )
    op.create_index("ix_quarterly_audits_suite_key", "quarterly_audits", ["suite_key"])
    op.create_table(
        "runs",
        sa.Column("key", sa.Integer(), nullable=False),
        sa.Column("suite_key", sa.Integer(), nullable=False),
        sa.Column("fingerprint", sa.Text(), nullable=False),
        sa.Column("run_at", sa.DateTime(), nullable=False),
        sa.Column("summary", sa.Text()),
        sa.ForeignKeyConstraint(["suite_key"], ["suites.key"], name="fk_runs_suite_key"),
        sa.PrimaryKeyConstraint("key", name="pk_runs"),
        sa.UniqueConstraint("suite_key", "fingerprint", name="uq_runs_suite_key_fingerprint"),
    )
    op.create_index("ix_runs_suite_key", "runs", ["suite_key"])
    op.create_table(
        "topics",
        sa.Column("key", sa.Integer(), nullable=False),
        sa.Column("suite_key", sa.Integer(), nullable=False),
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("theme", sa.Text(), nullable=False),
        sa.Column("keywords", sa.Text()),
        sa.Column("size", sa.Integer(), nullable=False),
        sa.Column("centre", sa.LargeBinary(), nullable=False),
        sa.Column("ignored", sa.Boolean(), nullable=False),
        sa.Column("renamed", sa.Boolean(), nullable=False),
        sa.Column("rethemed", sa.Boolean(), nullable=False),
        sa.Column("merged", sa.Boolean(), nullable=False),
        sa.ForeignKeyConstraint(["suite_key"], ["suites.key"], name="fk_topics_suite_key"),
        sa.PrimaryKeyConstraint("key", name="pk_topics"),
        sa.UniqueConstraint("suite_key", "id", name="uq_topics_suite_key_id"),
    )
    op.create_index("ix_topics_suite_key", "topics", ["suite_key"])
    op.create_table(
        "tryouts",
        sa.Column("key", sa.Integer(), nullable=False),
        sa.Column("suite_key", sa.Integer(), nullable=False),
        sa.Column("at", sa.DateTime(), nullable=False),
        sa.Column("by", sa.Text(), nullable=False),
        sa.Column("audit", sa.Text(), nullable=False),
        sa.Column("candidate", sa.Text()),
        sa.Column("outcomes", sa.Text()),
        sa.ForeignKeyConstraint(["suite_key"], ["suites.key"], name="fk_tryouts_suite_key"),
        sa.PrimaryKeyConstraint("key", name="pk_tryouts"),
    )
    op.create_index("ix_tryouts_suite_key", "tryouts", ["suite_key"])
    op.create_table(
        "versions",
        sa.Column("key", sa.Integer(), nullable=False),
        sa.Column("suite_key", sa.Integer(), nullable=False),
        sa.Column("number", sa.Integer(), nullable=False),
        sa.Column("content_hash", sa.Text(), nullable=False),
        sa.Column("members", sa.Text()),
        sa.Column("manifest", sa.Text()),
        sa.Column("at", sa.DateTime(), nullable=False),
        sa.Column("by", sa.Text(), nullable=False),
        sa.Column("name", sa.Text()),
        sa.Column("note", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["suite_key"], ["suites.key"], name="fk_versions_suite_key"),
        sa.PrimaryKeyConstraint("key", name="pk_versions"),
        sa.UniqueConstraint("suite_key", "number", name="uq_versions_suite_key_number"),
    )
    op.create_index("ix_versions_suite_key", "versions", ["suite_key"])
    op.create_table(
        "audits",
        sa.Column("key", sa.Integer(), nullable=False),
        sa.Column("suite_key", sa.Integer(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("run_key", sa.Integer()),
        sa.Column("judge", sa.Text(), nullable=False),
        sa.Column("at", sa.DateTime(), nullable=False),
        sa.Column("by", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["run_key"], ["runs.key"], name="fk_audits_run_key"),
        sa.ForeignKeyConstraint(["suite_key"], ["suites.key"], name="fk_audits_suite_key"),
        sa.PrimaryKeyConstraint("key", name="pk_audits"),
        sa.UniqueConstraint("suite_key", "name", name="uq_audits_suite_key_name"),
    )
    op.create_index("ix_audits_suite_key", "audits", ["suite_key"])
    op.create_table(
        "logs",
        sa.Column("key", sa.Integer(), nullable=False),
        sa.Column("suite_key", sa.Integer(), nullable=False),
        sa.Column("import_key", sa.Integer(), nullable=False),
        sa.Column("identity", sa.Text()),
        sa.Column("fingerprint", sa.Text(), nullable=False),
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("input", sa.Text()),
        sa.Column("output", sa.Text()),
        sa.Column("history", sa.Text()),
        sa.Column("context", sa.Text()),
        sa.Column("timestamp", sa.DateTime()),
        sa.Column("feedback", sa.Text()),
        sa.Column("error", sa.Text()),
        sa.Column("model", sa.Text()),
        sa.Column("user", sa.Text()),
        sa.Column("conversation", sa.Text(), nullable=False),
        sa.Column("extra", sa.Text()),
        sa.Column("words", sa.Text(), nullable=False),
        sa.Column("search_text", sa.Text(), nullable=False),
        sa.Column("topic_key", sa.Integer()),
        sa.Column("typicality", sa.Double()),
        sa.Column("x", sa.Double()),
        sa.Column("y", sa.Double()),
        sa.ForeignKeyConstraint(["import_key"], ["imports.key"], name="fk_logs_import_key"),
        sa.ForeignKeyConstraint(["suite_key"], ["suites.key"], name="fk_logs_suite_key"),
        sa.ForeignKeyConstraint(["topic_key"], ["topics.key"], name="fk_logs_topic_key"),
        sa.PrimaryKeyConstraint("key", name="pk_logs"),
        sa.UniqueConstraint("suite_key", "identity", name="uq_logs_suite_key_identity"),
    )
    op.create_index("ix_logs_import_key", "logs", ["import_key"])
    op.create_index("ix_logs_suite_key", "logs", ["suite_key"])
    op.create_index(
        "ix_logs_topic_key", "logs", ["topic_key"], sqlite_where=sa.text("topic_key IS NOT NULL")
    )
    op.create_table(
        "results",
        sa.Column("key", sa.Integer(), nullable=False),
        sa.Column("run_key", sa.Integer(), nullable=False),
        sa.Column("case_id", sa.Text(), nullable=False),
        sa.Column("revision", sa.Integer()),
        sa.Column("result", sa.Text()),
        sa.ForeignKeyConstraint(["run_key"], ["runs.key"], name="fk_results_run_key"),
        sa.PrimaryKeyConstraint("key", name="pk_results"),
    )
    op.create_index("ix_results_case_id", "results", ["case_id"])
    op.create_index("ix_results_run_key", "results", ["run_key"])
    op.create_table(
        "audit_items",
        sa.Column("key", sa.Integer(), nullable=False),
        sa.Column("audit_key", sa.Integer(), nullable=False),
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("category", sa.Text(), nullable=False),
        sa.Column("family", sa.Text(), nullable=False),
        sa.Column("material", sa.Text()),
        sa.Column("verdict", sa.Text(), nullable=False),
        sa.Column("reason", sa.Text(), nullable=False),
        sa.Column("drawn", sa.Integer()),
        sa.Column("chance", sa.Double()),
        sa.Column("note", sa.Text(), nullable=False),
        sa.Column("claimed_by", sa.Text()),
        sa.Column("claimed_until", sa.DateTime()),
        sa.ForeignKeyConstraint(["audit_key"], ["audits.key"], name="fk_audit_items_audit_key"),
        sa.PrimaryKeyConstraint("key", name="pk_audit_items"),
        sa.UniqueConstraint("audit_key", "id", name="uq_audit_items_audit_key_id"),
    )
    op.create_table(
        "cases",
        sa.Column("key", sa.Integer(), nullable=False),
        sa.Column("suite_key", sa.Integer(), nullable=False),
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("revision", sa.Integer(), nullable=False),
        sa.Column("approved_revision", sa.Integer()),
        sa.Column("was_approved", sa.Boolean(), nullable=False),
        sa.Column("category", sa.Text(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("words", sa.Text(), nullable=False),
        sa.Column("search_text", sa.Text(), nullable=False),
        sa.Column("review_by", sa.Date()),
        sa.Column("position", sa.Integer(), nullable=False),
        sa.Column("draft", sa.Text()),
        sa.Column("drafted_by", sa.Text()),
        sa.Column("parent_id", sa.Text()),
        sa.Column("generator", sa.Text()),
        sa.Column("split", sa.Text()),
        sa.Column("family", sa.Text()),
        sa.Column("conversation", sa.Text()),
        sa.Column("linked_words", sa.Text()),
        sa.Column("former_words", sa.Text()),
        sa.Column("log_key", sa.Integer()),
        sa.Column("why", sa.Text(), nullable=False),
        sa.Column("traffic", sa.Double()),
        sa.Column("theme", sa.Text()),
        sa.Column("claimed_by", sa.Text()),
        sa.Column("claimed_until", sa.DateTime()),
        sa.ForeignKeyConstraint(["log_key"], ["logs.key"], name="fk_cases_log_key"),
        sa.ForeignKeyConstraint(["suite_key"], ["suites.key"], name="fk_cases_suite_key"),
        sa.PrimaryKeyConstraint("key", name="pk_cases"),
        sa.UniqueConstraint("suite_key", "id", name="uq_cases_suite_key_id"),
    )
    op.create_index("ix_cases_log_key", "cases", ["log_key"])
    op.create_index("ix_cases_suite_key", "cases", ["suite_key"])
    op.create_index(
        "ix_cases_suite_key_status_position", "cases", ["suite_key", "status", "position"]
    )
    op.create_table(
        "audit_turns",
        sa.Column("item_key", sa.Integer(), nullable=False),
        sa.Column("reviewer", sa.Text(), nullable=False),
        sa.Column("until", sa.DateTime()),
        sa.Column("note", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["item_key"], ["audit_items.key"], name="fk_audit_turns_item_key"),
        sa.PrimaryKeyConstraint("item_key", "reviewer", name="pk_audit_turns"),
    )
    op.create_table(
        "decisions",
        sa.Column("key", sa.Integer(), nullable=False),
        sa.Column("case_key", sa.Integer(), nullable=False),
        sa.Column("revision", sa.Integer(), nullable=False),
        sa.Column("action", sa.Text(), nullable=False),
        sa.Column("by", sa.Text(), nullable=False),
        sa.Column("at", sa.DateTime(), nullable=False),
        sa.Column("reason", sa.Text(), nullable=False),
        sa.Column("before", sa.Text()),
        sa.Column("undone", sa.Boolean(), nullable=False),
        sa.ForeignKeyConstraint(["case_key"], ["cases.key"], name="fk_decisions_case_key"),
        sa.PrimaryKeyConstraint("key", name="pk_decisions"),
    )
    op.create_index("ix_decisions_by_key", "decisions", ["by", "key"])
    op.create_index("ix_decisions_case_key", "decisions", ["case_key"])
    op.create_table(
        "labels",
        sa.Column("key", sa.Integer(), nullable=False),
        sa.Column("item_key", sa.Integer(), nullable=False),
        sa.Column("by", sa.Text(), nullable=False),
        sa.Column("at", sa.DateTime(), nullable=False),
        sa.Column("label", sa.Text(), nullable=False),
        sa.Column("note", sa.Text(), nullable=False),
        sa.Column("undone", sa.Boolean(), nullable=False),
        sa.ForeignKeyConstraint(["item_key"], ["audit_items.key"], name="fk_labels_item_key"),
        sa.PrimaryKeyConstraint("key", name="pk_labels"),
    )
    op.create_index("ix_labels_item_key", "labels", ["item_key"])
    op.create_table(
        "links",
        sa.Column("key", sa.Integer(), nullable=False),
        sa.Column("case_key", sa.Integer(), nullable=False),
        sa.Column("other_key", sa.Integer(), nullable=False),
        sa.Column("reason", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["case_key"], ["cases.key"], name="fk_links_case_key"),
        sa.ForeignKeyConstraint(["other_key"], ["cases.key"], name="fk_links_other_key"),
        sa.PrimaryKeyConstraint("key", name="pk_links"),
    )
    op.create_index("ix_links_case_key", "links", ["case_key"])
    op.create_index("ix_links_other_key", "links", ["other_key"])
    op.create_table(
        "opinions",
        sa.Column("key", sa.Integer(), nullable=False),
        sa.Column("item_key", sa.Integer(), nullable=False),
        sa.Column("source", sa.Text(), nullable=False),
        sa.Column("by", sa.Text(), nullable=False),
        sa.Column("verdict", sa.Text(), nullable=False),
        sa.Column("reason", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["item_key"], ["audit_items.key"], name="fk_opinions_item_key"),
        sa.PrimaryKeyConstraint("key", name="pk_opinions"),
    )
    op.create_index("ix_opinions_item_key", "opinions", ["item_key"])
    op.create_table(
        "revisions",
        sa.Column("case_key", sa.Integer(), nullable=False),
        sa.Column("number", sa.Integer(), nullable=False),
        sa.Column("content", sa.Text()),
        sa.Column("by", sa.Text(), nullable=False),
        sa.Column("at", sa.DateTime(), nullable=False),
        sa.Column("why", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["case_key"], ["cases.key"], name="fk_revisions_case_key"),
        sa.PrimaryKeyConstraint("case_key", "number", name="pk_revisions"),
    )
    op.create_table(
        "rulings",
        sa.Column("key", sa.Integer(), nullable=False),
        sa.Column("item_key", sa.Integer(), nullable=False),
        sa.Column("by", sa.Text(), nullable=False),
        sa.Column("at", sa.DateTime(), nullable=False),
        sa.Column("ruling", sa.Text(), nullable=False),
        sa.Column("label", sa.Text(), nullable=False),
        sa.Column("note", sa.Text(), nullable=False),
        sa.Column("undone", sa.Boolean(), nullable=False),
        sa.ForeignKeyConstraint(["item_key"], ["audit_items.key"], name="fk_rulings_item_key"),
        sa.PrimaryKeyConstraint("key", name="pk_rulings"),
    )
    op.create_index("ix_rulings_item_key", "rulings", ["item_key"])
    op.create_table(
        "verifications",
        sa.Column("key", sa.Integer(), nullable=False),
        sa.Column("quarterly_key", sa.Integer(), nullable=False),
        sa.Column("case_key", sa.Integer(), nullable=False),
        sa.Column("why", sa.Text(), nullable=False),
        sa.Column("revision", sa.Integer()),
        sa.Column("new_revision", sa.Integer()),
        sa.Column("outcome", sa.Text()),
        sa.Column("faults", sa.Text()),
        sa.Column("note", sa.Text(), nullable=False),
        sa.Column("by", sa.Text()),
        sa.Column("at", sa.DateTime()),
        sa.Column("claimed_by", sa.Text()),
        sa.Column("claimed_until", sa.DateTime()),
        sa.ForeignKeyConstraint(["case_key"], ["cases.key"], name="fk_verifications_case_key"),
        sa.ForeignKeyConstraint(
            ["quarterly_key"], ["quarterly_audits.key"], name="fk_verifications_quarterly_key"
        ),
        sa.PrimaryKeyConstraint("key", name="pk_verifications"),
    )
    op.create_index("ix_verifications_case_key", "verifications", ["case_key"])
    op.create_index("ix_verifications_quarterly_key", "verifications", ["quarterly_key"])
