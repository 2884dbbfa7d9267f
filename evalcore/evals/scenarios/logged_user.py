"""A simulated user that needs no key: it sends only the messages that the logged person sent.

For an open question it picks the message that answered the most similar question in the log. For a
yes-or-no question it first gives any details that are still unsaid, so that it never agrees to less
than the person did, and then confirms. Otherwise it sends the next unsaid message. Questions are
recognized in English. In other languages the messages mostly come in their logged order.
"""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING, Literal

from evalcore.core.cases import Scenario
from evalcore.core.messages import Message
from evalcore.core.results import Spend
from evalcore.evals.scenarios.conversation import STOP
from evalcore.models import small_talk

if TYPE_CHECKING:
    from evalcore.models.vectors import Vectors

PACKAGES = ("huggingface-hub", "numpy", "onnxruntime", "tokenizers")
MIN_COSINE, SAME_QUESTION_COSINE = 0.35, 0.6
"""How like the target's question a message's own must be: for an open question, or for any."""
REPEAT_PENALTY, MAX_TIMES = 0.15, 3
"""What a message's likeness loses each time that it is sent, and how often it may be sent."""

QuestionKind = Literal["open", "yes or no", "none"]
_SENTENCE = re.compile(r"[^.!?\n]+[.!?]*")
_REQUEST = re.compile(r"\?|\b(please|let me know|tell me|i(?:'ll| will)? need|confirm)\b", re.I)
_CLOSING = re.compile(
    r"\b(any|some)thing (else|more|further)\b|\b(further|other) (help|assist|question)", re.I
)
_OPEN = re.compile(
    r"\b(what|which|when|where|who|whom|how(?! about)|provide|tell me|give me)\b", re.I
)
_YES_OR_NO = re.compile(
    r"(^|, )\W*(is|are|do|does|did|would|shall|should|can|may|will|how about)\b"
    r"|\b(confirm|correct|right|proceed|go ahead|ok|okay)\b",
    re.I,
)


@dataclass(frozen=True)
class LoggedMessage:
    """One of the person's messages, with the question that it answered in the log, if known."""

    text: str
    question: str
    kind: QuestionKind
    led_to_call: bool
    agrees: bool
    is_parting: bool


class LoggedUser:
    """Chooses each message deterministically from the scenario's logged ones."""

    def __init__(self, scenario: Scenario, first: object) -> None:
        self.spend = Spend()
        self._messages = _logged_messages(scenario, first)
        self._times: Counter[int] = Counter()
        self._unsaid = list(range(len(self._messages)))
        agreeing = [n for n, each in enumerate(self._messages) if each.agrees]
        decisive = [n for n in agreeing if self._messages[n].led_to_call]
        self._confirmation = max(decisive or agreeing, default=None)

    async def reply(self, transcript: Sequence[Message]) -> str | None:
        index = self._choose(*question_in(transcript[-1].text))
        if index is None or STOP in self._messages[index].text:
            return None
        if not small_talk.is_bare_agreement(self._messages[index].text):
            later = range(index + 1, self._confirmation or 0)  # Corrections keep the last word.
            self._unsaid = sorted({*self._unsaid, *filter(self._is_correction, later)})
        self._times[index] += 1
        self._unsaid = [n for n in self._unsaid if n != index]
        return self._messages[index].text

    def _choose(self, question: str, kind: QuestionKind) -> int | None:
        """Return the index of the message to send, or None to end the conversation."""
        messages, last = self._messages, self._confirmation
        content = [n for n in self._unsaid if not messages[n].is_parting]
        if kind == "open":
            answer = self._answer_to(question, MIN_COSINE)
            details = (n for n in content if not messages[n].agrees)
            return answer if answer is not None else next(details, next(iter(content), None))
        if kind == "yes or no" and last is not None:
            earlier = sorted((n for n in content if n <= last), key=lambda n: messages[n].agrees)
            if (answer := self._answer_to(question, SAME_QUESTION_COSINE)) in earlier:
                return answer
            if earlier or self._times[last] < MAX_TIMES:
                return next(iter(earlier), last)
        unprompted = (n for n in self._unsaid if not small_talk.is_bare_agreement(messages[n].text))
        return next(iter(content) if kind == "yes or no" else unprompted, None)

    def _answer_to(self, question: str, min_cosine: float) -> int | None:
        """Return the message that best answers a question, if any is close enough."""
        candidates = [
            n
            for n, each in enumerate(self._messages)
            if not (each.agrees or each.is_parting or self._is_correction(n))
            if self._times[n] < MAX_TIMES
        ]
        scores = {
            n: self._likeness(question, n) - REPEAT_PENALTY * self._times[n] for n in candidates
        }
        best = max(scores, key=scores.__getitem__, default=None)
        return best if best is not None and scores[best] >= min_cosine else None

    def _likeness(self, question: str, index: int) -> float:
        """Compare a question with a message itself, and with each sentence that it answered."""
        own = self._messages[index]
        texts = [own.text, *map(str.strip, _SENTENCE.findall(own.question))]
        return max(float(_vector(text) @ _vector(question)) for text in texts)

    def _is_correction(self, index: int) -> bool:
        """Whether a message turned down an offer or a summary. It makes sense only in its order."""
        own = self._messages[index]
        return own.kind == "yes or no" and not (own.agrees or own.is_parting)


def question_in(reply: str) -> tuple[str, QuestionKind]:
    """Return what a reply asks of the person, and its kind. "Anything else?" asks nothing."""
    sentences = (each.strip() for each in _SENTENCE.findall(reply))
    asking = [each for each in sentences if _REQUEST.search(each) and not _CLOSING.search(each)]
    if not asking:
        return "", "none"
    is_closed = _YES_OR_NO.search(asking[-1]) and not _OPEN.search(asking[-1])
    return " ".join(asking), "yes or no" if is_closed else "open"


def _logged_messages(scenario: Scenario, first: object) -> list[LoggedMessage]:
    """Pair the scenario's later messages with what came before and after each in the log."""
    turns = scenario.logged_turns
    places = [n for n, turn in enumerate(turns) if turn.role == "user"][1:]
    last_call = max((n for n, turn in enumerate(turns) if turn.tool_calls), default=0)
    last_call_prompt = max((n for n in places if n < last_call), default=None)
    found = []
    for text in scenario.messages[1:] if scenario.messages[:1] == [first] else scenario.messages:
        place = next((n for n in places if turns[n].text == text), 0)
        places = [n for n in places if n != place]
        question, kind = question_in(turns[place - 1].text if place else "")
        led_to_call = bool(place) and any(turn.tool_calls for turn in turns[place + 1 : place + 2])
        is_answer = kind != "none" or led_to_call or not place
        led_to_last_call = led_to_call and place == last_call_prompt and kind == "yes or no"
        agrees = led_to_last_call or (is_answer and small_talk.starts_with_agreement(text))
        is_parting = not (agrees or led_to_call) and (STOP in text or small_talk.is_sign_off(text))
        found.append(LoggedMessage(text, question, kind, led_to_call, agrees, is_parting))
    return found


@lru_cache(maxsize=1 << 12)
def _vector(text: str) -> "Vectors":
    from evalcore.models.encoders import FAST, load_encoder  # A rule-scored run needs no NumPy.

    vector: Vectors = load_encoder(FAST).encode([text])[0]
    return vector
