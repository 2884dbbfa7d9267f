"""The checks that keep a bad response from passing again. Its answer is never the reference."""

from collections.abc import Iterator

from evalcore.cases import Case
from evalcore.golden.suggestions.from_good import support_check
from evalcore.golden.suggestions.suggestion import Suggestion
from evalcore.messages import Response
from evalcore.scoring.factual.evidence import Evidence
from evalcore.scoring.factual.sentences import declines, sentences_in, statements_in
from evalcore.scoring.factual.support import measure_support
from evalcore.strength.answers import is_lookup, structured
from evalcore.text import as_text, folded

LONGEST_PHRASE = 160


def mistake_checks(case: Case, bad: Response) -> Iterator[Suggestion]:
    """Yield what must not happen again: its words or its silence, its changes, and any guess."""
    text = as_text(bad.output).strip()
    if case.is_label_whole_answer:
        return
    if text and structured(bad.output) is None:
        phrase = _worst_words(case, text)
        if folded(phrase) not in folded(as_text(case.expected_output)):
            yield Suggestion(fields={"must_not_contain": [phrase]})
    expected = {call["name"] for call in case.expected_tools}
    changed = {call.name for call in bad.tool_calls if not (is_lookup(call.name) or call.error)}
    if forbidden := sorted(changed - expected):
        yield Suggestion(fields={"forbidden_tools": forbidden})
    if case.expected_output is None:
        if not case.expected_tools:  # Silence passes every check that only forbids.
            yield Suggestion(fields={"scorers": [{"type": "length", "min": 1}]})
        yield from support_check(case)


def _worst_words(case: Case, text: str) -> str:
    """Return the sentence that declines or has least support, or else the longest."""
    sentences = sentences_in(text) or [text]
    known = (*Evidence.of(case, Response(text)).passages, as_text(case.expected_output))
    measured = measure_support(statements_in(text), Evidence(known), use_model=False)
    worst = min(measured, key=lambda each: (each.overlap, -each.weight), default=None)
    usual = worst.sentence if worst else max(sentences, key=len)
    sentence = next(filter(declines, sentences), usual)
    if len(sentence) > LONGEST_PHRASE:
        sentence = sentence[:LONGEST_PHRASE].rsplit(" ", 1)[0]
    return sentence.rstrip(".!") or sentence
