"""Making named topics of clusters, and named themes of topics."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from evalcore.models.embedding.vectors import Vectors, centres_by_label, paired_cosines
from evalcore.settings import Settings
from evalcore.store.suites import Suite
from evalcore.store.tables import TopicRow
from evalcore.topics import naming
from evalcore.topics.catalogue import centres_of
from evalcore.topics.clustering import UNRELATED, Indices, find_themes
from evalcore.topics.model_naming import ask_for_names
from evalcore.topics.options import TopicOptions
from evalcore.topics.privacy import shareable

OTHER_SUBJECTS = "Other subjects"
"""The theme of the small topics that are related to no other."""


def describe(
    suite: Suite,
    texts: Sequence[str],
    vectors: Vectors,
    labels: Indices,
    options: TopicOptions,
    settings: Settings,
    beside: Sequence[TopicRow] = (),
) -> list[TopicRow]:
    """Make an empty topic for each label, with an id and a name that none `beside` it has.

    Each starts as a theme of its own.
    """
    centres = centres_by_label(vectors, labels)
    typicality = paired_cosines(vectors, centres, labels)
    examples = shareable(suite, _most_typical(texts, labels, typicality))
    every_centre = np.vstack([centres, *centres_of(beside)])
    names = naming.name_topics(examples, every_centre, partial(options.embed, suite))
    if settings.topics.namer:
        names = ask_for_names(examples, names, settings, suite.folder)
    names = naming.number_duplicates([*(topic.name for topic in beside), *names])[len(beside) :]
    first = max((topic.id for topic in beside), default=0) + 1
    described = zip(names, naming.keywords(examples), centres, strict=True)
    return [
        TopicRow(
            suite_key=suite.key,
            id=number,
            name=name,
            theme=name,
            keywords=words,
            size=0,
            centre=centre.tobytes(),
        )
        for number, (name, words, centre) in enumerate(described, first)
    ]


def themes_of(
    suite: Suite, topics: Sequence[TopicRow], sizes: Indices, settings: Settings
) -> list[str]:
    """Group the topics, and return the name of each one's theme."""
    themes = find_themes(centres_of(topics), sizes).tolist()
    members: dict[int, list[str]] = {}
    for place in np.argsort(-sizes, kind="stable").tolist():
        if themes[place] != UNRELATED:
            members.setdefault(themes[place], []).append(topics[place].name)
    names = list(map(naming.name_theme, members.values()))
    if settings.topics.namer:
        names = ask_for_names(list(members.values()), names, settings, suite.folder)
    name_of = dict(zip(members, naming.number_duplicates(names), strict=True))
    return [name_of.get(theme, OTHER_SUBJECTS) for theme in themes]


def _most_typical(texts: Sequence[str], labels: Indices, typicality: Vectors) -> list[list[str]]:
    examples: list[list[str]] = [[] for _ in range(labels.max() + 1)]
    for row in np.argsort(-typicality, kind="stable").tolist():
        if len(examples[labels[row]]) < naming.EXAMPLES:
            examples[labels[row]].append(texts[row])
    return examples
