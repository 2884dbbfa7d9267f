"""The operations of `suite.topics` and `suite.categories`."""

from collections.abc import Collection, Mapping, Sequence

from evalcore.formats.tables.rows import ImportReport
from evalcore.formats.tables.table import Table
from evalcore.models.hub import check_hub_id
from evalcore.workspace.cases import reclassification
from evalcore.workspace.cases.reclassification import Reclassified
from evalcore.workspace.operations import Operations, delegate, operation
from evalcore.workspace.privacy.redaction import Redactor
from evalcore.workspace.topics import build, catalogue, edits
from evalcore.workspace.topics import build as topics_build
from evalcore.workspace.topics import catalogue as topics_drift
from evalcore.workspace.topics import embeddings as topics_options
from evalcore.workspace.topics.catalogue import MapPoint, Topic
from evalcore.workspace.topics.categories import catalogue as categories_catalogue
from evalcore.workspace.topics.categories import classification, drafts, importer, questions
from evalcore.workspace.topics.categories import examples as categories_examples
from evalcore.workspace.topics.categories.catalogue import Category, new_name_notice
from evalcore.workspace.topics.categories.classification import ClassificationResult
from evalcore.workspace.topics.categories.drafts import hosted_model
from evalcore.workspace.topics.categories.examples import Part
from evalcore.workspace.topics.categories.importer import CATEGORY_SCHEMA
from evalcore.workspace.topics.categories.questions import Question
from evalcore.workspace.topics.embeddings import ALL_UP_TO, MULTILINGUAL, TopicOptions
from evalcore.workspace.topics.names import OTHER_SUBJECTS

__all__ = [
    "ALL_UP_TO",
    "CATEGORY_SCHEMA",
    "MULTILINGUAL",
    "OTHER_SUBJECTS",
    "Category",
    "MapPoint",
    "Question",
    "Topic",
    "TopicOptions",
    "hosted_model",
    "new_name_notice",
]
"""The types, constants and pure functions that callers of these operations need."""


class TopicOperations(Operations):
    """Cluster the logs into topics, and edit those."""

    @operation("reviewer")
    def build(self, options: TopicOptions | None = None) -> Sequence[Topic]:
        """Cluster the logs into topics, and return them. People's edits to topics are kept."""
        last_model = self.last_options().model
        options = options or TopicOptions(last_model)
        if self._context.from_browser and options.model != last_model:
            check_hub_id(options.model)
        topics_build.build_topics(self._store, options, self._settings, self._progress)
        self._suite.categories.reclassify()
        return self.list()

    @operation("reviewer")
    def update(self) -> None:
        """Give new logs their topics and categories, leaving the old logs' topics as they are."""
        build.update_topics(self._store, self._settings, self._progress)
        self._suite.categories.reclassify()

    @operation("reviewer")
    def edit(
        self,
        topic_id: int,
        *,
        name: str | None = None,
        theme: str | None = None,
        ignored: bool | None = None,
    ) -> list[str]:
        """Change what is given. An ignored topic gets no proposals and counts as no traffic."""
        return edits.edit_topic(
            self._store, topic_id, self._reviewer, name=name, theme=theme, ignored=ignored
        )

    @operation("reviewer")
    def merge(self, into: int, others: Collection[int]) -> list[str]:
        return edits.merge_topics(self._store, into, others, self._reviewer)

    @operation("reviewer")
    def edit_theme(
        self, theme: str, *, name: str | None = None, ignored: bool | None = None
    ) -> list[str]:
        """Rename or ignore a whole theme. Giving it another theme's name merges the two."""
        return edits.edit_theme(self._store, theme, self._reviewer, name=name, ignored=ignored)

    drift = delegate(topics_drift.drift, "viewer")
    encoder_advice = delegate(topics_options.encoder_advice, "viewer")
    last_options = delegate(topics_options.last_options, "viewer")
    logs_without_topic = delegate(catalogue.logs_without_topic, "viewer")
    map_points = delegate(catalogue.map_points, "viewer")
    newest_from = delegate(topics_drift.newest_from, "viewer")
    list = delegate(catalogue.list_topics, "viewer")


