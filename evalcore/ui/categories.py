"""The category list with its forms, and the queue in which users label logs."""

from collections.abc import Callable
from functools import partial
from operator import attrgetter

import streamlit as st

from evalcore.core.cases import UNCATEGORISED
from evalcore.core.text import count, digest, shorten
from evalcore.evals.reports.summaries import model_label
from evalcore.formats.columns import Columns
from evalcore.ui import conversation, jobs, keyboard, show, widgets
from evalcore.ui.classification import (
    poll_classification,
    start_classification,
    watch_classification,
)
from evalcore.ui.forms import Form
from evalcore.ui.keyboard import ItemView
from evalcore.ui.markup import in_label
from evalcore.ui.navigation import link
from evalcore.ui.shell import PageContext, errors_shown, notify, notify_and_rerun
from evalcore.workspace.cases.api import Reclassified
from evalcore.workspace.cases.display import reclassification_summary
from evalcore.workspace.logs.api import Query, proposed_turn
from evalcore.workspace.privacy.api import Redactor
from evalcore.workspace.topics.api import (
    CATEGORY_SCHEMA,
    OTHER_SUBJECTS,
    Category,
    Question,
    Topic,
    hosted_model,
    new_name_notice,
)
from evalcore.workspace.topics.display import accuracy_summary, classification_summary

MAX_CANDIDATES, MIN_CANDIDATE_SIZE, CANDIDATE_EXAMPLES = 6, 3, 3
QUESTIONS_REQUESTED, INITIAL_SIZES = "asked-for-questions", "category-sizes"


def _add_categories(app: PageContext, topics: list[Topic], *, has_list: bool) -> None:
    methods = {
        "From a file": _from_file,
        "From a column of the logs": _from_column,
        "By name": _by_name,
    }
    names = [*methods, *([] if has_list or not topics else ["From the themes"])]
    method = st.segmented_control("Add categories", names, default=names[0], required=True)
    with errors_shown():
        if method in methods:
            methods[method](app)
        else:
            _from_themes(app, topics)
    with st.container(horizontal=True, vertical_alignment="center"):
        link("topics", "Or label logs, and name categories as you go", view="Label logs")
        model = hosted_model(app.settings)
        help_ = "It is sent the topics' names and a few messages of each."
        if model and topics and st.button(in_label(f"Have {model} draft them"), help=help_):
            jobs.start(app, partial(app.suite.categories.draft))


def _from_file(app: PageContext) -> None:
    table = widgets.upload("A row for each example, with its category", "categories")
    if table is None:
        return
    columns = Columns.of(table.name, rows := table.all_rows())
    guess = CATEGORY_SCHEMA.guess(columns)
    mapping = widgets.column_mapping(CATEGORY_SCHEMA.fields, columns, guess, "categories")
    if st.button(f"Import {count(len(rows), 'row')}", type="primary"):
        redactor = Redactor(app.settings.redaction.patterns)
        report = app.suite.categories.import_list(table, mapping, redactor)
        widgets.finish_import(report)


def _from_column(app: PageContext) -> None:
    if not (fields := app.suite.logs.grouping_fields()):
        show.quiet("The logs have no unmapped column whose values repeat.")
        return
    with st.container(horizontal=True, vertical_alignment="bottom"):
        column = st.selectbox("Column", fields, width=320)
        if st.button("Make a category of each value", type="primary"):
            logs = app.suite.categories.adopt_column(column)
            notify_and_rerun(f"{count(logs, 'log')} filed by {column}.")


def _by_name(app: PageContext) -> None:
    form = Form(app, "new category")
    with st.container(horizontal=True, vertical_alignment="bottom"):
        name = st.text_input("Name of the new category", width=280, **form.value("name"))
        description = st.text_input("What belongs in it", **form.value("description"))
        if st.button("Add it", type="primary"):
            app.suite.categories.describe(name, description, is_new=True)
            form.clear()
            notify_and_rerun(f"{name} is in the list.")


