"""The operations of `suite.cases`, `suite.criteria` and `suite.holdout`."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, Literal, get_args

from evalcore.core.cases import Case, Kind
from evalcore.core.errors import InputError
from evalcore.core.results import CaseResult, Trial
from evalcore.core.settings import WritingSettings
from evalcore.core.text import listing
from evalcore.evals.scorers.scorer import ScorerSetup
from evalcore.evals.strength.measurement import measure
from evalcore.evals.strength.probes import Probe
from evalcore.evals.targets import resolve_target
from evalcore.formats.manifest import CriterionEntry
from evalcore.workspace.cases import coverage as case_coverage
from evalcore.workspace.cases import (
    criteria,
    curation,
    fact_changes,
    families,
    holdout,
    judged_answers,
    queries,
    renames,
    similarity,
    strength,
)
from evalcore.workspace.cases.counts import CaseCounts, case_counts
from evalcore.workspace.cases.coverage import CATEGORY
from evalcore.workspace.cases.criteria import with_criteria
from evalcore.workspace.cases.differences import (
    Change,
    DiffPieces,
    FieldConflict,
    changed_fields,
    changes,
    format_value,
    word_diff,
)
from evalcore.workspace.cases.drafts import (
    EDITOR_DRAFTS,
    REVIEW_DRAFTS,
    CaseDraft,
    ConflictError,
    DraftStore,
    OpenDraft,
)
from evalcore.workspace.cases.fact_changes import FactChange
from evalcore.workspace.cases.fact_search import JUDGED, Mention, Mentions, find_mentions
from evalcore.workspace.cases.judged_answers import has_pending_repair
from evalcore.workspace.cases.queries import CaseEvent, CaseQuery, StoredCase
from evalcore.workspace.cases.reclassification import Reclassified
from evalcore.workspace.cases.records import AUTOMATIC, IN_FILE, VARIATION, lineage_of, same
from evalcore.workspace.cases.strength import SuiteProbes
from evalcore.workspace.logs.search import StoredLog
from evalcore.workspace.operations import Operations, delegate, operation
from evalcore.workspace.periodic_checks import HoldoutCheck, holdout_checks
from evalcore.workspace.proposals import (
    drafted_checks,
    log_cases,
    model_proposals,
    proposer,
    suggestion_requests,
    tool_effects,
    variations,
)
from evalcore.workspace.proposals.candidates import JUNK, REPEAT
from evalcore.workspace.proposals.drafted_checks import Drafted
from evalcore.workspace.proposals.log_cases import logged_columns, turn_of
from evalcore.workspace.proposals.proposer import Proposal
from evalcore.workspace.proposals.selection import parse_mix, shares
from evalcore.workspace.proposals.suggester import from_output
from evalcore.workspace.proposals.suggestion import (
    Suggestion,
    Verdict,
    accept,
    applicable,
    is_undecided,
    needs_verdict,
    verdict_of,
    with_facts,
    without_suggestions,
)
from evalcore.workspace.proposals.suggestion_requests import Suggested
from evalcore.workspace.proposals.variations import LANGUAGE, MUTATIONS, STYLES, VariationResult
from evalcore.workspace.review import lint, queue
from evalcore.workspace.review.queue import Approvals
from evalcore.workspace.store.tables import LIVE, State
from evalcore.workspace.topics.embeddings import MULTILINGUAL, TopicOptions

__all__ = [
    "AUTOMATIC",
    "CATEGORY",
    "EDITOR_DRAFTS",
    "FIRST_CASES",
    "IN_FILE",
    "JUDGED",
    "JUNK",
    "LANGUAGE",
    "LIVE",
    "MUTATIONS",
    "REPEAT",
    "REVIEW_DRAFTS",
    "STYLES",
    "VARIATION",
    "CaseCounts",
    "CaseDraft",
    "CaseEvent",
    "CaseQuery",
    "Change",
    "ConflictError",
    "DiffPieces",
    "DraftStore",
    "FieldConflict",
    "HoldoutCheck",
    "Mention",
    "Mentions",
    "OpenDraft",
    "Proposal",
    "Reclassified",
    "State",
    "StoredCase",
    "Suggestion",
    "Verdict",
    "accept",
    "applicable",
    "changed_fields",
    "changes",
    "format_value",
    "from_output",
    "has_pending_repair",
    "is_undecided",
    "lineage_of",
    "logged_columns",
    "needs_verdict",
    "parse_mix",
    "same",
    "shares",
    "turn_of",
    "verdict_of",
    "with_criteria",
    "with_facts",
    "without_suggestions",
    "word_diff",
]

Status = Literal["pending", "approved", "rejected", "retired"]
FIRST_CASES = 50
FIXED_FIELDS = {"id", "split", "family", "origin", "renamed_from", "shared_criteria"}
"""The fields that evalcore maintains, and that an edit can't change."""


