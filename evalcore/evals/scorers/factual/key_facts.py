"""Choosing the key facts of a good answer, from the question and the answer together.

An answer that opens with a yes or a no has that as its fact. Otherwise a question-answering model
picks the span that answers each of the questions asked. A long explanation has no one such span, so
its statements are its facts, and an answer needs only some of them. The model reads English. In
other languages the facts are the first statement's new quantities, or else that statement.
"""

import re
from dataclasses import dataclass
from typing import Any

from evalcore.core.words import ENGLISH, READABLE_LANGUAGES
from evalcore.evals.scorers.factual.matching import Answer
from evalcore.evals.scorers.factual.sentences import sentences_in
from evalcore.evals.scorers.factual.words import Terms, terms_of
from evalcore.models import qa

MAX_QUESTIONS = 3
MAX_FACTS = 12
MAX_SHORT_ANSWER = 30
"""An answer with more content words than this is an explanation."""
MAX_BARE_ANSWER = 3
"""An answer of at most this many words is its own fact."""
MIN_PROBABILITY = 0.1
"""Below this, the model has found no span that answers the question."""
EXPLANATION_THRESHOLD = 0.3
"""The share of an explanation's facts that a good answer in other words states."""
_NEXT_QUESTION = re.compile(r",? and (?=(?:who|what|when|where|which|why|how)\b)", re.I)
_NEXT_ITEM = re.compile(r",? and |, ")
_CLAUSE_END = re.compile(r"[;:]\s|,\s(?=(?:and|but|so|while|which)\b)|\s(?=but\b)")


@dataclass(frozen=True)
class KeyFacts:
    """Facts, each a span of the good answer, and the share of them that an answer must state."""

    facts: list[str]
    threshold: float = 1.0

    @property
    def scorer(self) -> dict[str, Any]:
        """The settings of the `facts` scorer that suit these facts."""
        lenient = {"partial": True, "pass_mark": self.threshold} if self.threshold < 1 else {}
        return {"type": "facts", **lenient}


def key_facts(question: str, good: str) -> KeyFacts:
    """Return the facts that any right answer to the question must state. There may be none."""
    answer = Answer(question, good)
    statements = list(answer.statements.values())
    size = sum(len(each.words) for each in statements)
    if (said := answer.explicit_yes_or_no) and size <= MAX_SHORT_ANSWER:
        return KeyFacts(re.findall(r"\w+", said[1])[:1])
    if not statements:
        return KeyFacts([])
    if len(statements) == 1 and len(statements[0].text.split()) <= MAX_BARE_ANSWER:
        return KeyFacts([_trimmed(statements[0].text)])
    if size <= MAX_SHORT_ANSWER and (facts := _short_facts(answer, statements)):
        return KeyFacts(facts)
    if answer.language not in READABLE_LANGUAGES:
        return KeyFacts([])
    clauses = [_trimmed(part) for each in statements for part in _CLAUSE_END.split(each.text)]
    facts = [each for each in dict.fromkeys(clauses) if _is_informative(each, answer)][:MAX_FACTS]
    return KeyFacts(facts, EXPLANATION_THRESHOLD if len(facts) > 1 else 1.0)


def _short_facts(answer: Answer, statements: list[Terms]) -> list[str]:
    """Return the span that answers each question, or else the first new quantities."""
    new = (_new_quantities(each, answer.asked) for each in statements)
    quantities = next(filter(None, new), [])
    if answer.language != ENGLISH:
        return quantities
    text = " ".join(each.text for each in statements)
    spans = qa.find_answers([(each, text) for each in _questions_in(answer.question)])
    likely = (span for span in spans if span.probability >= MIN_PROBABILITY)
    facts = (_trimmed(each) for span in likely for each in _items(_completed(span, answer, text)))
    return [each for each in dict.fromkeys(facts) if _is_informative(each, answer)] or quantities


def _items(span: str) -> list[str]:
    """Split a list of three or more short things. Any other span is one item."""
    items = _NEXT_ITEM.split(span)
    is_list = len(items) > 2 and " and " in span and not terms_of(span).has_negation
    return items if is_list and all(len(i.split()) <= MAX_BARE_ANSWER for i in items) else [span]


def _questions_in(message: str) -> list[str]:
    """Split a message that asks several things. Any other message is one question."""
    asked = [each for each in sentences_in(message) if each.endswith("?")]
    parts = [part for each in asked for part in _NEXT_QUESTION.split(each)]
    whole = message if "?" in message else f"{message}?"
    return [q[:1].upper() + q[1:] for q in (parts[:MAX_QUESTIONS] if len(parts) > 1 else [whole])]


def _completed(span: qa.Span, answer: Answer, text: str) -> str:
    """Widen a span to any quantity that it cuts, and back to any limit or negation on it."""
    terms, start, end = terms_of(text), span.start, span.start + len(span.text)
    for each in terms.stated_quantities:
        if each.start < end and start < each.end:
            start, end = min(start, each.start), max(end, each.end)
    start = min([start, *(b.start() for term, b in terms.bounds.items() if term.start == start)])
    if any(start <= at < end for at in terms.negated) and not answer.asked.has_negation:
        affirmed = (word for word in terms.words if word.start not in terms.negated)
        start = max((word.end for word in affirmed if word.end <= start), default=0)
    return text[start:end]


def _new_quantities(statement: Terms, asked: Terms) -> list[str]:
    """Return a statement's quantities that the question doesn't have, as they are written."""
    stated = statement.stated_quantities
    return [each.text for each in stated if not any(map(each.equals, asked.quantities))]


def _is_informative(clause: str, answer: Answer) -> bool:
    """Whether a clause says something that the question doesn't."""
    terms = terms_of(clause, answer.language)
    is_chosen = " or " in answer.question and bool(terms.stems)
    return is_chosen or bool(
        terms.stems - answer.asked.stems or _new_quantities(terms, answer.asked)
    )


def _trimmed(text: str) -> str:
    return text.strip(' .,;:!"“”')
