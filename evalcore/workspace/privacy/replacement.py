"""Replacing a case's findings with pseudonyms, restoring them, and keeping some."""

import random
import re
import string
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import count
from typing import Any

from sqlalchemy import or_, select
from sqlalchemy.orm import Session

from evalcore.core.cases import Case
from evalcore.core.messages import Response, ToolCall
from evalcore.core.text import words_in
from evalcore.workspace.cases.records import AUTOMATIC, case_row, content, revise
from evalcore.workspace.cases.renames import rename_cases
from evalcore.workspace.privacy import redaction
from evalcore.workspace.privacy.case_texts import (
    CaseTexts,
    rewrite_case,
    rewrite_label,
    rewrite_value,
)
from evalcore.workspace.privacy.detection import (
    REDACTED_KINDS,
    findings_in,
    is_street,
    placeholder_of,
)
from evalcore.workspace.privacy.findings import (
    Finding,
    Replacement,
    Review,
    Scan,
    Substitution,
    id_words,
)
from evalcore.workspace.proposals.suggestion import Suggestion
from evalcore.workspace.store.suites import SuiteStore
from evalcore.workspace.store.tables import CaseRow, State

FIRST_NAMES = (
    "Alexis", "Amari", "Arden", "Avery", "Blair", "Cameron", "Casey", "Darcy", "Devin", "Ellis",
    "Emery", "Finley", "Hayden", "Jamie", "Jesse", "Jody", "Kendall", "Kiran", "Logan", "Marlon",
    "Micah", "Morgan", "Noor", "Peyton", "Quinn", "Remy", "Riley", "Rowan", "Sasha", "Shiloh",
)  # fmt: skip
"""Most of these suit any pronoun, and none is an everyday word."""
LAST_NAMES = (
    "Abbott", "Adeyemi", "Alvarado", "Barlow", "Calloway", "Castellano", "Delgado", "Ellery",
    "Fairbairn", "Galloway", "Haddad", "Halvorsen", "Ibarra", "Jansen", "Kimura", "Lindqvist",
    "Marchetti", "Mensah", "Novak", "Okafor", "Pemberton", "Quintero", "Rahimi", "Sandoval",
    "Tanaka", "Thackeray", "Varga", "Whitlock", "Yilmaz", "Zielinski",
)  # fmt: skip
STREETS = (
    "Alderwick", "Brackenmoor", "Cloverhythe", "Dunmarrow", "Elmsworthy", "Foxhollow",
    "Greywillow", "Hazelmarch", "Ivywold", "Larkmead", "Mossenden", "Netherfern",
)  # fmt: skip
TEST_CARDS = ("4111 1111 1111 1111", "4242 4242 4242 4242", "5555 5555 5555 4444")
EXAMPLE_IBANS = ("GB82 WEST 1234 5698 7654 32", "DE89 3704 0044 0532 0130 00")
MAX_TRIES, USUAL_LENGTH = 50, 10

_BUILT_IN: dict[str, Callable[[random.Random], str]] = {
    redaction.EMAIL: lambda rng: f"user{rng.randrange(1000, 10_000)}@example.com",
    redaction.PHONE: lambda rng: f"+1 202-555-01{rng.randrange(100):02}",
    redaction.CARD: lambda rng: rng.choice(TEST_CARDS),
    redaction.IBAN: lambda rng: rng.choice(EXAMPLE_IBANS),
    redaction.API_KEY: lambda rng: f"example-key-{rng.getrandbits(64):016x}",
}
"""The domain, phone numbers and accounts here are reserved for examples and tests."""
_PLACEHOLDERS = {kind: placeholder for placeholder, kind in REDACTED_KINDS.items()}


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
        inventor = PseudonymGenerator(
            case.id, [*texts.texts, *review.invented], scan.replacements, patterns
        )
        replacements = list(map(inventor.replacement, found))
        substitute = Substitution(replacements, review.not_personal)
        prose = set(texts.prose)
        read = prose.difference(scan.unread(prose))
        was_placeholder = (text for text in texts.texts if text not in prose)
        scan.adding(map(substitute, [*read, *was_placeholder]), replacements=replacements).save(row)
    invented = [*review.invented, *(each.invented for each in replacements)]
    return review.saved_in(rewrite_case(case, substitute), invented=invented)


def restore_originals(case: Case, scan: Scan) -> Case:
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


def replaced_case(other: Case, case: Case, scan: Scan) -> Case:
    """Apply a case's invented values to another version of it."""
    substitute = _substitution(case, scan)
    return rewrite_case(other, substitute) if substitute else other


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


