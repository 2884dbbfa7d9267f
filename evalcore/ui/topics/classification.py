"""Filing the logs in the background, so that no page waits for a correction to spread."""

from collections.abc import Callable
from functools import partial

import streamlit as st

from evalcore.ui import jobs, show
from evalcore.ui.polling import refreshing
from evalcore.ui.shell import PageContext

FILING = "Filing the logs. You can go on meanwhile."


def start_filing(app: PageContext, *, ask: bool = False) -> bool:
    """Start filing if anything has changed, and say whether it is under way.

    After a failure, nothing starts until someone has dismissed or resumed that job.
    """
    if found := app.jobs.list(["filing"]):
        return any(job.status == "running" for job in found)
    if not app.can("reviewer") or not (ask or app.suite.categories.need_classification()):
        return False
    app.jobs.start(partial(app.suite.categories.reclassify, ask=ask))
    return True


def watch_filing(app: PageContext, *, ask: bool = False) -> bool:
    """Say that the logs are being filed, if they are, and draw the page again once they are."""
    if start_filing(app, ask=ask):
        refreshing("until-filed", partial(_until_filed, app))
        return True
    jobs.watch(app, "filing")
    return False


def while_filing(app: PageContext, draw: Callable[[], None]) -> None:
    """Draw a part that follows the filing by itself, and leaves the rest of the page alone."""

    def part() -> bool:
        is_filing = start_filing(app)
        draw()
        if is_filing:
            show.quiet(FILING)
        else:
            jobs.watch(app, "filing")
        return is_filing

    refreshing("while-filing", part)


def _until_filed(app: PageContext) -> bool:
    if not start_filing(app):
        st.rerun()
    show.quiet(FILING)
    return True
