"""Suggesting checks for stored cases on request, with a hosted model's rubric if one is chosen."""

from collections.abc import Collection
from dataclasses import dataclass, field

from sqlalchemy import select

from evalcore.core.cases import CHECK_FIELDS, Case
from evalcore.core.progress import Progress, silent
from evalcore.core.settings import Settings
from evalcore.models.chat.base import is_local
from evalcore.models.chat.failures import CallError
from evalcore.workspace.cases.queries import CaseQuery, StoredCase, list_cases
from evalcore.workspace.cases.records import case_row, lineage_of
from evalcore.workspace.privacy.replacement import put_back, replaced_suggestions
from evalcore.workspace.proposals.drafted_checks import ask_for_drafts
from evalcore.workspace.proposals.from_logs import TURN, log_of, turn_of
from evalcore.workspace.proposals.suggester import Suggester, store_suggestions
from evalcore.workspace.proposals.suggestion import VERDICT, Suggestion
from evalcore.workspace.review.queue import Skipped
from evalcore.workspace.store.suites import SuiteStore
from evalcore.workspace.store.tables import CaseRow


@dataclass
class Suggested:
    """The suggestions of each case that has any, by its id."""

    cases: dict[str, list[Suggestion]] = field(default_factory=dict)
    skipped: list[Skipped] = field(default_factory=list)


def suggestions_for(
    suite: SuiteStore, entry: StoredCase, case: Case, suggester: Suggester | None = None
) -> list[Suggestion]:
    """Work out the suggestions for a stored case, or for a draft of it. Nothing is stored."""
    source = log_of(suite, entry)
    log, turn = (source.log, turn_of(case, source.log)) if source else (None, None)
    found = (suggester or Suggester(suite)).suggest(put_back(case, entry.scan), log, turn)
    return replaced_suggestions(found, case, entry.scan)


def suggestions_for_draft(suite: SuiteStore, entry: StoredCase, draft: Case) -> list[Suggestion]:
    """Return a case's stored suggestions or, if its draft is at another turn, that turn's."""
    if not entry.suggestions or draft.metadata.get(TURN) == entry.case.metadata.get(TURN):
        return replaced_suggestions(entry.suggestions, draft, entry.scan)
    unjudged = {name: value for name, value in draft.metadata.items() if name != VERDICT}
    bare = draft.with_fields_of(entry.case, CHECK_FIELDS).edit(metadata=unjudged)
    return suggestions_for(suite, entry, bare)


def lacking_suggestions(suite: SuiteStore, settings: Settings) -> list[str]:
    """Name the pending cases that asking for suggestions may add to."""
    pending = list_cases(suite, CaseQuery(status="pending"))
    if not is_local(settings.writer.model):
        return [e.case.id for e in pending if _wants_rubric(e.as_suggested)]
    never = select(CaseRow.id).filter_by(suite_key=suite.key, suggestions=None, parent_id=None)
    with suite.reading() as session:
        ids = set(session.scalars(never))
    return [entry.case.id for entry in pending if entry.case.id in ids]


def suggest_checks(
    suite: SuiteStore,
    ids: Collection[str] | None,
    settings: Settings,
    progress: Progress = silent,
    *,
    shown: bool = False,
) -> Suggested:
    """Give the named pending cases, or all, their suggestions.

    `shown` says that the caller puts them before a person, so that approving a case by its id
    accepts them.
    """
    pending = list_cases(suite, CaseQuery(status="pending"))
    entries = [entry for entry in pending if ids is None or entry.case.id in ids]
    missing = sorted(set(ids or ()) - {entry.case.id for entry in entries})
    outcome = Suggested(skipped=[Skipped(name, "It is not a pending case.") for name in missing])
    suggester = Suggester(suite)
    found = {e.case.id: suggestions_for(suite, e, e.case, suggester) for e in entries}
    for entry in entries:
        found[entry.case.id] += [each for each in entry.suggestions if each.by]
    if not is_local(model := settings.writer.model):
        asked = [e for e in entries if _wants_rubric(e.as_suggested)]
        drafts = ask_for_drafts(suite, asked, settings, progress)
        for entry, draft in zip(asked, drafts, strict=True):
            if isinstance(draft, CallError):
                outcome.skipped.append(Skipped(entry.case.id, f"It got no rubric. {draft}"))
            elif draft.rubric.strip():
                found[entry.case.id].append(Suggestion(fields={"rubric": draft.rubric}, by=model))
    with suite.writing() as session:
        for entry in entries:
            row, own = case_row(session, suite, entry.case.id), found[entry.case.id]
            if row.revision != entry.revision or row.state != entry.state:
                outcome.skipped.append(Skipped(row.id, "Someone changed it meanwhile."))
            else:
                store_suggestions(row, own, shown=shown)
                outcome.cases |= {row.id: own} if own else {}
    return outcome


def _wants_rubric(case: Case) -> bool:
    return not (case.rubric or case.is_label_whole_answer or lineage_of(case))
