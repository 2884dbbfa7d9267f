"""Paraphrases and mutations of approved cases. Each waits for a person to read it."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from itertools import count as counting

from sqlalchemy import func, select

from evalcore import stats
from evalcore.cases import CHECK_FIELDS, Case
from evalcore.errors import InputError
from evalcore.golden.ids import TakenIds
from evalcore.golden.lifecycle import INHERITED_FIELDS, new_row
from evalcore.golden.records import VARIATION, case_row, case_rows, content, lineage_of, queue_ends
from evalcore.golden.review.queue import Skipped
from evalcore.golden.variations import screen
from evalcore.golden.variations.mutations import MUTATIONS, mutate
from evalcore.golden.variations.paraphrases import (
    LANGUAGE,
    paraphrase_request,
    strip_quotes,
    style_of,
)
from evalcore.models.chat.ask import ask_all
from evalcore.models.chat.failures import CallError
from evalcore.progress import Progress, silent
from evalcore.settings import Settings
from evalcore.store.holdout_filter import IN_SET
from evalcore.store.suites import Suite, require_reviewer
from evalcore.store.tables import CaseRow, State
from evalcore.text import as_text


@dataclass
class Varied:
    """What came of a request for variations.

    `doubted` counts those among the `proposed` that the screen warns about.
    """

    proposed: list[str] = field(default_factory=list)
    doubted: int = 0
    copies: int = 0
    skipped: list[Skipped] = field(default_factory=list)


@dataclass(frozen=True)
class _Candidate:
    parent: Case
    way: str
    text: str
    generator: str
    prompt: str


def vary(
    suite: Suite,
    ids: Collection[str],
    ways: Sequence[str],
    settings: Settings,
    by: str,
    seed: int = 0,
    progress: Progress = silent,
) -> Varied:
    """Propose one variation of each case in each way: a style, `language:NAME` or a mutation."""
    styles = {way: style_of(way) for way in ways if way not in MUTATIONS}
    outcome, model = Varied(), settings.writer.model
    parents = _parents(suite, ids, outcome)
    asked = [(parent, way) for parent in parents for way in styles]
    requests = [paraphrase_request(model, styles[w], str(p.input), seed) for p, w in asked]
    replies = ask_all(model, requests, settings, suite.folder, progress, "Paraphrasing")
    candidates = [
        _Candidate(parent, way, mutate(way, str(parent.input), seed), way, f"seed {seed}")
        for parent in parents
        for way in dict.fromkeys(ways)
        if way in MUTATIONS
    ]
    for (parent, way), request, reply in zip(asked, requests, replies, strict=True):
        if isinstance(reply, CallError):
            outcome.skipped.append(Skipped(parent.id, str(reply)))
        else:
            prompt = (
                f"{request.system} {styles[way].instruction}"
                if len(request.messages) > 1
                else request.system
            )
            candidates.append(
                _Candidate(parent, way, strip_quotes(reply, str(parent.input)), model, prompt or "")
            )
    progress("Screening", 0, 1)
    candidates.sort(key=lambda each: each.parent.id)
    for parent, case in _store(suite, candidates, require_reviewer(by), outcome):
        outcome.doubted += bool(meaning_warnings(suite, parent, case))
    return outcome


def original_of(suite: Suite, variation: Case) -> Case | None:
    """Return a variation's parent, unless this suite lacks it or holds it out."""
    parent = CaseRow.id == lineage_of(variation).get("parent", "")
    with suite.reading() as session:
        rows = case_rows(session, suite, parent, ~CaseRow.held_out)
        return content(rows[0], rows[0].approved_revision) if rows else None


def meaning_warnings(suite: Suite, parent: Case, variation: Case) -> list[str]:
    """Say why a variation may not mean what its original does.

    A mutation is meant to look wrong, and is built to keep the request.
    """
    way = lineage_of(variation).get("way", "")
    if way in MUTATIONS:
        return []
    texts = as_text(parent.input), as_text(variation.input)
    return screen.meaning_warnings(suite, *texts, translated=way.startswith(LANGUAGE))


def approval_rates(suite: Suite) -> dict[str, stats.Rate]:
    """Return, for each generator, the share of its decided variations that were approved."""
    columns = CaseRow.generator, CaseRow.state, func.coalesce(CaseRow.parent_id, CaseRow.id)
    decided = CaseRow.generator.is_not(None), CaseRow.state != State.PENDING
    approved, families = Counter[str](), defaultdict(list)
    with suite.reading() as session:
        rows = session.execute(select(*columns).filter_by(suite_key=suite.key).where(*decided))
        for generator, state, family in rows:
            approved[generator or ""] += state != State.REJECTED
            families[generator or ""].append(family)
    return {name: stats.rate(approved[name], families[name]) for name in sorted(families)}


def _parents(suite: Suite, ids: Collection[str], outcome: Varied) -> list[Case]:
    if not ids:
        raise InputError("Choose at least one case to vary.")
    with suite.reading() as session:
        rows = case_rows(session, suite, CaseRow.id.in_(ids), IN_SET, CaseRow.split == "dev")
        cases = {row.id: content(row, row.approved_revision) for row in rows}
    parents = []
    for name in sorted(set(ids)):
        if name not in cases:
            outcome.skipped.append(Skipped(name, "Only an approved dev case can be varied."))
        elif not isinstance(cases[name].input, str) or not cases[name].input:
            outcome.skipped.append(Skipped(name, "Its input is empty or structured, not text."))
        else:
            parents.append(cases[name])
    return parents


def _store(
    suite: Suite, candidates: list[_Candidate], by: str, outcome: Varied
) -> list[tuple[Case, Case]]:
    stored = []
    with suite.writing() as session:
        taken, positions = TakenIds(session, suite), counting(queue_ends(session, suite)[1])
        for new in candidates:
            parent = case_row(session, suite, new.parent.id)
            kin = case_rows(session, suite, CaseRow.family == parent.family)
            said = [as_text(content(row).input) for row in kin]
            if new.text in said or (new.way not in MUTATIONS and screen.is_copy(new.text, said)):
                outcome.copies += 1
                continue
            latest = content(parent, parent.approved_revision)
            case = _case(new, taken.take(f"{parent.id}-v"))
            case = case.with_fields_of(latest, (*INHERITED_FIELDS, *CHECK_FIELDS))
            why = f"{by} asked for a variation ({new.way}) of {parent.id}."
            row = new_row(suite, case, new.generator, why, next(positions))
            row.family = parent.family
            session.add(row)
            outcome.proposed.append(case.id)
            stored.append((new.parent, case))
    return stored


def _case(new: _Candidate, name: str) -> Case:
    lineage = {
        "parent": new.parent.id,
        "way": new.way,
        "generator": new.generator,
        "prompt": new.prompt,
    }
    return new.parent.edit(
        id=name,
        input=new.text,
        kind="adversarial" if new.way == "injection" else new.parent.kind,
        origin="mutation" if new.way in MUTATIONS else "paraphrase",
        metadata=new.parent.metadata | {VARIATION: lineage},
        split=None,
    )
