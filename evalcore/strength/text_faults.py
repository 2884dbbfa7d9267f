"""Making a good answer wrong by one small edit. Each returns None if it finds nothing to edit."""

import re
from random import Random

from evalcore.scoring.factual.sentences import statement_in, statements_in
from evalcore.strength.facts import facts_in

_AUXILIARIES = "is|are|was|were|can|will|should|must|could|would|does|do|did"
_POSITIVE = re.compile(rf"(?<=\w )(?:{_AUXILIARIES})(?= (?!not\b|no\b|never\b|so\b)[a-z])")
_NEGATIVE = re.compile(
    rf"\b(?:(?P<long>{_AUXILIARIES}) not(?! only)|(?P<short>{_AUXILIARIES})n['’]t"
    r"|(?P<can>ca)(?:nnot|n['’]t))\b"
)


def change_a_number(answer: str, chance: Random) -> str | None:
    """Change the first digit of one of the numbers that an answer states."""
    numbers = [fact for fact in facts_in(answer) if fact.digits and fact.digits in fact.sentence]
    if not numbers:
        return None
    fact = chance.choice(numbers)
    changed = another_number(fact.digits, chance)
    whole = rf"(?<![\w.,]){re.escape(fact.digits)}(?![.,]?\d)"
    sentence = re.sub(whole, changed, fact.sentence, count=1)
    return answer.replace(fact.sentence, sentence, 1) if sentence != fact.sentence else None


def another_number(text: str, chance: Random) -> str:
    """Change one digit of a text: the last of a year, and otherwise the first that is not zero."""
    places = [place for place, digit in enumerate(text) if digit in "123456789"]
    is_year = re.fullmatch(r"(?:1[5-9]|20)\d\d", text)
    place = 3 if is_year else places[0] if places else text.index("0")
    digit = chance.choice("123456789".replace(text[place], ""))
    return text[:place] + digit + text[place + 1 :]


def negate(answer: str, chance: Random) -> str | None:
    """Reverse the first verb that can be, in one of an answer's statements. It knows English."""
    edits = []
    for sentence in statements_in(answer):
        found = filter(None, (pattern.search(sentence) for pattern in (_POSITIVE, _NEGATIVE)))
        verb = min(found, key=lambda match: match.start(), default=None)
        if verb and verb[0] in statement_in(sentence):
            opposite = f"{verb[0]} not"
            if verb.re is _NEGATIVE:
                opposite = verb["long"] or verb["short"] or "can"
            edits.append((sentence, sentence[: verb.start()] + opposite + sentence[verb.end() :]))
    return answer.replace(*chance.choice(edits), 1) if edits else None


def drop_a_fact(answer: str) -> str | None:
    """Remove the first statement with a number or a name, or else the longest, if others stay."""
    statements = statements_in(answer)
    if len(set(statements)) < 2:
        return None
    longest = max(statements, key=len)
    dropped = next((fact.sentence for fact in facts_in(answer)), longest)
    return re.sub(rf"{re.escape(dropped)}[ \t]*", "", answer).strip()
