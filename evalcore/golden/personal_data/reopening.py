"""Sending the approved cases that hold unreviewed findings back to review."""

from collections.abc import Collection

from evalcore.golden import lifecycle
from evalcore.golden.personal_data.report import export_report
from evalcore.golden.personal_data.wording import WHY_REOPENED
from evalcore.golden.records import REVIEW, case_rows, queue_ends
from evalcore.store.suites import Suite, require_reviewer
from evalcore.store.tables import CaseRow, State


def reopen_unreviewed(suite: Suite, patterns: Collection[str], by: str) -> int:
    """Put those cases first in the queue, and return how many. They stay in the set meanwhile."""
    by, ids = require_reviewer(by), {each.id for each in export_report(suite, patterns).unreviewed}
    with suite.writing() as session:
        approved = case_rows(session, suite, CaseRow.state == State.APPROVED)
        rows, first = [row for row in approved if row.id in ids], queue_ends(session, suite)[0]
        REVIEW.end_reviewer_leases(session, suite.key, by)
        for place, row in enumerate(reversed(rows)):
            lifecycle.resubmit(session, row, by, WHY_REOPENED, first - place)
    return len(rows)
