"""Cases that were written for another tool: promptfoo tests and DeepEval goldens."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

from evalcore.cases import Case
from evalcore.errors import InputError
from evalcore.files.interop import deepeval, promptfoo
from evalcore.files.interop.foreign_case import ForeignCase
from evalcore.files.tables.rows import Rejected
from evalcore.files.tables.table import Table
from evalcore.text import as_text, count, digest, listing

WORDS_IN_AN_ID = 6


def foreign_cases(table: Table) -> Iterator[Case | Rejected | str] | None:
    """Return None for any other file. Strings are warnings, which follow the cases."""
    drafts = promptfoo.read_cases(table) or deepeval.read_cases(table)
    return None if drafts is None else _cases(drafts, table.name)


def _cases(drafts: Iterable[ForeignCase | Rejected], file: str) -> Iterator[Case | Rejected | str]:
    seen: Counter[str] = Counter()
    concerned: dict[str, list[str]] = defaultdict(list)
    for draft in drafts:
        if isinstance(draft, Rejected):
            yield draft
            continue
        stem = _stem(draft)
        seen[stem] += 1
        case_id = stem if seen[stem] == 1 else f"{stem}-{seen[stem]}"
        try:
            yield Case.parse(draft.fields | {"id": case_id})
        except InputError as error:
            yield Rejected(file, draft.line, str(error))
            continue
        for warning in dict.fromkeys(draft.warnings):
            concerned[warning].append(case_id)
    for warning, ids in concerned.items():
        yield f"{warning} This concerns {count(len(ids), 'case')}: {listing(ids, 3)}."


def _stem(draft: ForeignCase) -> str:
    """Neither tool has ids. These stay the same when checks change or tests are reordered."""
    asked = draft.fields.get("input")
    parts = list(asked.values()) if isinstance(asked, dict) else [asked]
    words = re.findall(
        r"[^\W_]{1,20}", (draft.title or " ".join(map(as_text, parts)))[:200].lower()
    )
    return "-".join([*words[:WORDS_IN_AN_ID], digest(asked, draft.fields.get("history"))[:6]])
