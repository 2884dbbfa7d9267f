"""Every column that can hold text says whether it is personal."""

from sqlalchemy import LargeBinary, String

from evalcore.workspace.store.personal_data import declaration_of, source_of
from evalcore.workspace.store.tables import Base

COLUMNS = [column for table in Base.metadata.sorted_tables for column in table.columns]


def test_every_text_column_declares_its_personal_data():
    undeclared = [
        str(column)
        for column in COLUMNS
        if isinstance(getattr(column.type, "impl_instance", column.type), String | LargeBinary)
        if declaration_of(column) is None
    ]
    assert undeclared == []


def test_every_table_with_text_of_its_own_says_what_it_derives_from():
    personal = {c.table.name for c in COLUMNS if declaration_of(c) and declaration_of(c).own}
    derived = {column.table.name for column in COLUMNS if source_of(column) is not None}
    assert personal - derived == {"logs", "results"}  # Erasure finds these itself.
