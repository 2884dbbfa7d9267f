"""Add case states, shared work queues, repeats, tombstones, tools, categories and criteria."""

import json

import sqlalchemy as sa
from alembic import op

from evalcore.messages import read_messages
from evalcore.store.tool_names import tool_columns

revision = "0002"
down_revision = "0001"

LOGS_AT_ONCE = 2000

OPEN_VERIFICATIONS = """
    verifications v JOIN quarterly_audits q ON q.key = v.quarterly_key WHERE v.outcome IS NULL
"""
LEASES = f"""
    INSERT INTO assignments (queue, scope, case_key, item_key, reviewer, assigned, leased_until)
    SELECT 'review', suite_key, key, CAST(NULL AS INTEGER), claimed_by, FALSE, claimed_until
        FROM cases WHERE claimed_by IS NOT NULL
    UNION ALL SELECT 'quarterly', q.suite_key, v.case_key, NULL, claimed_by, FALSE, claimed_until
        FROM {OPEN_VERIFICATIONS} AND claimed_by IS NOT NULL
    UNION ALL SELECT 'disagreements', audit_key, NULL, key, claimed_by, FALSE, claimed_until
        FROM audit_items WHERE claimed_by IS NOT NULL
    UNION ALL SELECT 'labelling', i.audit_key, NULL, i.key, t.reviewer, t.until IS NULL, t.until
        FROM audit_turns t JOIN audit_items i ON i.key = t.item_key
"""
NOTES = f"""
    INSERT INTO drafts (queue, case_key, item_key, "by", note)
    SELECT 'quarterly', v.case_key, CAST(NULL AS INTEGER), COALESCE(claimed_by, ''), v.note
        FROM {OPEN_VERIFICATIONS} AND v.note != ''
    UNION ALL SELECT 'disagreements', NULL, key, COALESCE(claimed_by, ''), note
        FROM audit_items WHERE note != ''
    UNION ALL SELECT 'labelling', NULL, item_key, reviewer, note FROM audit_turns WHERE note != ''
"""


def upgrade() -> None:
    _create_category_tables()
    _add_category_columns()
    _create_check_tables()
    _extend_audits()
    _create_queue_tables()
    _create_log_tables()
    _create_source_tables()
    _add_tool_columns()
    op.execute(LEASES)
    op.execute(NOTES)
    _copy_review_drafts()
    op.execute("UPDATE verifications SET note = '' WHERE outcome IS NULL")
    op.execute(
        "UPDATE cases SET status = 'change_pending' "
        "WHERE status = 'pending' AND approved_revision IS NOT NULL"
    )
    op.execute(
        "UPDATE cases SET status = 'erased', conversation = NULL WHERE conversation = '[erased]'"
    )

    op.drop_table("audit_turns")
    op.drop_index("ix_cases_suite_key_status_position", "cases")
    with op.batch_alter_table("cases") as cases:
        cases.alter_column("status", new_column_name="state")
        cases.add_column(sa.Column("former_user", sa.Text()))
        cases.add_column(sa.Column("label", sa.Text()))
        cases.add_column(sa.Column("suggestions", sa.Text()))
        cases.add_column(sa.Column("scan", sa.Text()))
        for column in ("claimed_by", "claimed_until", "draft"):
            cases.drop_column(column)
    op.create_index(
        "ix_cases_suite_key_state_position", "cases", ["suite_key", "state", "position"]
    )
    _copy_labels()
    with op.batch_alter_table("audit_items") as items:
        items.alter_column("material", new_column_name="judge_input")
        for column in ("claimed_by", "claimed_until", "note"):
            items.drop_column(column)
    with op.batch_alter_table("verifications") as verifications:
        for column in ("claimed_by", "claimed_until"):
            verifications.drop_column(column)
    with op.batch_alter_table("jobs") as jobs:
        jobs.alter_column("order", new_column_name="spec")


