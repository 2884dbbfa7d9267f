"""A reviewer's edits of a case's findings: replacing them, putting them back, and keeping some."""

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
    """Return a case, or a draft of one, with an invented value in place of each finding.

    Only the values are stored, beside the case. The caller saves the case.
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
        made = list(map(inventor.replacement, found))
        substitute = Substitution(made, review.not_personal)
        prose = set(texts.prose)
        read = prose.difference(scan.unread(prose))
        was_placeholder = (text for text in texts.texts if text not in prose)
        scan.adding(map(substitute, [*read, *was_placeholder]), replacements=made).save(row)
    invented = [*review.invented, *(each.invented for each in made)]
    return review.saved_in(rewrite_case(case, substitute), invented=invented)


def put_back(case: Case, scan: Scan) -> Case:
    """Return a case with what its invented values replaced. Its other edits stay."""
    undone, review = replacements_in(case, scan), Review.of(case)
    if not undone:
        return case
    restored = rewrite_case(case, Substitution([each.reversed() for each in undone]))
    gone = {each.invented for each in undone}
    return review.saved_in(restored, invented=(v for v in review.invented if v not in gone))


def with_kept(case: Case, texts: Iterable[str]) -> Case:
    """Return a case in which these findings, and no others, are kept as not personal."""
    return Review.of(case).saved_in(case, not_personal=texts)


def replacements_in(case: Case, scan: Scan) -> list[Replacement]:
    """Return the replacements that are in force in this revision or draft of a case."""
    invented = Review.of(case).invented if scan.replacements else ()
    return [each for each in scan.replacements if each.invented in invented]


def needs_new_id(case: Case, scan: Scan) -> bool:
    """Whether a case's id has a word of a name that the case has replaced."""
    names = (each.finding for each in replacements_in(case, scan) if each.finding.kind == "name")
    return not id_words(case.id).isdisjoint(id_words(" ".join(each.text for each in names)))


def rename_replaced(
    session: Session, suite: SuiteStore, rows: Iterable[CaseRow], by: str
) -> dict[str, str]:
    """Give a generated id to each of these cases that `needs_new_id`, and return the new ids."""
    ids = [row.id for row in rows if row.scan and needs_new_id(content(row), Scan.of(row))]
    return rename_cases(session, suite, dict.fromkeys(ids), by) if ids else {}


def inherit_replacements(session: Session, row: CaseRow) -> None:
    """Give a case that was cut from a log the invented values of its conversation's other cases."""
    related = [CaseRow.log_key == row.log_key]
    related += [CaseRow.conversation == row.conversation] if row.conversation else []
    others = select(CaseRow).filter_by(suite_key=row.suite_key).where(or_(*related))
    for other in session.scalars(others.where(CaseRow.scan.is_not(None), CaseRow.id != row.id)):
        case, made = content(row), replacements_in(content(other), Scan.of(other))
        review = Review.of(case)
        if made and (new := rewrite_case(case, Substitution(made, review.not_personal))) != case:
            Scan.of(row).adding(replacements=made).save(row)
            invented = [*review.invented, *(each.invented for each in made)]
            why = "Given the invented values of another case of its conversation."
            revise(row, review.saved_in(new, invented=invented), AUTOMATIC, why)


def replaced_fields(fields: dict[str, Any], case: Case, scan: Scan) -> dict[str, Any]:
    """Give fields that are taken from a case's log the case's invented values."""
    if not (substitute := _substitution(case, scan)):
        return fields
    replaced: dict[str, Any] = rewrite_value(fields, substitute)
    if label := fields.get("expected_label"):
        replaced["expected_label"] = rewrite_label(label, substitute)
    return replaced


def replaced_suggestions(found: list[Suggestion], case: Case, scan: Scan) -> list[Suggestion]:
    """Give suggestions the case's invented values, so that accepting one brings no name back."""
    if not (substitute := _substitution(case, scan)):
        return found
    changes = (rewrite_value({"fields": s.fields, "quote": s.quote}, substitute) for s in found)
    return [each.model_copy(update=own) for each, own in zip(found, changes, strict=True)]


def replaced_response(logged: Response, case: Case, scan: Scan) -> Response:
    """Give a logged response the case's invented values, which its checks now expect."""
    if not (substitute := _substitution(case, scan)):
        return logged
    calls = (rewrite_value(call.to_plain_json(), substitute) for call in logged.tool_calls)
    output, context = rewrite_value([logged.output, logged.context], substitute)
    return replace(
        logged, output=output, context=context, tool_calls=(*map(ToolCall.parse, calls),)
    )


def _substitution(case: Case, scan: Scan) -> Substitution | None:
    active = replacements_in(case, scan)
    return Substitution(active, Review.of(case).not_personal) if active else None
