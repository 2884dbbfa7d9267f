"""Suggesting checks for stored cases, with facts and a rubric from a hosted writer model."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from sqlalchemy import select

from evalcore.core.cases import CHECK_FIELDS, Case
from evalcore.core.progress import Progress, silent
from evalcore.core.settings import Settings
from evalcore.models.chat.base import is_local
from evalcore.workspace.cases.queries import StoredCase
from evalcore.workspace.cases.records import content, lineage_of
from evalcore.workspace.privacy.replacement import replaced_suggestions, restore_originals
from evalcore.workspace.proposals.drafted_checks import (
    DraftedExpectations,
    draft_and_store,
    select_pending,
    stated_facts,
)
from evalcore.workspace.proposals.log_cases import TURN, log_of, turn_of
from evalcore.workspace.proposals.suggested_checks import offer_if_sound
from evalcore.workspace.proposals.suggester import Suggester, store_suggestions
from evalcore.workspace.proposals.suggestion import VERDICT, Suggestion
from evalcore.workspace.review.queue import SkippedItem
from evalcore.workspace.store.suites import SuiteStore
from evalcore.workspace.store.tables import CaseRow


@dataclass
class Suggested:
    """The suggestions of each case that has any, by case id, and the cases that were skipped."""

    cases: dict[str, list[Suggestion]] = field(default_factory=dict)
    skipped: list[SkippedItem] = field(default_factory=list)


def suggestions_for(
    suite: SuiteStore, entry: StoredCase, case: Case, suggester: Suggester | None = None
) -> list[Suggestion]:
    """Compute the suggested checks for `case`, a stored case or a draft of it. Stores nothing."""
    source = log_of(suite, entry)
    log, turn = (source.log, turn_of(case, source.log)) if source else (None, None)
    found = (suggester or Suggester(suite)).suggest(restore_originals(case, entry.scan), log, turn)
    return replaced_suggestions(found, case, entry.scan)


def suggestions_for_draft(suite: SuiteStore, entry: StoredCase, draft: Case) -> list[Suggestion]:
    """Return a case's stored suggestions, or new ones if the draft has moved to another turn."""
    if not entry.suggestions or draft.metadata.get(TURN) == entry.case.metadata.get(TURN):
        return replaced_suggestions(entry.suggestions, draft, entry.scan)
    unjudged = {name: value for name, value in draft.metadata.items() if name != VERDICT}
    bare = draft.with_fields_of(entry.case, CHECK_FIELDS).edit(metadata=unjudged)
    return suggestions_for(suite, entry, bare)


def lacking_suggestions(suite: SuiteStore, settings: Settings) -> list[str]:
    """Return the ids of the pending cases for which `suggest_checks` may find something new."""
    pending, _ = select_pending(suite, None)
    if not is_local(settings.writer.model):
        return [entry.case.id for entry in pending if _needs_rubric(entry)]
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
    """Compute and store suggested checks for the pending cases with these ids (all for None).

    Pass `shown` if the caller displays the suggestions to a person. Approving a case by its id then
    accepts them.
    """
    entries, skipped = select_pending(suite, ids)
    model, suggester, outcome = settings.writer.model, Suggester(suite), Suggested(skipped=skipped)
    found = {}
    for done, entry in enumerate(entries):
        progress("Suggesting checks", done, len(entries))
        written = [each for each in entry.suggestions if each.by]
        found[entry.case.id] = _merged(
            suggestions_for(suite, entry, entry.case, suggester), written
        )

    def needs_draft(entry: StoredCase) -> bool:
        return not is_local(model) and _needs_rubric(entry)

    def store(row: CaseRow, draft: DraftedExpectations | None) -> None:
        suggestions = found[row.id]
        if draft:
            suggestions = _merged(suggestions, _written(content(row), suggestions, draft, model))
        store_suggestions(row, suggestions, shown=shown)
        if suggestions:
            outcome.cases[row.id] = suggestions

    outcome.skipped += draft_and_store(
        suite, entries, settings, progress, store, needs_draft, "It got no rubric. "
    )
    return outcome


def _written(
    case: Case, local: Sequence[Suggestion], draft: DraftedExpectations, model: str
) -> Iterator[Suggestion]:
    """Yield a hosted writer's rubric, and its facts if they test as well as the local ones."""
    for each in local:
        if "expected_facts" in each.fields:
            answer = each.fields.get("expected_output", case.expected_output)
            if facts := stated_facts(case, answer, draft):
                offered = offer_if_sound(case, answer, {"expected_facts": facts}, model)
                yield from (own.model_copy(update={"when": each.when}) for own in offered)
    if draft.rubric.strip():
        yield Suggestion(fields={"rubric": draft.rubric}, by=model)


def _merged(local: Sequence[Suggestion], written: Iterable[Suggestion]) -> list[Suggestion]:
    """Add a hosted writer's suggestions to the others. Its facts replace the small model's."""
    own = list(written)
    facts = [each for each in own if "expected_facts" in each.fields]
    kept = [each for each in local if not (facts and "expected_facts" in each.fields)]
    return [*facts, *kept, *(each for each in own if each not in facts)]


def _needs_rubric(entry: StoredCase) -> bool:
    """Whether a case has no rubric, even suggested, and is neither label-only nor a variation."""
    case = entry.as_suggested
    return not (case.rubric or case.is_label_whole_answer or lineage_of(case))
