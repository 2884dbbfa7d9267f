"""Renaming, moving, merging and ignoring topics and themes.

If an edit removes a person's name from a topic, the name is removed from the cases too, and the
function returns those cases' new ids.
"""

from collections.abc import Collection

from sqlalchemy import select, update

from evalcore.core.errors import InputError
from evalcore.models.vectors import unit
from evalcore.workspace.cases.renames import plan_name_removal, remove_name
from evalcore.workspace.store.suites import SuiteStore
from evalcore.workspace.store.tables import LogRow, TopicRow
from evalcore.workspace.topics.catalogue import centres_of, topic_row
from evalcore.workspace.topics.categories.catalogue import category_names
from evalcore.workspace.topics.categories.examples import assign_topics_to_category


def edit_topic(
    suite: SuiteStore,
    topic_id: int,
    by: str,
    *,
    name: str | None = None,
    theme: str | None = None,
    ignored: bool | None = None,
) -> list[str]:
    """Rename, move or ignore a topic. Return the new ids of any cases that were renamed too.

    An ignored topic gets no proposals and counts as no traffic. If the suite has categories,
    `theme` is the category to assign the topic's logs to.
    """
    with suite.writing() as session:
        topic = topic_row(session, suite, topic_id)
        removal = plan_name_removal(
            session, suite, [topic.name], _clean_name(topic.name if name is None else name)
        )
        suite.note(session, by, "edited a topic", topic.name)
        if name is not None and _clean_name(name) != topic.name:
            topic.name, topic.renamed = _clean_name(name), True
        if theme is not None and _clean_name(theme) != topic.theme:
            if category_names(session, suite):
                assign_topics_to_category(session, suite, [topic], theme, by)
            else:
                topic.theme, topic.rethemed = _clean_name(theme), True
        if ignored is not None:
            topic.ignored = ignored
        return remove_name(session, suite, removal, by)


def merge_topics(suite: SuiteStore, into: int, others: Collection[int], by: str) -> list[str]:
    """Merge the topics `others` into `into`. Return the new ids of any renamed cases."""
    with suite.writing() as session:
        kept = topic_row(session, suite, into)
        merged = [topic_row(session, suite, topic_id) for topic_id in sorted(set(others) - {into})]
        removal = plan_name_removal(session, suite, [other.name for other in merged], kept.name)
        for other in merged:
            if other.theme != kept.theme and category_names(session, suite):
                assign_topics_to_category(session, suite, [other], kept.theme, by)
            session.execute(
                update(LogRow).filter_by(topic_key=other.key).values(topic_key=kept.key)
            )
            suite.note(session, by, "merged topics", f"{other.name} into {kept.name}")
            kept.centre = unit([kept.size, other.size] @ centres_of([kept, other])).tobytes()
            kept.size, kept.merged = kept.size + other.size, True
            kept.keywords = list(dict.fromkeys(kept.keywords + other.keywords[:2]))
            session.delete(other)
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
        removal = plan_name_removal(
            session, suite, [theme], _clean_name(theme if name is None else name)
        )
        suite.note(session, by, "edited a theme", theme)
        if ignored is not None:
            for topic in members:
                topic.ignored = ignored
        if name is not None and _clean_name(name) != theme:
            if category_names(session, suite):
                raise InputError("The suite has categories now. Rename the category instead.")
            for topic in topics:
                if topic.theme in (theme, _clean_name(name)):
                    topic.theme, topic.rethemed = _clean_name(name), True
        return remove_name(session, suite, removal, by)


def _clean_name(text: str) -> str:
    """Normalize the whitespace in a name. Raise InputError if the name is empty."""
    if not text.strip():
        raise InputError("A name can't be empty.")
    return " ".join(text.split())
