"""Reviewing findings in bulk: replacing them, keeping them, or sending their cases to review."""

import re
from collections.abc import Mapping, Sequence, Set

from sqlalchemy import select
from sqlalchemy.orm import Session

from evalcore.core.cases import Case, id_digest
from evalcore.core.text import count, words_in
from evalcore.workspace.cases import families, lifecycle
from evalcore.workspace.cases.curation import amend
from evalcore.workspace.cases.family_links import linking_texts
from evalcore.workspace.cases.records import (
    REVIEW,
    case_row,
    case_rows,
    content,
    lineage_of,
    queue_ends,
    same,
    suggestions_of,
)
from evalcore.workspace.cases.renames import rename_cases, replace_in_suite
from evalcore.workspace.privacy.findings import Finding, SharedScan
from evalcore.workspace.privacy.replacement import rename_replaced, replace_findings, with_kept
from evalcore.workspace.privacy.report import WHY_REOPENED, CaseReport, Report
from evalcore.workspace.privacy.scan import SharedText
from evalcore.workspace.store.personal_data import Rewrites
from evalcore.workspace.store.scrub import Mentions
from evalcore.workspace.store.suites import SuiteStore, require_reviewer
from evalcore.workspace.store.tables import LIVE, CaseRow, CategoryRow, CriterionRow, State

WHY_CHANGED = "Its personal data was reviewed."


def reopen_cases(suite: SuiteStore, reports: Sequence[CaseReport], by: str) -> int:
    """Put the reported approved cases first in the review queue, and return how many.

    The cases stay in the golden set while they wait.
    """
    by, ids = require_reviewer(by), {each.case.id for each in reports}
    with suite.writing() as session:
        approved = case_rows(session, suite, CaseRow.state == State.APPROVED)
        rows, first = [row for row in approved if row.id in ids], queue_ends(session, suite)[0]
        REVIEW.end_reviewer_leases(session, suite.key, by)
        for offset, row in enumerate(reversed(rows)):
            lifecycle.resubmit(session, row, by, WHY_REOPENED, first - offset)
    return len(rows)


def decide(
    suite: SuiteStore,
    report: Report,
    keep: Set[str],
    patterns: Mapping[str, str],
    by: str,
    *,
    replace: bool,
) -> int:
    """Mark the findings in `keep` as not personal and, if `replace` is set, replace the rest.

    `keep` is in lower case. No case's status changes. Return the number of cases that changed.
    """
    by = require_reviewer(by)
    changed = _decide_cases(suite, report.unreviewed, keep, patterns, by, replace=replace)
    # A shared text may have a kept name in another form, as `top_up` is "Top Up".
    shared = Report(shared=report.shared).texts
    if kept := {text for text in shared for each in keep if words_in(text) <= words_in(each)}:
        with suite.writing() as session:
            scan = SharedScan.of_suite(session, suite)
            scan = scan.model_copy(update={"kept": tuple(sorted({*scan.kept, *kept}))})
            scan.save_for_suite(session, suite)
            suite.note(session, by, "kept findings in shared texts", count(len(kept), "finding"))
    rest = {
        each.source: [finding for finding in each.findings if finding.text.lower() not in kept]
        for each in report.shared
    }
    if replace and any(rest.values()):
        _replace_shared(suite, {source: found for source, found in rest.items() if found}, by)
    return changed


def _decide_cases(
    suite: SuiteStore,
    reports: Sequence[CaseReport],
    keep: Set[str],
    patterns: Mapping[str, str],
    by: str,
    *,
    replace: bool,
) -> int:
    """Keep or replace the findings of these cases, and return how many cases changed."""
    edits = []
    # A variation takes its original's invented values, so originals are replaced first.
    for report in sorted(reports, key=lambda each: bool(lineage_of(each.case))):
        found, case = report.findings, report.case
        kept = [each.text for each in found.unreviewed if each.text.lower() in keep]
        case = with_kept(case, [*found.kept, *kept])
        if replace:
            case = replace_findings(suite, case, patterns, report.suggestions)
        edits.append((report.case, case))
    families.cache_vectors(suite, (text for _, case in edits for text in linking_texts(case)))
    with suite.writing() as session:
        # Saving an original passes its changes on to its variations, so those are saved first.
        changed = [new.id for old, new in reversed(edits) if _save(session, suite, old, new, by)]
        rows = [case_row(session, suite, case.id) for _, case in edits] if replace else []
        return len({*changed, *rename_replaced(session, suite, rows, by)})


def _replace_shared(suite: SuiteStore, found: Mapping[SharedText, list[Finding]], by: str) -> None:
    """Replace each finding in these shared texts with a placeholder, throughout the suite."""
    ids = {each.text for each in found if each.is_id}
    with suite.writing() as session:
        names = CategoryRow.name, CriterionRow.name, CaseRow.category
        named = (select(column).filter_by(suite_key=suite.key) for column in names)
        taken, texts = {name for each in named for name in session.scalars(each)}, {}
        for source in (each for each in found if not each.is_id):
            masked = _masked(source.text, found[source])
            options = (f"{masked} {n}" if n > 1 else masked for n in range(1, len(taken) + 2))
            texts[source.text] = new = next(each for each in options if each not in taken)
            taken.add(new)
        own = suite.row(session)
        own.profile = {k: texts.get(v, v) if type(v) is str else v for k, v in own.profile.items()}
        cases = select(CaseRow.id).filter_by(suite_key=suite.key)
        own_ids = ids & set(session.scalars(cases.where(CaseRow.state != State.ERASED)))
        # An id that no case has came from a file, as a family's name or in its ledger.
        others = {name: f"case-{id_digest(name)[:8]}" for name in ids - own_ids}
        replacements = Rewrites(others, new_names=texts, new_wordings=texts)
        replace_in_suite(session, suite, Mentions(replacements), by)
        if own_ids:
            rename_cases(session, suite, dict.fromkeys(sorted(own_ids)), by)
        suite.note(session, by, "replaced findings in shared texts", count(len(found), "text"))


def _save(session: Session, suite: SuiteStore, old: Case, new: Case, by: str) -> bool:
    """Save an edit with the case's suggestions, unless a colleague has changed the case since."""
    row = case_row(session, suite, old.id)
    if row.state not in LIVE or not same(old, content(row)) or same(old, new):
        return False
    if suggestions_of(row, old):
        row.suggestions = row.suggestions | {"for": new.content_hash}
    amend(session, suite, row, new, by, WHY_CHANGED)
    return True


def _masked(text: str, findings: Sequence[Finding]) -> str:
    """Replace each finding in a text with a placeholder for its kind, such as [NAME]."""
    for each in sorted(findings, key=lambda each: -len(each.text)):
        placeholder = f"[{each.kind.upper().replace(' ', '_')}]"
        text = re.sub(rf"(?<![A-Za-z]){re.escape(each.text)}(?![A-Za-z])", placeholder, text)
    return text