class CategoryOperations(Operations):
    """Keep the team's list of categories, and classify the logs into them."""

    @operation("reviewer")
    def reclassify(self, ask: bool = False) -> ClassificationResult:
        """Classify the logs and their proposals again. With `ask`, also choose new questions."""
        if ask:
            self.classify(ask=questions.OPEN_AT_ONCE)
        return reclassification.reclassify(self._store, self._settings, self._progress)

    @operation("reviewer")
    def accept_drafts(self, names: Collection[str]) -> None:
        """Put categories that a model drafted in the list."""
        categories_catalogue.accept_drafts(self._store, names, self._reviewer)

    @operation("reviewer")
    def describe(self, name: str, description: str, *, is_new: bool = False) -> None:
        """Set a category's description. A new name starts a category, and a draft is accepted."""
        categories_catalogue.describe_category(
            self._store, name, description, self._reviewer, is_new=is_new
        )

    @operation("reviewer")
    def remove(self, name: str) -> None:
        """Remove a category or a draft. Cases keep theirs, and using its name brings it back."""
        categories_catalogue.remove_category(self._store, name, self._reviewer)

    @operation("reviewer")
    def classify(
        self, options: TopicOptions | None = None, ask: int | None = None
    ) -> ClassificationResult:
        """File the logs, unless nothing has changed, and choose the next questions for people."""
        return classification.classify_logs(
            self._store, self._settings, self._progress, options, ask
        )

    @operation("reviewer")
    def draft(self, model: str | None = None) -> list[str]:
        """Add a model's categories as drafts, and return their names. No listed one is changed."""
        return drafts.draft_categories(self._store, model, self._settings, self._progress)

    @operation("reviewer")
    def suggest_answers(self, model: str | None = None) -> tuple[int, list[str]]:
        """Give the open questions a model's answers. Return how many, and why any got none."""
        return drafts.suggest_answers(self._store, model, self._settings, self._progress)

    @operation("reviewer")
    def adopt_column(self, column: str) -> int:
        """Classify the logs by an unmapped column, and return how many got a category."""
        return categories_examples.adopt_column(self._store, column, self._reviewer)

    @operation("reviewer")
    def adopt_themes(self, themes: Collection[str]) -> list[str]:
        """Start the list with these themes or, with none named, all. Return their names."""
        return categories_examples.adopt_themes(self._store, themes, self._reviewer)

    @operation("reviewer")
    def adopt_topic(self, topic_id: int, name: str | None = None) -> str:
        """Make a category of a topic, under the topic's name or another, and return the name."""
        return categories_examples.adopt_topic(self._store, topic_id, self._reviewer, name)

    @operation("reviewer")
    def label_log(self, log_key: int, category: str) -> str:
        """File one log, and return its category's name."""
        return categories_examples.label_log(self._store, log_key, category, self._reviewer)

    @operation("reviewer")
    def import_list(
        self, table: Table, given: Mapping[str, str], redactor: Redactor
    ) -> ImportReport:
        """Add a file's categories, descriptions and examples. Each row may bring one example."""
        return importer.import_categories(self._store, table, given, self._reviewer, redactor)

    @operation("reviewer")
    def import_labels(self, table: Table, given: Mapping[str, str]) -> ImportReport:
        """File the logs that a file names. A new name starts a category."""
        return importer.import_labels(self._store, table, given, self._reviewer)

    @operation("reviewer")
    def answer(self, key: int, category: str) -> str:
        """File a question's log, and return its category's name. A new name starts a category."""
        return questions.answer(self._store, key, category, self._reviewer)

    @operation("reviewer")
    def skip_question(self, key: int) -> None:
        """Leave a log to the classifier, and never ask about it again."""
        questions.skip(self._store, key, self._reviewer)

    @operation("reviewer")
    def take_question(self) -> Question | None:
        """Hand a reviewer the question that they hold, or else the first that nobody holds."""
        return questions.take_question(self._store, self._reviewer)

    @operation("reviewer")
    def undo_answer(self) -> None:
        """Take back the reviewer's last answer or skip, and hand them its question again."""
        questions.undo(self._store, self._reviewer)

    @operation("reviewer")
    def rename(self, names: Sequence[str], new_name: str, *, refile_approved: bool) -> Reclassified:
        """Give categories one name. Several, or a name that another has, make this a merge."""
        return reclassification.rename_categories(
            self._store, names, new_name, self._reviewer, refile_approved=refile_approved
        )

    @operation("reviewer")
    def split(self, name: str, part: Part, new_name: str, *, refile_approved: bool) -> Reclassified:
        """Move a part of a category to another, with the cases that came from its logs."""
        return reclassification.split_category(
            self._store, name, part, new_name, self._reviewer, refile_approved=refile_approved
        )

    count_approved_cases = delegate(reclassification.count_approved, "viewer")
    examples = delegate(categories_examples.examples_of, "viewer")
    exist = delegate(categories_catalogue.has_categories, "viewer")
    last_classification = delegate(classification.last_classification, "viewer")
    names = delegate(categories_catalogue.listed_names, "viewer")
    need_classification = delegate(classification.needs_classification, "viewer")
    open_questions = delegate(questions.open_questions, "viewer")
    preview_split = delegate(categories_examples.part_of, "viewer")
    resolve = delegate(categories_catalogue.resolve_category, "viewer")
    list = delegate(categories_catalogue.list_categories, "viewer")

    update_cases = delegate(reclassification.sync_proposals_with_logs, "reviewer")