def _from_themes(app: PageContext, topics: list[Topic]) -> None:
    themes = list(dict.fromkeys(topic.theme for topic in topics))
    default = [theme for theme in themes if theme != OTHER_SUBJECTS]
    chosen = st.multiselect("Themes to keep. You can rename them afterwards.", themes, default)
    if st.button("Make them categories", type="primary", disabled=not chosen):
        adopted = app.suite.categories.adopt_themes(chosen)
        notify_and_rerun(f"{count(len(adopted), 'theme')} adopted.")


def category_list(app: PageContext, topics: list[Topic]) -> None:
    jobs.watch(app, "category drafts")
    listed = app.suite.categories.list()
    categories = [each for each in listed if not each.drafted_by]
    if drafts := [each for each in listed if each.drafted_by]:
        _review_drafts(app, drafts)
    if not categories:
        show.notice(
            "This suite has no categories yet, so the themes serve as them. With your own, every "
            "log is filed under one, each gets a case, and the gate watches each."
        )
    else:
        _browse(app, categories, topics)
    if app.can("reviewer"):
        with st.container(border=True):
            _add_categories(app, topics, has_list=bool(categories))
        if categories:
            _candidate_categories(app, [topic for topic in topics if topic.theme == UNCATEGORISED])


def _browse(app: PageContext, categories: list[Category], topics: list[Topic]) -> None:
    left, right = st.columns([3, 2], gap="large")
    with left:
        rows = [
            {"Category": c.name, "Logs": c.logs, "Examples": c.examples}
            | {"Description": c.description}
            for c in categories
        ]
        picked = widgets.select_rows(
            categories, rows, "category", attrgetter("name"), Logs=60, Examples=80
        )
        if (classification := app.suite.categories.last_classification()).logs:
            show.heading(
                classification_summary(classification), below=accuracy_summary(classification)
            )
            if classification.labelled < classification.logs:
                link("topics", "Label logs to file more of them right", view="Label logs")
    chosen = (picked or categories)[0]
    with right:
        show.heading(chosen.name, count(chosen.logs, "log"), below=chosen.description)
        examples = app.suite.categories.examples(chosen.name)
        show.quiet("Examples")
        show.cards(("", shorten(text, 160), []) for text in examples)
        link("logs", "Read all its logs", in_category=chosen.name)
        if app.can("reviewer"):
            with st.expander("Describe, rename, merge, split or remove"), errors_shown():
                _edit_form(app, chosen, categories, [t for t in topics if t.theme == chosen.name])


def _edit_form(
    app: PageContext, chosen: Category, categories: list[Category], topics: list[Topic]
) -> None:
    form, name = Form(app, "category", chosen.name), chosen.name
    text = st.text_area("Description", height=68, **form.value("description", chosen.description))
    if st.button("Save the description", key=f"describe-{form.key}"):
        app.suite.categories.describe(name, text)
        form.clear()
        notify_and_rerun("The description is saved.")

    with st.container(horizontal=True, vertical_alignment="bottom"):
        new_name = st.selectbox(
            "Rename it, or merge it into",
            accept_new_options=True,
            placeholder="Type a name, or choose one",
            **form.choice("name", sorted(each.name for each in categories if each is not chosen)),
        )
        if st.button("Apply", key=f"rename-{form.key}", disabled=not new_name):
            rename = partial(app.suite.categories.rename, [name], new_name)
            _apply_change(form, rename, app.suite.categories.count_approved_cases([name]))

    names = {topic.id: f"{topic.name} ({topic.size:,})" for topic in topics}
    to_split = st.multiselect(
        "Split off these topics",
        placeholder="Or let the logs divide in two",
        **form.choices("leaving", names),
    )
    with st.container(horizontal=True, vertical_alignment="bottom"):
        part_name = st.text_input("Name of the part that leaves", **form.value("part"))
        if st.button("Split", key=f"split-{form.key}"):
            part = app.suite.categories.preview_split(name, to_split)
            split = partial(app.suite.categories.split, name, part, part_name)
            _apply_change(form, split, app.suite.categories.count_approved_cases([name], part))

    if st.button("Remove the category", key=f"remove-{form.key}"):
        _confirm_removal(app, chosen)


