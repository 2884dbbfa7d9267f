"""The facts in an answer that can be checked by their words: amounts, periods and names."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from evalcore.scoring.factual.sentences import plain, statements_in
from evalcore.scoring.factual.words import content_words

_NUMBER = re.compile(
    r"(?<![\w.,/:#\[-])(?:[$£€¥₹] ?)?(?P<digits>[0-9]{1,20}(?:[.,][0-9]+)*)(?![\w/:\]]|[.,-]\d)"
    r"(?:%|[ -](?:(?:working|business|calendar) )?(?:(?:second|minute|hour|day|night|week"
    r"|month|year|dollar|euro|pound|cent|mile|metre|meter|kilo|gram|litre|liter|degree|time)s?"
    r"|percent|km/h|km|kg|cm|mm|mph|[KMGT]B)\b)?"
)
_NAME = re.compile(r"(?<=[a-z,] )[A-Z][a-z]+(?: (?:[>&] )?[A-Z][a-z]+)+\b")


@dataclass(frozen=True)
class Fact:
    """A fact as it is written, such as "30 days", with the sentence that states it."""

    text: str
    sentence: str
    digits: str = ""
    """Its number, unless it is a name."""

    @property
    def is_measure(self) -> bool:
        """Whether it is a number with a currency or a unit."""
        return bool(self.digits) and self.text != self.digits


def facts_in(answer: str) -> Iterator[Fact]:
    """Yield an answer's numbers and names, by sentence. Dates, times and ids are left out."""
    for sentence in statements_in(answer):
        text = plain(sentence)
        for found in _NUMBER.finditer(text):
            yield Fact(found[0], sentence, found["digits"])
        for name in _NAME.findall(text):
            if content_words(name):
                yield Fact(name, sentence)
