"""The operations of `suite.logs`."""

from evalcore.workspace.cases import families
from evalcore.workspace.logs import importer, undo
from evalcore.workspace.logs import search as logs_search
from evalcore.workspace.logs.importer import import_logs
from evalcore.workspace.logs.log import Log
from evalcore.workspace.logs.readers.feedback import STARS, THUMBS, AmbiguousScaleError, Scale
from evalcore.workspace.logs.readers.mapping import (
    FIELDS,
    NEVER_GUESSED,
    corrected,
    guess_mapping,
    possible_labels,
)
from evalcore.workspace.logs.readers.reader import AmbiguousDatesError, LogReader, joined
from evalcore.workspace.logs.readers.survey import Survey, survey
from evalcore.workspace.logs.search import EVERYTHING, OutcomeFilter, Query, StoredLog
from evalcore.workspace.logs.turns import LogTurn, failed_turn, proposed_turn, turns_of
from evalcore.workspace.logs.undo import Undo
from evalcore.workspace.operations import Operations, delegate, operation
from evalcore.workspace.proposals import regressions

__all__ = [
    "EVERYTHING",
    "FIELDS",
    "NEVER_GUESSED",
    "STARS",
    "THUMBS",
    "AmbiguousDatesError",
    "AmbiguousScaleError",
    "Log",
    "LogReader",
    "LogTurn",
    "OutcomeFilter",
    "Query",
    "Scale",
    "StoredLog",
    "Survey",
    "corrected",
    "failed_turn",
    "guess_mapping",
    "import_logs",
    "joined",
    "possible_labels",
    "proposed_turn",
    "survey",
    "turns_of",
]
"""The types, constants and pure functions that callers of these operations need."""


class LogOperations(Operations):
    """Import, search and undo production logs."""

    @operation("admin")
    def undo_import(self, key: int) -> Undo:
        """Undo an import, and join the families whose earlier conversations that brings back."""
        return families.undo_and_relink(self._store, key, self._reviewer)

    @operation("reviewer")
    def mark_bad(
        self,
        source: StoredLog,
        went_wrong: str,
        ticket: str = "",
        turn: int | None = None,
        mode: str | None = None,
    ) -> str:
        """Queue the case of a log's turn first for review, and return its id."""
        return regressions.from_log(
            self._store, source, self._reviewer, went_wrong, ticket, turn, mode
        )

    all = delegate(logs_search.every_log, "viewer")
    count = delegate(logs_search.count_logs, "viewer")
    get = delegate(logs_search.log_named, "viewer")
    get_visible = delegate(logs_search.visible_log_named, "viewer")
    grouping_fields = delegate(logs_search.grouping_fields, "viewer")
    imports = delegate(importer.list_imports, "viewer")
    preview_undo = delegate(undo.preview_undo, "admin")
    remembered_mapping = delegate(importer.remembered_mapping, "viewer")
    search = delegate(logs_search.find_logs, "viewer")
    tools = delegate(logs_search.list_tools, "viewer")
    trace_urls = delegate(importer.trace_urls, "viewer")
