"""Topics and filing, in the words that pages and commands share."""

from collections.abc import Sequence

from evalcore.core.cases import UNCATEGORISED
from evalcore.core.text import count
from evalcore.workspace.topics.catalogue import Topic
from evalcore.workspace.topics.categories.classification import Filing

FEWEST_CHECKED = 5


def topics_summary(topics: Sequence[Topic], has_categories: bool) -> str:
    groups = {topic.theme for topic in topics}
    within = count(len(groups), "theme")
    if has_categories:
        within = count(len(groups - {UNCATEGORISED}), "category", "categories")
    return f"{count(len(topics), 'topic')} in {within}"


def filing_summary(filing: Filing) -> str:
    filed = f"{filing.logs - filing.unfiled:,} of {count(filing.logs, 'log')} have a category."
    if not filing.moved:
        return filed
    return f"{filed} The last change moved {count(filing.moved, 'log')} that nobody labelled."


def accuracy_summary(filing: Filing) -> str:
    """Say how many of the unlabelled logs are filed right, or why that is not known."""
    if filing.labelled == filing.logs:
        return "Every log has its category from a person or from its file."
    if filing.checked < FEWEST_CHECKED:
        return (
            "How many are filed right is not known yet. Every fifth question is about a random "
            f"log, and the estimate starts from {FEWEST_CHECKED} of those: {filing.checked} so far."
        )
    return f"Filed right, of the logs that nobody labelled, by a random sample: {filing.accuracy}."
