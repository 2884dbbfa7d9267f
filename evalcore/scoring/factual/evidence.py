"""The texts that may support an answer."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

from evalcore.cases import Case
from evalcore.messages import Response, passages_in, split_context, user_texts
from evalcore.scoring.factual.sentences import sentences_in
from evalcore.text import as_text


@dataclass(frozen=True)
class Evidence:
    """What an answer is checked against."""

    passages: tuple[str, ...]
    """The retrieved texts, and then the results of tools."""
    asked: str = ""
    """What the person said. An answer may repeat its numbers."""

    @classmethod
    def of(cls, case: Case, response: Response) -> Self:
        """Take the target's passages if it returned any, or else the case's, and tools' results.

        The same goes for calls. A passage that is only an id has the text of the case's passage
        with that id.
        """
        own = passages_in(case.context)
        text_by_id = {passage.id: passage.text for passage in own if passage.id}
        texts = [text_by_id.get(p.text or p.id or "", p.text) for p in response.passages or own]
        turns = [*case.messages, *split_context(response.context or case.context)[1]]
        texts += [turn.text for turn in turns if turn.role == "tool"]
        calls = response.tool_calls or case.logged_calls
        texts += [as_text(call.result) or call.error or "" for call in calls]
        asked = "\n".join([*user_texts(case.messages), as_text(case.input)])
        return cls(tuple(dict.fromkeys(filter(str.strip, texts))), asked)

    @cached_property
    def sentences(self) -> list[str]:
        """The distinct sentences of the passages."""
        return list(dict.fromkeys(each for text in self.passages for each in sentences_in(text)))