def _create_category_tables() -> None:
    _create_suite_table(
        "categories",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("description", sa.Text(), nullable=False),
        sa.Column("former_names", sa.Text()),
        sa.Column("named_from_logs", sa.Boolean(), nullable=False),
        sa.Column("stated_by_logs", sa.Boolean(), nullable=False),
        sa.Column("drafted_by", sa.Text()),
        sa.Column("removed", sa.Boolean(), nullable=False),
    )
    _create_suite_table(
        "examples",
        sa.Column("category_key", sa.Integer(), _refers("examples_category", "categories")),
        sa.Column("log_key", sa.Integer(), _refers("examples_log", "logs", "CASCADE")),
        sa.Column("case_key", sa.Integer(), _refers("examples_case", "cases")),
        sa.Column("text", sa.Text()),
        sa.Column("source", sa.Text(), nullable=False),
        sa.Column("started_category", sa.Boolean(), nullable=False),
        sa.Column("by", sa.Text(), nullable=False),
        sa.Column("at", sa.DateTime(), nullable=False),
        sa.Column("undone", sa.Boolean(), nullable=False),
    )
    _create_suite_table(
        "questions",
        sa.Column(
            "log_key", sa.Integer(), _refers("questions_log", "logs", "CASCADE"), nullable=False
        ),
        sa.Column("position", sa.Integer(), nullable=False),
        sa.Column("is_random", sa.Boolean(), nullable=False),
        sa.Column("likeliest", sa.Text()),
        sa.Column("suggested_by", sa.Text()),
        sa.Column("suggested", sa.Integer()),
    )
    for table, column in (
        ("examples", "log_key"),
        ("examples", "case_key"),
        ("questions", "log_key"),
    ):
        op.create_index(f"ix_{table}_{column}", table, [column])


def _create_check_tables() -> None:
    op.add_column("runs", sa.Column("violations", sa.Text()))
    _create_suite_table(
        "criteria",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("version", sa.Integer(), nullable=False),
        sa.Column("rubric", sa.Text(), nullable=False),
        sa.Column("must_not_contain", sa.Text()),
        sa.Column("categories", sa.Text()),
        sa.Column("replaces", sa.Text()),
        sa.Column("retired", sa.Boolean(), nullable=False),
        sa.Column("approved_by", sa.Text(), nullable=False),
        sa.Column("approved_at", sa.DateTime(), nullable=False),
        sa.Column("why", sa.Text(), nullable=False),
        sa.UniqueConstraint(
            "suite_key", "name", "version", name="uq_criteria_suite_key_name_version"
        ),
    )
    _create_suite_table(
        "failure_modes", sa.Column("name", sa.Text()), sa.Column("criterion", sa.Text())
    )
    _create_suite_table(
        "annotations",
        sa.Column("log_key", sa.Integer(), _refers("annotations_log", "logs", "CASCADE")),
        sa.Column("result_key", sa.Integer(), _refers("annotations_result", "results")),
        sa.Column("is_random", sa.Boolean(), nullable=False),
        sa.Column("verdict", sa.Text()),
        sa.Column("turn", sa.Integer()),
        sa.Column("note", sa.Text(), nullable=False),
        sa.Column("by", sa.Text()),
        sa.Column("at", sa.DateTime()),
        sa.Column("mode_key", sa.Integer(), _refers("annotations_mode", "failure_modes")),
        sa.Column("typicality", sa.Double(), nullable=False),
    )
    for column in ("log_key", "result_key"):
        op.create_index(f"ix_annotations_{column}", "annotations", [column])


def _extend_audits() -> None:
    op.add_column("audits", sa.Column("kind", sa.Text(), nullable=False, server_default="imported"))
    op.execute("UPDATE audits SET kind = 'own' WHERE run_key IS NOT NULL")
    op.add_column("audits", sa.Column("scales", sa.Text()))
    op.add_column("audit_items", sa.Column("score", sa.Double()))
    op.add_column("audit_items", sa.Column("criteria", sa.Text()))
    op.add_column("labels", sa.Column("rating", sa.Double()))
    for table in ("labels", "rulings"):
        op.add_column(table, sa.Column("criterion", sa.Text()))
    _create_suite_table(
        "blind_spots",
        sa.Column("at", sa.DateTime(), nullable=False),
        sa.Column("by", sa.Text(), nullable=False),
        sa.Column("judge", sa.Text(), nullable=False),
        sa.Column("rates", sa.Text()),
    )


