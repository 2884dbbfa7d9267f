"""Replacing a case's findings with invented values, restoring them, and keeping some."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from sqlalchemy import or_, select
from sqlalchemy.orm import Session

from evalcore.core.cases import Case
from evalcore.core.messages import Response, ToolCall
from evalcore.workspace.cases.records import AUTOMATIC, case_row, content, revise
from evalcore.workspace.cases.renames import rename_cases
from evalcore.workspace.privacy.case_texts import (
    CaseTexts,
    rewrite_case,
    rewrite_label,
    rewrite_value,
)
from evalcore.workspace.privacy.detection import findings_in
from evalcore.workspace.privacy.findings import Replacement, Review, Scan, id_words
from evalcore.workspace.privacy.occurrences import Substitution
from evalcore.workspace.privacy.pseudonyms import Inventor
from evalcore.workspace.proposals.suggestion import Suggestion
from evalcore.workspace.store.suites import SuiteStore
from evalcore.workspace.store.tables import CaseRow, State


def replace_findings(
    suite: SuiteStore,
    case: Case,
    patterns: Mapping[str, str],
    suggestions: Sequence[Suggestion] = (),
) -> Case:
    """Return a case or draft with each finding replaced by an invented value.

    The invented values are stored in the case's scan. The caller must save the returned case.
    """
    texts, review = CaseTexts(case, suggestions), Review.of(case)
    with suite.writing() as session:
        row = case_row(session, suite, case.id)
        if row.state == State.ERASED:
            return case
        scan = Scan.of(row)
        if row.parent_id:  # A variation shares its original's checks, and so its values.
            original = select(CaseRow).filter_by(suite_key=suite.key, id=row.parent_id)
            inherited = (Scan.of(each).replacements for each in session.scalars(original))
            scan = scan.adding(replacements=next(inherited, ()))
        findings = findings_in(case, scan, patterns, suggestions)
        found = dict.fromkeys([*findings.in_text, *findings.in_id])
        inventor = Inventor(case.id, [*texts.texts, *review.invented], scan.replacements, patterns)
        replacements = list(map(inventor.replacement, found))
        substitute = Substitution(replacements, review.not_personal)
        prose = set(texts.prose)
        read = prose.difference(scan.unread(prose))
        was_placeholder = (text for text in texts.texts if text not in prose)
        scan.adding(map(substitute, [*read, *was_placeholder]), replacements=replacements).save(row)
    invented = [*review.invented, *(each.invented for each in replacements)]
    return review.saved_in(rewrite_case(case, substitute), invented=invented)


def put_back(case: Case, scan: Scan) -> Case:
    """Return a case with the original values in place of its invented ones. Other edits stay."""
    undone, review = replacements_in(case, scan), Review.of(case)
    if not undone:
        return case
    restored = rewrite_case(case, Substitution([each.reversed() for each in undone]))
    removed = {each.invented for each in undone}
    return review.saved_in(restored, invented=(v for v in review.invented if v not in removed))


def with_kept(case: Case, texts: Iterable[str]) -> Case:
    """Return a case in which exactly these findings are marked as not personal."""
    return Review.of(case).saved_in(case, not_personal=texts)


def replacements_in(case: Case, scan: Scan) -> list[Replacement]:
    """Return the scan's replacements whose invented values this revision or draft uses."""
    invented = Review.of(case).invented if scan.replacements else ()
    return [each for each in scan.replacements if each.invented in invented]


def needs_new_id(case: Case, scan: Scan) -> bool:
    """Whether a case's id contains a word of a name that was replaced in the case."""
    names = (each.finding for each in replacements_in(case, scan) if each.finding.kind == "name")
    return not id_words(case.id).isdisjoint(id_words(" ".join(each.text for each in names)))


def rename_replaced(
    session: Session, suite: SuiteStore, rows: Iterable[CaseRow], by: str
) -> dict[str, str]:
    """Rename each case whose id contains a replaced name, and return the new ids by the old."""
    ids = [row.id for row in rows if row.scan and needs_new_id(content(row), Scan.of(row))]
    return rename_cases(session, suite, dict.fromkeys(ids), by) if ids else {}


def inherit_replacements(session: Session, row: CaseRow) -> None:
    """Apply to a new case the invented values of other cases from the same conversation."""
    related = [CaseRow.log_key == row.log_key]
    related += [CaseRow.conversation == row.conversation] if row.conversation else []
    others = select(CaseRow).filter_by(suite_key=row.suite_key).where(or_(*related))
    for other in session.scalars(others.where(CaseRow.scan.is_not(None), CaseRow.id != row.id)):
        case, replacements = content(row), replacements_in(content(other), Scan.of(other))
        review = Review.of(case)
        if (
            replacements
            and (new := rewrite_case(case, Substitution(replacements, review.not_personal))) != case
        ):
            Scan.of(row).adding(replacements=replacements).save(row)
            invented = [*review.invented, *(each.invented for each in replacements)]
            why = "Given the invented values of another case of its conversation."
            revise(row, review.saved_in(new, invented=invented), AUTOMATIC, why)


def replaced_fields(fields: dict[str, Any], case: Case, scan: Scan) -> dict[str, Any]:
    """Return fields taken from a case's log, with the case's invented values applied."""
    if not (substitute := _substitution(case, scan)):
        return fields
    replaced: dict[str, Any] = rewrite_value(fields, substitute)
    if label := fields.get("expected_label"):
        replaced["expected_label"] = rewrite_label(label, substitute)
    return replaced


def replaced_suggestions(found: list[Suggestion], case: Case, scan: Scan) -> list[Suggestion]:
    """Apply a case's invented values to its suggestions, so that none restores a real name."""
    if not (substitute := _substitution(case, scan)):
        return found
    changes = (rewrite_value({"fields": s.fields, "quote": s.quote}, substitute) for s in found)
    return [each.model_copy(update=own) for each, own in zip(found, changes, strict=True)]


def replaced_response(logged: Response, case: Case, scan: Scan) -> Response:
    """Apply a case's invented values to a logged response, since its checks now expect them."""
    if not (substitute := _substitution(case, scan)):
        return logged
    calls = (rewrite_value(call.to_plain_json(), substitute) for call in logged.tool_calls)
    output, context = rewrite_value([logged.output, logged.context], substitute)
    tool_calls = tuple(map(ToolCall.parse, calls))
    return replace(logged, output=output, context=context, tool_calls=tool_calls)


def _substitution(case: Case, scan: Scan) -> Substitution | None:
    active = replacements_in(case, scan)
    return Substitution(active, Review.of(case).not_personal) if active else None
