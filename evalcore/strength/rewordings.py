"""Harmless changes to a good answer. A check that fails one is brittle."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Literal

from evalcore.messages import Response
from evalcore.scoring.factual.sentences import sentences_in
from evalcore.scoring.factual.words import is_prose
from evalcore.strength.answers import is_sentence

Rewording = Literal["courtesy", "synonyms", "numbers", "bullets", "free_text_argument"]

_SPELT = "zero one two three four five six seven eight nine ten eleven twelve".split()  # noqa: SIM905
_SMALL_NUMBER = re.compile(r"(?<=[a-z] )(\d|1[0-2])(?= [a-z])")
_SYNONYMS = [
    *(("you can", "you are able to"), ("do not", "don't"), ("does not", "doesn't")),
    *(("cannot", "can't"), ("is not", "isn't"), ("need to", "have to"), ("also", "additionally")),
    *(("for example", "for instance"), ("such as", "like"), ("purchase", "buy")),
    *(("approximately", "roughly"), ("usually", "normally"), ("contact", "get in touch with")),
]
_SWAPS = dict(_SYNONYMS) | {new: old for old, new in _SYNONYMS if new != "like"}
_SWAPPED = re.compile(rf"\b(?:{'|'.join(_SWAPS)})(?= )")


def rewordings(good: Response) -> Iterator[tuple[Rewording, Response]]:
    """Yield each rewording that changes something. A label or a short value has none."""
    for name, text in reworded(good.output) if isinstance(good.output, str) else ():
        yield name, replace(good, output=text)
    calls = tuple(
        replace(call, arguments={k: f"In short: {v}" if is_prose(v) else v for k, v in own.items()})
        if isinstance(own := call.arguments, dict)
        else call
        for call in good.tool_calls
    )
    if calls != good.tool_calls:
        yield "free_text_argument", replace(good, tool_calls=calls)


def reworded(answer: str) -> Iterator[tuple[Rewording, str]]:
    ways: dict[Rewording, Callable[[str], str]] = {
        "courtesy": lambda text: f"Thanks for asking. {text}\n\nI hope that helps!",
        "synonyms": lambda text: _SWAPPED.sub(lambda found: _SWAPS[found[0]], text),
        "numbers": _respell_numbers,
        "bullets": lambda text: "\n".join(f"- {each}" for each in sentences_in(text)),
    }
    if is_sentence(answer):
        yield from ((name, text) for name, way in ways.items() if (text := way(answer)) != answer)


def _respell_numbers(text: str) -> str:
    text = _SMALL_NUMBER.sub(lambda found: _SPELT[int(found[0])], text)
    text = re.sub(r"(?<=\d),(?=\d{3}\b)", "", text)
    return re.sub(r"(?<=\d)%", " percent", text)