def _create_suite_table(name: str, *columns: sa.schema.SchemaItem) -> None:
    op.create_table(
        name,
        sa.Column("key", sa.Integer(), nullable=False),
        sa.Column("suite_key", sa.Integer(), _refers(f"{name}_suite", "suites"), nullable=False),
        *columns,
        sa.PrimaryKeyConstraint("key", name=f"pk_{name}"),
    )
    op.create_index(f"ix_{name}_suite_key", name, ["suite_key"])


def _refers(name: str, table: str, ondelete: str | None = None) -> sa.ForeignKey:
    return sa.ForeignKey(f"{table}.key", name=f"fk_{name}_key", ondelete=ondelete)


def _add_category_columns() -> None:
    op.add_column("suites", sa.Column("filing", sa.Text()))
    op.add_column("holdout_checks", sa.Column("matched_dev", sa.Text()))
    for column in ("label", "stated_category", "expected_output"):
        op.add_column("logs", sa.Column(column, sa.Text()))
    for column in ("category_key", "nearest_key"):
        # Alembic would copy the whole table to give SQLite the constraint.
        op.execute(
            f"ALTER TABLE logs ADD COLUMN {column} INTEGER "
            f'CONSTRAINT fk_logs_{column} REFERENCES categories ("key")'
        )
    for columns in (["suite_key", "label"], ["suite_key", "stated_category"], ["category_key"]):
        given = sa.text(f"{columns[-1]} IS NOT NULL")
        op.create_index(f"ix_logs_{'_'.join(columns)}", "logs", columns, sqlite_where=given)
    op.drop_index("ix_logs_topic_key", "logs")
    op.create_index(
        "ix_logs_topic_key_suite_key_category_key",
        "logs",
        ["topic_key", "suite_key", "category_key"],
        sqlite_where=sa.text("topic_key IS NOT NULL"),
    )


def _copy_labels() -> None:
    connection = op.get_bind()
    current = sa.text(
        "SELECT c.key, r.content FROM cases c "
        "JOIN revisions r ON r.case_key = c.key AND r.number = c.revision"
    )
    update = sa.text("UPDATE cases SET label = :label WHERE key = :key")
    for key, content in connection.execute(current).all():
        if label := json.loads(content).get("expected_label"):
            connection.execute(update, {"key": key, "label": label})


def _create_log_tables() -> None:
    op.create_index("ix_logs_id", "logs", ["id"])
    op.add_column("logs", sa.Column("lacks_tombstone", sa.Boolean()))
    op.execute("UPDATE logs SET lacks_tombstone = TRUE WHERE conversation = '[erased]'")
    op.create_table(
        "repeats",
        sa.Column("log_key", sa.Integer(), nullable=False),
        sa.Column("import_key", sa.Integer(), nullable=False),
        sa.Column("supplied", sa.Text()),
        sa.Column("before", sa.Text()),
        sa.ForeignKeyConstraint(["log_key"], ["logs.key"], name="fk_repeats_log_key"),
        sa.ForeignKeyConstraint(["import_key"], ["imports.key"], name="fk_repeats_import_key"),
        sa.PrimaryKeyConstraint("log_key", "import_key", name="pk_repeats"),
    )
    op.create_index("ix_repeats_import_key", "repeats", ["import_key"])
    op.create_table(
        "tombstones",
        sa.Column("key", sa.Integer(), nullable=False),
        sa.Column("suite_key", sa.Integer(), nullable=False),
        sa.Column("message", sa.Text(), nullable=False),
        sa.Column("companion", sa.Text()),
        sa.ForeignKeyConstraint(["suite_key"], ["suites.key"], name="fk_tombstones_suite_key"),
        sa.PrimaryKeyConstraint("key", name="pk_tombstones"),
    )
    op.create_index("ix_tombstones_suite_key", "tombstones", ["suite_key"])


