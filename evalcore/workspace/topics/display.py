"""Summaries of topics and of classification, shared by pages and commands."""

from collections.abc import Sequence

from evalcore.core.cases import UNCATEGORISED
from evalcore.core.text import count
from evalcore.workspace.topics.catalogue import Topic
from evalcore.workspace.topics.categories.classification import Filing

MIN_CHECKED = 5


def topics_summary(topics: Sequence[Topic], has_categories: bool) -> str:
    """Summarize the topics, as in "12 topics in 5 themes"."""
    groups = {topic.theme for topic in topics}
    within = count(len(groups), "theme")
    if has_categories:
        within = count(len(groups - {UNCATEGORISED}), "category", "categories")
    return f"{count(len(topics), 'topic')} in {within}"


def filing_summary(filing: Filing) -> str:
    """Say how many logs have a category, and how many the last classification moved."""
    summary = f"{filing.logs - filing.unfiled:,} of {count(filing.logs, 'log')} have a category."
    if not filing.moved:
        return summary
    return f"{summary} The last change moved {count(filing.moved, 'log')} that nobody labelled."


def accuracy_summary(filing: Filing) -> str:
    """Report the estimated accuracy on unlabelled logs, or say why there is no estimate."""
    if filing.labelled == filing.logs:
        return "Every log has its category from a person or from its file."
    if filing.checked < MIN_CHECKED:
        return (
            "The accuracy is not known yet. Every fifth question is about a random "
            f"log, and the estimate starts from {MIN_CHECKED} of those: {filing.checked} so far."
        )
    return f"Accuracy on the logs that nobody labelled, by a random sample: {filing.accuracy}."
