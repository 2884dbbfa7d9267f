"""Which of a suite's tools change state. Suggested checks require those calls, and no others."""

from collections import Counter
from collections.abc import Collection

from sqlalchemy import select

from evalcore.core.errors import InputError
from evalcore.core.text import as_text, did_you_mean
from evalcore.evals.scenarios.logged_user import question_in
from evalcore.evals.scorers.tools import is_named_as_lookup
from evalcore.models.small_talk import starts_with_agreement
from evalcore.workspace.logs.log import turns_of
from evalcore.workspace.logs.search import StoredLog, list_tools
from evalcore.workspace.logs.storage import join_names
from evalcore.workspace.store.suites import SuiteStore, require_reviewer
from evalcore.workspace.store.tables import LogRow

LOGS_READ = 10
"""How many logs of a tool are read, to see whether the agent asks before calling it."""


def tool_effects(suite: SuiteStore) -> dict[str, bool]:
    """Say whether each logged tool changes state: as a reviewer has said, or else by a guess."""
    stated = suite.profile().changing_tools
    return {
        name: stated[name]
        if name in stated
        else not is_named_as_lookup(name) or _needs_consent(suite, name)
        for name in list_tools(suite)
    }


def set_changing_tools(suite: SuiteStore, names: Collection[str], by: str) -> None:
    """Record that these tools change state, and that the other logged tools don't."""
    known = list_tools(suite)
    for name in sorted(set(names).difference(known)):
        raise InputError(f"No log calls a tool “{name}”.{did_you_mean(name, known)}")
    suite.configure(require_reviewer(by), changing_tools={name: name in names for name in known})


def _needs_consent(suite: SuiteStore, tool: str) -> bool:
    """Whether most calls of a tool follow a question and the person's yes."""
    calling = LogRow.tools.contains(join_names([tool]), autoescape=True)
    with suite.reading() as session:
        rows = session.scalars(select(LogRow).where(suite.live_logs, calling).limit(LOGS_READ))
        turns = [turn for row in rows for turn in turns_of(StoredLog.of(row).log)]
    agreed = Counter(
        bool(turn.history)
        and question_in(turn.history[-1].text)[1] != "none"
        and starts_with_agreement(as_text(turn.input))
        for turn in turns
        if turn.tools[-1:] == [tool]
    )
    return agreed[True] > agreed[False]
