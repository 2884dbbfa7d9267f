"""How a suite's logs are embedded and clustered."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass

from evalcore.models.embedding.encoders import FAST, embed
from evalcore.models.embedding.vectors import Vectors
from evalcore.progress import Progress, silent
from evalcore.store.locks import suite_lock
from evalcore.store.suites import Suite


@dataclass(frozen=True)
class TopicOptions:
    """How topics are found. With no `count`, the logs decide how many there are."""

    model: str = FAST
    count: int | None = None
    seed: int = 0

    def embed(self, suite: Suite, texts: Sequence[str], progress: Progress = silent) -> Vectors:
        return embed(texts, self.model, suite.folder, progress)


def last_options(suite: Suite) -> TopicOptions:
    with suite.reading() as session:
        return TopicOptions(**suite.row(session).clustering or {})


def topics_lock(suite: Suite, progress: Progress) -> AbstractContextManager[None]:
    """Hold the lock under which logs move between topics and categories."""
    return suite_lock(suite, "topics", progress, "Waiting for other work on the topics")
