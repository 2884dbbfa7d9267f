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
    """Return the cases of a promptfoo or DeepEval file, or None for any other file.

    Strings are warnings, which follow the cases.
    """
    drafts = promptfoo.read_cases(table) or deepeval.read_cases(table)
    return None if drafts is None else _cases(drafts, table.name)


def _cases(drafts: Iterable[ForeignCase | Rejected], file: str) -> Iterator[Case | Rejected | str]:
    seen: Counter[str] = Counter()
    ids_by_warning: dict[str, list[str]] = defaultdict(list)
    for draft in drafts:
        if isinstance(draft, Rejected):
            yield draft
            continue
        base_id = _base_id(draft)
        seen[base_id] += 1
        case_id = base_id if seen[base_id] == 1 else f"{base_id}-{seen[base_id]}"
        try:
            yield Case.parse(draft.fields | {"id": case_id})
        except InputError as error:
            yield Rejected(file, draft.line, str(error))
            continue
        for warning in dict.fromkeys(draft.warnings):
            ids_by_warning[warning].append(case_id)
    for warning, ids in ids_by_warning.items():
        yield f"{warning} This concerns {count(len(ids), 'case')}: {listing(ids, 3)}."


def _base_id(draft: ForeignCase) -> str:
    """Make an id from a test's first words and a hash of its input.

    Neither tool has ids. These stay the same when checks change or tests are reordered.
    """
    case_input = draft.fields.get("input")
    parts = list(case_input.values()) if isinstance(case_input, dict) else [case_input]
    words = re.findall(
        r"[^\W_]{1,20}", (draft.title or " ".join(map(as_text, parts)))[:200].lower()
    )
    return "-".join([*words[:WORDS_IN_AN_ID], digest(case_input, draft.fields.get("history"))[:6]])
