"""The content words of a text, in a form that ignores their endings."""

import re

STEM_LENGTH = 5

_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"
"""Thai, Lao, Burmese, Khmer, Japanese and Chinese, which put no spaces between words."""
_COMBINING = "\u0300-\u036f\u064b-\u065f\u0900-\u0963\u0970-\u0dff"
_WORD = re.compile(rf"([{_UNSPACED}]+)|((?:[^\W\d_{_UNSPACED}]|[{_COMBINING}])+)")
_ENDING = re.compile(r"(?<=\w{3})(?:ies|ied|ing|ed|es|(?<!s)s|e|y)$")
_FUNCTION_WORDS = frozenset(
    re.findall(
        r"\w+",
        """a about above after again all also although am an and another any are aren as at be
        because been before being below between both but by can cannot could couldn d did didn do
        does doesn doing don down during each either etc few for from further had has hasn have
        haven having he her here hers him his how however i if in into is isn it its itself just ll
        m may me might more most much must my no nor not now of off ok okay on once only or other
        our ours out over own please re s same shall she should shouldn so some such sure t than
        that the their theirs them then there therefore these they this those though through thus to
        too under until up upon us ve very was wasn we were weren what when where whether which
        while who whom whose why will with within would wouldn yes yet you your yours""",
    )
)


def content_words(text: str) -> list[str]:
    """Return the stems of a text's words, without English function words or digits.

    In a language without spaces, each pair of neighbouring characters stands for a word.
    """
    words = []
    for unspaced, word in _WORD.findall(text.casefold()):
        if unspaced:
            words += [unspaced[start : start + 2] for start in range(max(1, len(unspaced) - 1))]
        elif word not in _FUNCTION_WORDS:
            words.append(_ENDING.sub("", word)[:STEM_LENGTH])
    return words


def is_prose(value: object, fewest_words: int = 3) -> bool:
    """Whether a value is free text that could be put in other words. A name is not."""
    return isinstance(value, str) and len(value.split()) >= fewest_words and not value.istitle()
