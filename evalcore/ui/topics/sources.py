"""The ways to fill the list of categories."""

import streamlit as st

from evalcore.jobs.category_jobs import CategoryDraftJob
from evalcore.logs.fields import grouping_fields
from evalcore.logs.redact import Redactor
from evalcore.text import count, digest
from evalcore.topics.catalogue import Topic
from evalcore.topics.categories import examples, importing
from evalcore.topics.categories.catalogue import describe_category
from evalcore.topics.categories.drafting import hosted_model
from evalcore.topics.describing import OTHER_SUBJECTS
from evalcore.ui import jobs, show, widgets
from evalcore.ui.forms import Form
from evalcore.ui.markup import in_label
from evalcore.ui.navigation import link
from evalcore.ui.shell import PageContext, done, errors_shown

FILE_FIELDS = {"category": "Category", "example": "Example", "description": "Description"}
ROWS_SHOWN = 5


def add_categories(app: PageContext, topics: list[Topic], *, has_list: bool) -> None:
    ways = {
        "From a file": _from_file,
        "From a column of the logs": _from_column,
        "By name": _by_name,
    }
    names = [*ways, *([] if has_list or not topics else ["From the themes"])]
    way = st.segmented_control("Add categories", names, default=names[0], required=True)
    with errors_shown():
        if way in ways:
            ways[way](app)
        else:
            _from_themes(app, topics)
    with st.container(horizontal=True, vertical_alignment="center"):
        link("topics", "Or label logs, and name categories as you go", view="Label logs")
        model = hosted_model(app.settings)
        help_ = "It is sent the topics' names and a few messages of each."
        if model and topics and st.button(in_label(f"Have {model} draft them"), help=help_):
            jobs.start(app, CategoryDraftJob(by=app.person))


def _from_file(app: PageContext) -> None:
    table = widgets.upload("A row for each example, with its category", "categories")
    if table is None:
        return
    rows = table.all_rows()
    columns = importing.columns_of(rows)
    guess = importing.map_columns(importing.LIST_COLUMNS, columns, {})
    mapping = widgets.column_mapping(FILE_FIELDS, columns, guess, f"list-{digest(columns)}")
    if st.button(f"Import {count(len(rows), 'row')}", type="primary"):
        redactor = Redactor(app.settings.redaction.patterns)
        report = importing.import_categories(app.suite, table, mapping, app.person, redactor)
        widgets.end_import(report)


def _from_column(app: PageContext) -> None:
    if not (fields := grouping_fields(app.suite)):
        show.quiet("The logs have no unmapped column whose values repeat.")
        return
    with st.container(horizontal=True, vertical_alignment="bottom"):
        column = st.selectbox("Column", fields, width=320)
        if st.button("Make a category of each value", type="primary"):
            logs = examples.adopt_column(app.suite, column, app.person)
            done(f"{count(logs, 'log')} filed by {column}.")


def _by_name(app: PageContext) -> None:
    form = Form(app, "new category")
    with st.container(horizontal=True, vertical_alignment="bottom"):
        name = st.text_input("Name of the new category", width=280, **form.value("name"))
        description = st.text_input("What belongs in it", **form.value("description"))
        if st.button("Add it", type="primary"):
            describe_category(app.suite, name, description, app.person, is_new=True)
            form.clear()
            done(f"{name} is in the list.")


def _from_themes(app: PageContext, topics: list[Topic]) -> None:
    themes = list(dict.fromkeys(topic.theme for topic in topics))
    usual = [theme for theme in themes if theme != OTHER_SUBJECTS]
    chosen = st.multiselect("Themes to keep. You can rename them afterwards.", themes, usual)
    if st.button("Make them categories", type="primary", disabled=not chosen):
        adopted = examples.adopt_themes(app.suite, chosen, app.person)
        done(f"{count(len(adopted), 'theme')} adopted.")