@st.dialog("Remove the category?")
def _confirm_removal(app: PageContext, chosen: Category) -> None:
    show.text(
        f"{chosen.name} has {count(chosen.logs, 'log')}, which will be filed under the others, or "
        "under none. Adding its name again brings it back, with its examples."
    )
    with errors_shown():
        if st.button("Remove it", type="primary"):
            app.suite.categories.remove(chosen.name)
            notify_and_rerun(f"{chosen.name} is removed.")


def _apply_change(form: Form, change: Callable[..., Reclassified], approved: int) -> None:
    """Apply a category change, first asking whether to reclassify the affected approved cases."""

    def apply(refile_approved: bool) -> None:
        outcome = change(refile_approved=refile_approved)
        form.clear()
        st.query_params["category"] = outcome.category
        notify_and_rerun(reclassification_summary(outcome))

    if approved:
        _confirm_reclassification(approved, apply)
    else:
        apply(False)


@st.dialog("Refile the approved cases too?")
def _confirm_reclassification(approved: int, apply: Callable[[bool], None]) -> None:
    show.text(
        f"This touches {count(approved, 'approved case')}. Refiling them changes the next export, "
        "and the categories that the gate reports. Their checks and their baseline stay valid."
    )
    with errors_shown(), st.container(horizontal=True):
        if st.button("Refile them", type="primary"):
            apply(True)
        if st.button("Leave them as they are"):
            apply(False)


def _review_drafts(app: PageContext, drafts: list[Category]) -> None:
    by = model_label(drafts[0].drafted_by or "")
    show.notice(f"{by} drafted these. Untick those that you don't want.", "warn")
    rows = [{"Keep": True, "Category": d.name, "Description": d.description} for d in drafts]
    may_decide = app.can("reviewer")
    edited = st.data_editor(
        rows, key=f"drafts-{digest(rows)}", disabled=["Category", "Description"]
    )
    if may_decide and st.button("Accept the ticked drafts, and drop the rest", type="primary"):
        kept = [str(row["Category"]) for row in edited if row["Keep"]]
        app.suite.categories.accept_drafts(kept)
        for name in {draft.name for draft in drafts}.difference(kept):
            app.suite.categories.remove(name)
        notify_and_rerun(f"{count(len(kept), 'draft')} accepted.")


def _candidate_categories(app: PageContext, uncategorised: list[Topic]) -> None:
    """Offer the largest topics of uncategorised logs as new categories."""
    offered = [
        topic
        for topic in uncategorised
        if topic.size >= MIN_CANDIDATE_SIZE and topic.has_subject and not topic.ignored
    ][:MAX_CANDIDATES]
    if not offered:
        return
    st.subheader("What fits no category")
    columns = st.columns(3)
    for index, topic in enumerate(offered):
        with columns[index % 3], st.container(border=True), errors_shown():
            logs = app.suite.logs.search(Query(topic=topic.id), "typical", 5 * CANDIDATE_EXAMPLES)
            examples = list(dict.fromkeys(shorten(each.log.words, 70) for each in logs))
            show.heading(topic.name, count(topic.size, "log"))
            show.text("\n".join(examples[:CANDIDATE_EXAMPLES]))
            form = Form(app, "offer", topic.id, topic.name)
            with st.container(horizontal=True, vertical_alignment="bottom"):
                name = st.text_input("Category", **form.value("name", topic.name))
                if st.button("Adopt", key=f"adopt-{form.key}"):
                    name = app.suite.categories.adopt_topic(topic.id, name)
                    form.clear()
                    notify_and_rerun(f"{count(topic.size, 'log')} filed under {name}.")


