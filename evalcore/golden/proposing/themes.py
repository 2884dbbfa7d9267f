"""Keeping proposals filed under their logs' themes."""

from sqlalchemy import select

from evalcore.golden.records import AUTOMATIC, REVIEW, case_rows, content, revise
from evalcore.store.suites import Suite
from evalcore.store.tables import CaseRow, LogRow, State, TopicRow


def follow_themes(suite: Suite) -> None:
    """Refile proposals after their themes change, unless a person approved or filed them."""
    untouched = (
        CaseRow.state == State.PENDING,
        CaseRow.linked_words.is_(None),
        ~CaseRow.drafts.any(queue=REVIEW.name),
    )
    themes = select(CaseRow.key, TopicRow.theme).join(LogRow, CaseRow.log_key == LogRow.key)
    themes = themes.join(LogRow.topic).where(CaseRow.suite_key == suite.key, *untouched)
    with suite.writing() as session:
        theme_of = dict(session.execute(themes).all())
        for row in case_rows(session, suite, *untouched, CaseRow.category == CaseRow.theme):
            row.theme = theme_of.get(row.key, row.theme)
            revise(row, content(row).edit(category=row.theme), AUTOMATIC, "Its theme changed.")