class CaseOperations(Operations):
    """Propose, write, edit and approve the cases of the golden set."""

    @operation("reviewer")
    def propose(
        self,
        size: int,
        mix: Mapping[Kind, float] | None = None,
        seed: int = 0,
        balance: Sequence[str] = (),
        *,
        gaps: bool = False,
        topic: int | None = None,
    ) -> Proposal:
        """Propose up to `size` cases from the logs, for people to review.

        `mix` gives each kind's share, and `balance` names further log columns to stratify by. With
        `gaps`, only typical cases are proposed, shared among topics by their uncovered traffic.
        With `topic`, they are all for that one.
        """
        store, settings, progress = self._store, self._settings, self._progress
        if topic is not None:
            return proposer.propose_for_topic(store, size, settings, topic, progress)
        if gaps:
            return proposer.fill_gaps(store, size, settings, progress, balance)
        return proposer.propose(store, size, settings, mix, seed, progress, balance=balance)

    @operation("reviewer")
    def propose_first(self, size: int = FIRST_CASES) -> Proposal:
        """Propose a new suite's cases, after choosing the encoder that suits its languages."""
        topics = self._suite.topics
        if not topics.list() and topics.encoder_advice():
            topics.build(TopicOptions(MULTILINGUAL))
        return self.propose(size)

    @operation("reviewer")
    def add(self, case: Case | Mapping[str, Any]) -> StoredCase:
        """Add a pending case under its own id, which must be unused."""
        case = case if isinstance(case, Case) else Case.parse(case)
        return curation.write_case(
            self._store,
            case,
            self._reviewer,
            approve=False,
            keep_in_dev=case.split == "dev",
            keep_id=True,
        )

    @operation("reviewer")
    def write(self, case: Case, *, approve: bool, keep_in_dev: bool = False) -> StoredCase:
        """Add an expert's case under a generated id, either approved or pending."""
        return curation.write_case(
            self._store, case, self._reviewer, approve=approve, keep_in_dev=keep_in_dev
        )

    @operation("reviewer")
    def edit(self, case_id: str, /, *, why: str = "", **fields: Any) -> StoredCase:
        """Change fields of a case, as a new revision. None clears a field.

        An approved case stays approved, and a pending case stays pending.
        """
        if fixed := sorted(fields.keys() & FIXED_FIELDS):
            raise InputError(f"An edit can't change a case's {listing(fixed)}.")
        stored = self.get(case_id)
        return self.save(stored.case.edit(**fields), stored.revision, why)

    @operation("reviewer")
    def propose_as_model(self, fields: Mapping[str, Any], why: str, log: int | None = None) -> str:
        """Queue a dev case that the suite's reviewer, a model, wrote or made from a log."""
        return model_proposals.propose_case(self._store, fields, why, log, self._reviewer)

    @operation("reviewer")
    def edit_as_model(self, case_id: str, fields: Mapping[str, Any], why: str) -> None:
        """Queue a change to a dev case that the suite's reviewer, a model, wrote."""
        model_proposals.propose_edit(self._store, case_id, fields, why, self._reviewer)

    @operation("reviewer")
    def mark_answer(self, case_id: str, verdict: Verdict) -> StoredCase:
        """Record whether a pending case's logged answer was good, and accept its checks."""
        stored = self.get(case_id)
        if stored.status != "pending" or not needs_verdict(stored.offered):
            raise InputError(f"{case_id} is not a pending case with a logged answer to mark.")
        marked = accept(stored.case, stored.offered, verdict)
        return self.save(marked, stored.revision, f"Marked its logged answer as {verdict}.")

    @operation("reviewer")
    def add_from_log(
        self, source: StoredLog, went_wrong: str, ticket: str = "", turn: int | None = None
    ) -> str:
        """Make a regression case from a log's turn, first in the queue, and return its id."""
        return log_cases.regression_from_log(
            self._store, source, self._reviewer, went_wrong, ticket, turn
        )

    @operation("reviewer")
    def vary(
        self, ids: Sequence[str], ways: Sequence[str], seed: int = 0, model: str | None = None
    ) -> VariationResult:
        """Propose paraphrases and mutations of approved cases. Each needs its own approval."""
        settings = self._with_writer(model)
        return variations.vary(
            self._store, ids, ways, settings, self._reviewer, seed, self._progress
        )

    @operation("reviewer")
    def draft_checks(self, ids: Sequence[str] | None, model: str | None = None) -> Drafted:
        """Have a model fill in empty checks. Nothing that a person wrote is replaced."""
        return drafted_checks.draft_expectations(
            self._store, ids, self._with_writer(model), self._reviewer, self._progress
        )

    @operation("reviewer")
    def suggest_checks(
        self, ids: Sequence[str] | None, model: str | None = None, *, shown: bool = False
    ) -> Suggested:
        """Suggest checks for the named pending cases, or for all of them."""
        return suggestion_requests.suggest_checks(
            self._store, ids, self._with_writer(model), self._progress, shown=shown
        )

    @operation("reviewer")
    def measure_strength(self, ask_judge: bool = False) -> None:
        """Run the model-based checks on the planted faults, and cache the verdicts for pages."""
        statuses = ["approved"] if ask_judge else ["pending", "approved"]
        probes = self.strength_probes(statuses, runnable=True)
        measure(probes, self._settings, self._store.folder, self._progress, ask_judge=ask_judge)

    @operation("viewer")
    def probe_maker(self, loaded: Sequence[StoredCase] = ()) -> SuiteProbes:
        """Return a factory of strength probes. Cases in `loaded` are not read again."""
        return SuiteProbes(self._store, ScorerSetup(self._settings.judge), loaded)

    @operation("reviewer")
    def save(self, case: Case, revision: int, why: str = "") -> StoredCase:
        return curation.edit_case(self._store, case, revision, self._reviewer, why)

    @operation("reviewer")
    def reclassify(
        self,
        ids: Collection[str],
        *,
        category: str | None = None,
        add: Sequence[str] = (),
        remove: Sequence[str] = (),
    ) -> int:
        """Change the category and tags of several cases, and return how many changed."""
        return curation.reclassify_cases(
            self._store, ids, self._reviewer, category=category, add=add, remove=remove
        )

    @operation("viewer")
    def find(self, query: str) -> Mentions:
        """Search every field by words, quantity and meaning. Held-out cases are only counted."""
        return find_mentions(self._store, query)

    @operation("reviewer")
    def change_fact(self, edits: Mapping[Mention, str], why: str = "") -> FactChange:
        """Give each found mention its new text, as one change that can be undone."""
        return fact_changes.change_fact(self._store, edits, self._reviewer, why)

    @operation("reviewer")
    def undo_fact_change(self, key: int) -> FactChange:
        return fact_changes.undo_change(self._store, key, self._reviewer)

    @operation("reviewer")
    def review_source(self, source: str) -> int:
        """Say that a source has changed, which sends the cases that cite it to review."""
        return fact_changes.review_source(self._store, source, self._reviewer)

    @operation("reviewer")
    def restore(self, case_id: str) -> None:
        """Put a retired case back in the set, as it was last approved."""
        curation.restore(self._store, case_id, self._reviewer)

    @operation("reviewer")
    def retire(self, case_id: str, reason: str = "") -> None:
        curation.retire(self._store, case_id, self._reviewer, reason)

    @operation("reviewer")
    def use_revision(
        self, case_id: str, number: int, shown: int, fields: Collection[str] | None = None
    ) -> StoredCase:
        return curation.use_revision(self._store, case_id, number, shown, self._reviewer, fields)

    @operation("reviewer")
    def rename(self, case_id: str, new_id: str | None) -> dict[str, str]:
        """Rename a case and its variations, and return a map from old ids to new ids."""
        return renames.rename_case(self._store, case_id, new_id, self._reviewer)

    @operation("viewer")
    def strength_probes(
        self, statuses: Sequence[str] = ("approved",), *, runnable: bool = False
    ) -> list[Probe]:
        return strength.build_probes(self._store, self._settings, statuses, runnable=runnable)

    @operation("reviewer")
    def approve(self, ids: Collection[str] | None) -> Approvals:
        """Approve the given cases or, with None, every pending case that no model wrote."""
        ids = [ids] if isinstance(ids, str) else ids
        return queue.approve_many(self._store, ids, self._reviewer)

    @operation("reviewer")
    def cut(self, source: StoredLog, turn: int | None = None, *, whole: bool = False) -> str:
        """Make a case from a log's turn, or a scenario from the `whole` log, and return its id."""
        if whole and turn is not None:
            raise InputError("A scenario covers every turn, so it takes no turn.")
        return log_cases.cut_case(self._store, source, self._reviewer, turn, whole=whole)

    @operation("reviewer")
    def add_from_scenario(self, scenario: Case, trial: Trial) -> str:
        """Make a regression case from the turn at which a scenario failed, and return its id."""
        return log_cases.regression_from_scenario(self._store, scenario, trial, self._reviewer)

    @operation("reviewer")
    def set_changing_tools(self, names: Collection[str]) -> None:
        """Say which of the logged tools change state. Waiting cases get new suggestions."""
        tool_effects.set_changing_tools(self._store, names, self._reviewer)
        waiting = self.search(CaseQuery(status="pending"))
        ids = [
            e.case.id for e in waiting if e.suggestions and (e.case.tool_results or e.case.history)
        ]
        if ids:
            settings = self._settings.model_copy(update={"writer": WritingSettings()})
            suggestion_requests.suggest_checks(self._store, ids, settings, self._progress)

    @operation("reviewer")
    def change_turn(self, case_id: str, turn: int) -> None:
        """Move a pending case to another turn of its log, as a new revision."""
        log_cases.recut_case(self._store, case_id, turn, self._reviewer)

    @operation("reviewer")
    def add_from_result(
        self, result: CaseResult, went_wrong: str, ticket: str = "", mode: str | None = None
    ) -> str:
        """Make a failed result's case a regression case, adding it if the suite lacks it."""
        return log_cases.regression_from_result(
            self._store, result, self._reviewer, went_wrong, ticket, mode
        )

    @operation("viewer")
    def lacking_suggestions(self) -> list[str]:
        """Return the ids of the pending cases that could get more suggested checks."""
        return suggestion_requests.lacking_suggestions(self._store, self._settings)

    can_change_turn = delegate(log_cases.may_recut, "viewer")
    categories = delegate(queries.categories, "viewer")
    categories_without_dev_cases = delegate(case_coverage.categories_without_dev_cases, "viewer")
    cited_sources = delegate(fact_changes.cited_sources, "viewer")
    count = delegate(queries.count_cases, "viewer")
    latest_fact_change = delegate(fact_changes.latest_change, "viewer")
    counts = delegate(case_counts, "viewer")
    coverage = delegate(case_coverage.coverage, "viewer")
    dev = delegate(queries.dev_cases, "viewer")
    dev_split_ids = delegate(queries.dev_split_ids, "viewer")
    get = delegate(queries.get_case, "viewer")
    get_dev = delegate(queries.get_dev_case, "viewer")
    groups_by = delegate(case_coverage.groups_by, "viewer")
    groups_without_dev_cases = delegate(case_coverage.groups_without_dev_cases, "viewer")
    history = delegate(queries.history, "viewer")
    known_fields = delegate(case_coverage.known_fields, "viewer")
    labels = delegate(queries.labels, "viewer")
    link_histories = delegate(families.link_histories, "reviewer")
    original_of = delegate(variations.original_of, "viewer")
    originals = delegate(queries.originals, "viewer")
    preview_revision = delegate(curation.preview_revision, "viewer")
    relatives = delegate(queries.relatives, "viewer")
    require_categories = delegate(queries.require_categories, "viewer")
    require_fields = delegate(case_coverage.require_fields, "viewer")
    search = delegate(queries.list_cases, "viewer")
    similar = delegate(similarity.similar_cases, "viewer")
    source_log = delegate(log_cases.log_of, "viewer")
    agreement = delegate(judged_answers.agreement, "viewer")
    suggestions_for = delegate(suggestion_requests.suggestions_for, "viewer")
    suggestions_for_draft = delegate(suggestion_requests.suggestions_for_draft, "viewer")
    team_fields = delegate(case_coverage.team_fields, "viewer")
    tools = delegate(tool_effects.tool_effects, "viewer")
    undrafted = delegate(drafted_checks.undrafted, "viewer")
    variation_approval_rates = delegate(variations.approval_rates, "viewer")
    variation_warnings = delegate(variations.meaning_warnings, "viewer")
    weak = delegate(lint.weak_cases, "viewer")
    weighted_by_traffic = delegate(case_coverage.weighted_by_traffic, "viewer")

    @operation("viewer")
    def list(self, status: Status | None = None, search: str = "") -> Sequence[StoredCase]:
        """Return the cases that match a status and search words, except held-out cases."""
        if status and status not in get_args(Status):
            raise InputError(f"A case's status is one of {listing(get_args(Status))}.")
        return self.search(CaseQuery(search, status))