def labelling_queue(app: PageContext) -> None:
    """Show one log at a time, for the user to choose its category."""
    app.require("reviewer")
    left, right = st.columns([3, 2], gap="large")
    with left:
        if question := app.suite.categories.take_question():
            st.session_state[QUESTIONS_REQUESTED] = None
            _draw_question(app, question)
        else:
            _wait_for_questions(app)
    with right:
        poll_classification(app, partial(_category_sizes, app))
        _offer_suggestions(app)


def _draw_question(app: PageContext, question: Question) -> None:
    view, log = ItemView.of(app.suite.key, question.key, question.log.key), question.log.log

    def answer(category: str) -> str:
        before = app.suite.categories.names()
        name = app.suite.categories.answer(question.key, category)
        if notice := new_name_notice(name, before):
            notify(f"{notice} Undo takes it back.", "warn")
        start_classification(app)
        return "It fits no category." if name == UNCATEGORISED else f"Filed under {name}."

    def skip() -> str:
        app.suite.categories.skip_question(question.key)
        return "Skipped."

    current = question.log.category or UNCATEGORISED
    show.heading(
        "Which category is this?", below=f"It is under {current} now. Similar logs will follow."
    )
    turn = proposed_turn(log)
    with st.container(height=360 if turn.history else "content", border=False):
        conversation.draw(turn.history, turn.input)
    if question.suggested_by:
        show.notice(f"The first choice is a suggestion by {model_label(question.suggested_by)}.")
    with st.container(horizontal=True, key="category-choices"):
        for number, name in enumerate(question.choices, 1):
            view.button(in_label(name), str(number), partial(answer, name))
    with keyboard.button_bar():
        view.button("None fits", "0", partial(answer, UNCATEGORISED))
        view.button("Skip", "S", skip)
        _undo_button(app, view)
        key = f"other-{view.key}"
        st.selectbox(
            "Another category",
            app.suite.categories.names(),
            None,
            key=key,
            on_change=view.decision(lambda: answer(st.session_state[key] or "")),
            placeholder="Another, or type a new one",
            accept_new_options=True,
            label_visibility="collapsed",
        )
    keyboard.progress_line("")


def _undo_button(app: PageContext, view: ItemView) -> None:
    def undo() -> str:
        app.suite.categories.undo_answer()
        start_classification(app)
        return "Took back your last answer."

    view.button("Undo", "U", undo)


def _wait_for_questions(app: PageContext) -> None:
    """Request more questions once. If none arrive, show that the queue is empty."""
    is_first_try = st.session_state.get(QUESTIONS_REQUESTED) != app.suite.key
    st.session_state[QUESTIONS_REQUESTED] = app.suite.key
    if watch_classification(app, ask=is_first_try):
        show.notice("Choosing the logs that would teach the most.")
        return
    show.notice("No log is waiting for a category.", "good")
    with keyboard.button_bar():
        _undo_button(app, ItemView.of())
        keyboard.progress_line("")


def _category_sizes(app: PageContext) -> None:
    """Show the classifier's accuracy, and each category's growth since the queue was opened."""
    sizes = {each.name: each.logs for each in app.suite.categories.list() if not each.drafted_by}
    at_start = st.session_state.setdefault(f"{INITIAL_SIZES}-{app.suite.key}", sizes)
    if not sizes:
        show.notice("There are no categories yet. Type a name for this log to start the list.")
        return
    if (classification := app.suite.categories.last_classification()).logs:
        show.heading(classification_summary(classification), below=accuracy_summary(classification))
    changes = {name: logs - at_start.get(name, 0) for name, logs in sizes.items()}
    rows = [
        {"Category": name, "Logs": sizes[name], "Since you began": f"{change:+,}" if change else ""}
        for name, change in sorted(changes.items(), key=lambda each: -abs(each[1]))
    ]
    widgets.table(rows, Logs=60)


def _offer_suggestions(app: PageContext) -> None:
    model, busy = hosted_model(app.settings), jobs.watch(app, "category suggestions")
    help_ = "It is sent the waiting logs and the list. You confirm each answer."
    if model and st.button(in_label(f"Have {model} answer first"), help=help_, disabled=busy):
        jobs.start(app, partial(app.suite.categories.suggest_answers))
