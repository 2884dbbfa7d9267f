"""Renaming, moving, merging and ignoring topics and themes.

An edit that drops a person's name takes it out of the cases too, and returns their new ids.
"""

from collections.abc import Collection

from sqlalchemy import select, update

from evalcore.core.errors import InputError
from evalcore.models.vectors import unit
from evalcore.workspace.cases.generated_names import name_removal, remove_name
from evalcore.workspace.store.suites import SuiteStore
from evalcore.workspace.store.tables import LogRow, TopicRow
from evalcore.workspace.topics.catalogue import centres_of, topic_row
from evalcore.workspace.topics.categories.catalogue import category_names
from evalcore.workspace.topics.categories.examples import file_topics


def edit_topic(
    suite: SuiteStore,
    topic_id: int,
    by: str,
    *,
    name: str | None = None,
    theme: str | None = None,
    ignored: bool | None = None,
) -> list[str]:
    """Change what is given. An ignored topic gets no proposals and counts as no traffic.

    Where the suite has categories, `theme` names the one that the topic's logs are filed under.
    """
    with suite.writing() as session:
        topic = topic_row(session, suite, topic_id)
        removal = name_removal(
            session, suite, [topic.name], _name(topic.name if name is None else name)
        )
        suite.note(session, by, "edited a topic", topic.name)
        if name is not None and _name(name) != topic.name:
            topic.name, topic.renamed = _name(name), True
        if theme is not None and _name(theme) != topic.theme:
            if category_names(session, suite):
                file_topics(session, suite, [topic], theme, by)
            else:
                topic.theme, topic.rethemed = _name(theme), True
        if ignored is not None:
            topic.ignored = ignored
        return remove_name(session, suite, removal, by)


def merge_topics(suite: SuiteStore, into: int, others: Collection[int], by: str) -> list[str]:
    with suite.writing() as session:
        kept = topic_row(session, suite, into)
        merged = [topic_row(session, suite, topic_id) for topic_id in sorted(set(others) - {into})]
        removal = name_removal(session, suite, [gone.name for gone in merged], kept.name)
        for gone in merged:
            if gone.theme != kept.theme and category_names(session, suite):
                file_topics(session, suite, [gone], kept.theme, by)
            session.execute(update(LogRow).filter_by(topic_key=gone.key).values(topic_key=kept.key))
            suite.note(session, by, "merged topics", f"{gone.name} into {kept.name}")
            kept.centre = unit([kept.size, gone.size] @ centres_of([kept, gone])).tobytes()
            kept.size, kept.merged = kept.size + gone.size, True
            kept.keywords = list(dict.fromkeys(kept.keywords + gone.keywords[:2]))
            session.delete(gone)
        return remove_name(session, suite, removal, by)


def edit_theme(
    suite: SuiteStore, theme: str, by: str, *, name: str | None = None, ignored: bool | None = None
) -> list[str]:
    """Rename or ignore a whole theme. Giving it another theme's name merges the two."""
    with suite.writing() as session:
        topics = session.scalars(select(TopicRow).filter_by(suite_key=suite.key)).all()
        members = [topic for topic in topics if topic.theme == theme]
        if not members:
            raise InputError(f"There is no theme named {theme!r}.")
        removal = name_removal(session, suite, [theme], _name(theme if name is None else name))
        suite.note(session, by, "edited a theme", theme)
        if ignored is not None:
            for topic in members:
                topic.ignored = ignored
        if name is not None and _name(name) != theme:
            if category_names(session, suite):
                raise InputError("The suite has categories now. Rename the category instead.")
            for topic in topics:
                if topic.theme in (theme, _name(name)):
                    topic.theme, topic.rethemed = _name(name), True
        return remove_name(session, suite, removal, by)


def _name(text: str) -> str:
    if not text.strip():
        raise InputError("A name can't be empty.")
    return " ".join(text.split())