class CriterionOperations(Operations):
    """Manage the criteria that many cases share."""

    @operation("reviewer")
    def retire(self, name: str, why: str = "") -> None:
        criteria.retire_criterion(self._store, name, self._reviewer, why)

    @operation("reviewer")
    def save(
        self,
        name: str,
        *,
        rubric: str = "",
        must_not_contain: Sequence[str] = (),
        categories: Sequence[str] = (),
        replaces: str | None = None,
        why: str = "",
        based_on: int | None = None,
    ) -> CriterionEntry:
        """Approve a new version of a criterion, for all its cases at once."""
        return criteria.save_criterion(
            self._store,
            name,
            self._reviewer,
            rubric=rubric,
            must_not_contain=must_not_contain,
            categories=categories,
            replaces=replaces,
            why=why,
            based_on=based_on,
        )

    count_covered = delegate(criteria.count_covered, "viewer")
    history = delegate(criteria.criterion_history, "viewer")
    list = delegate(criteria.list_criteria, "viewer")


class HoldoutOperations(Operations):
    """Run and open held-out cases. Every access to a case is logged."""

    @operation("reviewer")
    def check(self, target: str, judge: str | None = None, resume: bool = False) -> HoldoutCheck:
        """Run both splits against a target, and keep only the totals."""
        self._require_offered(target, [*self._settings.targets])
        settings = self._with_judge(judge)
        system = resolve_target(target, settings)
        return holdout.check_holdout(
            self._store, system, settings, self._reviewer, self._progress, resume=resume
        )

    @operation("reviewer")
    def find(self, query: str) -> Mentions:
        """Search as `cases.find` does, and list the held-out cases too."""
        found = find_mentions(self._store, query, held_out=True)
        shown = {each.id for each in found.listed if each.held_out}
        self.record_access(shown, "To change a fact throughout the set.")
        return found

    @operation("reviewer")
    def record_access(self, ids: Collection[str], reason: str) -> None:
        """Log an access to each of the given cases that is held out."""
        holdout.log_case_access(self._store, ids, self._reviewer, reason)

    @operation("reviewer")
    def open(self, which: str | int, reason: str) -> StoredCase:
        """Return a case by its id or its stub's number, and log the access if it is held out."""
        return holdout.open_case(self._store, which, self._reviewer, reason)

    access_log = delegate(holdout.access_log, "viewer")
    checks = delegate(holdout_checks, "viewer")
    reread = delegate(holdout.reread, "reviewer")
    list = delegate(holdout.holdout_stubs, "viewer")