def _create_source_tables() -> None:
    op.add_column("imports", sa.Column("trace_url", sa.Text()))
    op.add_column("imports", sa.Column("refreshed", sa.Boolean()))
    _create_suite_table(
        "checkpoints",
        sa.Column("source", sa.Text(), nullable=False),
        sa.Column("traces_until", sa.DateTime(), nullable=False),
        sa.Column("feedback_until", sa.DateTime(), nullable=False),
        sa.Column("highest_scores", sa.Text()),
    )
    _create_suite_table(
        "refreshes",
        sa.Column("by", sa.Text(), nullable=False),
        sa.Column("at", sa.DateTime(), nullable=False),
        sa.Column("found", sa.Text()),
    )


def _add_tool_columns() -> None:
    """Note the tools that each stored log called, and let a search find them."""
    for column in ("tools", "failed_tools"):
        op.add_column("logs", sa.Column(column, sa.Text()))
    connection, last = op.get_bind(), 0
    batch = sa.text(
        "SELECT key, history, context FROM logs WHERE key > :last "
        "AND (history LIKE :calls OR context LIKE :calls) ORDER BY key LIMIT :size"
    ).bindparams(calls="%tool_calls%", size=LOGS_AT_ONCE)
    update = sa.text(
        "UPDATE logs SET tools = :tools, failed_tools = :failed, "
        "search_text = search_text || :searched WHERE key = :key"
    )
    while logs := connection.execute(batch, {"last": last}).all():
        rows = []
        for key, history, context in logs:
            messages = read_messages(json.loads(history or "[]"))
            tools, failed = tool_columns(messages, json.loads(context or "null"))
            searched = (tools or "").casefold()
            rows.append({"key": key, "tools": tools, "failed": failed, "searched": searched})
        connection.execute(update, rows)
        last = logs[-1].key


def _create_queue_tables() -> None:
    _create_queue_table(
        "assignments",
        sa.Column("scope", sa.Integer(), nullable=False),
        sa.Column("reviewer", sa.Text(), nullable=False),
        sa.Column("assigned", sa.Boolean(), nullable=False),
        sa.Column("leased_until", sa.DateTime()),
    )
    op.create_index("ix_assignments_queue_scope", "assignments", ["queue", "scope"])
    _create_queue_table(
        "drafts",
        sa.Column("by", sa.Text(), nullable=False),
        sa.Column("note", sa.Text(), nullable=False),
        sa.Column("content", sa.Text()),
    )


def _create_queue_table(name: str, *columns: sa.schema.SchemaItem) -> None:
    op.create_table(
        name,
        sa.Column("key", sa.Integer(), nullable=False),
        sa.Column("queue", sa.Text(), nullable=False),
        sa.Column("case_key", sa.Integer()),
        sa.Column("item_key", sa.Integer()),
        sa.Column(
            "question_key", sa.Integer(), _refers(f"{name}_question", "questions", "CASCADE")
        ),
        sa.Column(
            "annotation_key", sa.Integer(), _refers(f"{name}_annotation", "annotations", "CASCADE")
        ),
        *columns,
        sa.ForeignKeyConstraint(["case_key"], ["cases.key"], name=f"fk_{name}_case_key"),
        sa.ForeignKeyConstraint(["item_key"], ["audit_items.key"], name=f"fk_{name}_item_key"),
        sa.PrimaryKeyConstraint("key", name=f"pk_{name}"),
    )
    for column in ("case_key", "item_key", "question_key", "annotation_key"):
        op.create_index(f"ix_{name}_{column}", name, [column])


def _copy_review_drafts() -> None:
    connection = op.get_bind()
    insert = sa.text(
        'INSERT INTO drafts (queue, case_key, "by", note, content) '
        "VALUES ('review', :key, :by, :note, :case)"
    )
    drafted = sa.text("SELECT key, draft FROM cases WHERE draft IS NOT NULL")
    for key, stored in connection.execute(drafted).all():
        draft = json.loads(stored)
        case = draft["case"] and json.dumps(draft["case"], ensure_ascii=False)
        connection.execute(insert, draft | {"key": key, "case": case})