class PseudonymGenerator:
    """Invents the replacement values for one case, avoiding any that its `texts` contain.

    A value depends on the seed and the order of findings, never on the finding's text, so it
    reveals nothing. A word that was replaced `earlier` keeps the same value.
    """

    def __init__(
        self,
        seed: str,
        texts: Iterable[str],
        earlier: Sequence[Replacement],
        patterns: Mapping[str, str],
    ) -> None:
        self._rng = random.Random(f"{seed} {len(earlier)}")
        self._patterns = {placeholder_of(name): each for name, each in patterns.items()}
        self._values = {old.lower(): new for each in earlier for old, new in each.pairs}
        self._taken = "\n".join([*texts, *self._values, *self._values.values()]).lower()

    def replacement(self, finding: Finding) -> Replacement:
        """Return a finding with its invented value. A repeated word always gets the same value."""
        for index, part in enumerate(finding.parts):
            if part.lower() not in self._values:
                value = self._values[part.lower()] = self._unused_value(finding, index)
                self._taken += f"\n{value.lower()}"
        values = (self._values[part.lower()] for part in finding.parts)
        return Replacement(finding=finding, invented=" ".join(values))

    def _unused_value(self, finding: Finding, index: int) -> str:
        """Invent a value for one part of a finding that the case does not already contain."""
        if finding.kind == "name":
            return self._name(LAST_NAMES if index else FIRST_NAMES)
        values = (self._value(finding) for _ in range(MAX_TRIES))
        return next((v for v in values if v.lower() not in self._taken), self._value(finding))

    def _value(self, finding: Finding) -> str:
        """Invent a value of the same kind as a finding."""
        rng, text = self._rng, finding.text
        if placeholder := _PLACEHOLDERS.get(finding.kind):
            example = _BUILT_IN[placeholder](rng)
            return re.sub(r"\D", "", example) if text.isdecimal() else example
        match finding.kind:
            case "placeholder":
                return self._placeholder(text)
            case "address" if is_street(text):
                return f"{rng.randrange(10, 1000)} {rng.choice(STREETS)} Street"
            case "birth date":
                return re.sub(r"(\d+)(st|nd|rd|th)?", self._part_of_date, text)
            case "password" if not text.isdecimal():
                return f"Example-{rng.randrange(1000, 10_000)}"
            case "national id":
                return self._randomize(text)
        return self._randomize(text, keep_letters=re.search("[A-Za-z]{3}.*\\d", text) is not None)

    def _name(self, names: Sequence[str]) -> str:
        """Choose a name that the case doesn't contain, adding a suffix once all are taken."""
        taken = words_in(re.sub(r"\d", " ", self._taken))
        rounds = ([name + "son" * extra for name in names] for extra in count())
        unused = ([name for name in each if name.lower() not in taken] for each in rounds)
        return self._rng.choice(next(filter(None, unused)))

    def _randomize(self, text: str, *, keep_letters: bool = False) -> str:
        """Replace each digit at random, and each letter too unless `keep_letters` is set."""
        if not keep_letters:
            text = re.sub(r"[^\W\d_]", lambda _: self._rng.choice(string.ascii_uppercase), text)
        return re.sub(r"\d", lambda _: str(self._rng.randrange(1, 10)), text)

    def _part_of_date(self, number: re.Match[str]) -> str:
        """Invent a year, or a number that is valid as a day or a month and ends in "th"."""
        year, small = self._rng.randrange(1950, 2000), self._rng.randrange(4, 13)
        if len(number[1]) > 2:
            return f"{year}{small:02}{small:02}"[: len(number[1])]
        return f"{small}th" if number[2] else str(small).zfill(len(number[1]))

    def _placeholder(self, placeholder: str) -> str:
        """Invent a value for a redaction placeholder such as [EMAIL]."""
        if placeholder in _BUILT_IN:
            return _BUILT_IN[placeholder](self._rng)
        plain = f"{placeholder.strip('[]')}-{self._rng.randrange(100_000, 1_000_000)}"
        return self._generate_match(self._patterns[placeholder]) or plain

    def _generate_match(self, pattern: str) -> str | None:
        """Generate a text that matches a regular expression, or None if that fails."""
        from rstr import Rstr

        with suppress(re.error, KeyError, ValueError):  # `regex` has syntax that `re` lacks.
            made = (Rstr(self._rng).xeger(pattern) for _ in range(MAX_TRIES))
            valid = [text for text in made if text.isprintable() and re.fullmatch(pattern, text)]
            return min(valid, key=lambda text: abs(len(text) - USUAL_LENGTH))
        return None
