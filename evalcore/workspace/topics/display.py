"""Summaries of topics and of classification, shared by pages and commands."""

from collections.abc import Sequence

from evalcore.core.cases import UNCATEGORISED
from evalcore.core.text import count
from evalcore.workspace.topics.catalogue import Topic
from evalcore.workspace.topics.categories.classification import ClassificationResult

MIN_CHECKED = 5


def topics_summary(topics: Sequence[Topic], has_categories: bool) -> str:
    """Summarize the topics, as in "12 topics in 5 themes"."""
    groups = {topic.theme for topic in topics}
    within = count(len(groups), "theme")
    if has_categories:
        within = count(len(groups - {UNCATEGORISED}), "category", "categories")
    return f"{count(len(topics), 'topic')} in {within}"


def classification_summary(result: ClassificationResult) -> str:
    """Say how many logs have a category, and how many the last classification moved."""
    summary = f"{result.logs - result.unfiled:,} of {count(result.logs, 'log')} have a category."
    if not result.moved:
        return summary
    return f"{summary} The last change moved {count(result.moved, 'log')} that nobody labelled."


def accuracy_summary(result: ClassificationResult) -> str:
    """Report the estimated accuracy on unlabelled logs, or say why there is no estimate."""
    if result.labelled == result.logs:
        return "Every log has its category from a person or from its file."
    if result.checked < MIN_CHECKED:
        return (
            "The accuracy is not known yet. Every fifth question is about a random "
            f"log, and the estimate starts from {MIN_CHECKED} of those: {result.checked} so far."
        )
    return f"Accuracy on the logs that nobody labelled, by a random sample: {result.accuracy}."
