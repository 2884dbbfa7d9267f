"""The text about cases that pages and commands share."""

from collections.abc import Sequence

from evalcore.core.cases import Kind, SharedCriterion
from evalcore.core.messages import ToolCall
from evalcore.core.text import count, listing, shorten
from evalcore.formats.manifest import CriterionEntry
from evalcore.formats.other_tools.conversion import Gap
from evalcore.workspace.cases.coverage import Group, WeightedRate
from evalcore.workspace.cases.criteria import CriterionVersion
from evalcore.workspace.cases.queries import StoredCase
from evalcore.workspace.cases.reclassification import Reclassified
from evalcore.workspace.periodic_checks import HoldoutCheck
from evalcore.workspace.proposals.drafted_checks import Drafted
from evalcore.workspace.proposals.proposer import Proposal
from evalcore.workspace.proposals.variations import VariationResult
from evalcore.workspace.review.failure_modes import FailureMode, ModeConversion
from evalcore.workspace.review.queue import SkippedItem
from evalcore.workspace.store.tables import State
from evalcore.workspace.sync.versions import Version, VersionDifference

SHORTFALL_REASONS: dict[Kind, str] = {
    "typical": "The logs hold no more ordinary messages that differ from the existing cases.",
    "edge": "The logs hold no more odd or rare messages that differ from the existing cases.",
    "adversarial": "The logs hold no more attacks, and no other request to build one around.",
    "regression": "No further log has negative feedback or an error.",
}
FIELD_LABELS = {
    "input": "Message",
    "history": "Earlier turns",
    "expected_output": "Reference answer",
    "expected_facts": "Key facts",
    "judged_answers": "Judged answers",
    "expected_contains": "Must say",
    "must_not_contain": "Must not say",
    "expected_tools": "Must call",
    "forbidden_tools": "Must not call",
    "expected_passages": "Must retrieve",
    "tool_results": "Logged tool results",
    "scorers": "Further checks",
}
REJECTIONS = {
    State.REJECTED: "{id} is rejected.",
    State.APPROVED: "The change to {id} is rejected. The case stays in the set until retired.",
    State.RETIRED: "{id} is rejected, and leaves the set.",
}
"""The message for a rejection, by the case's resulting state."""


def label_of(field: str) -> str:
    """Return the label that the editor shows for a field."""
    return FIELD_LABELS.get(field) or field.replace("_", " ").capitalize()


def call_line(call: ToolCall) -> str:
    return f"{call.name} with {call.argument_text}" if call.arguments else call.name


def state_label(stored: StoredCase) -> str:
    return "change pending" if stored.state == State.CHANGE_PENDING else stored.status


def proposal_summary(proposal: Proposal) -> str:
    kinds = ", ".join(f"{number:,} {kind}" for kind, number in proposal.kinds.items() if number)
    return f"{count(proposal.proposed, 'case')} proposed{f': {kinds}' if kinds else ''}."


def proposal_warnings(proposal: Proposal) -> list[str]:
    return [
        f"{count(missing, f'{kind} case')} short. {SHORTFALL_REASONS[kind]}"
        for kind, missing in proposal.shortfall.items()
    ]


def no_dev_case_warning(groups: Sequence[Group]) -> str:
    names = ", ".join(f"{g.name} ({count(g.logs, 'log')})" for g in groups)
    waiting = sum(bool(group.waiting) for group in groups)
    remedy = f" A case is waiting in Review for {waiting:,} of them." if waiting else ""
    return f"These have no dev case, so CI can't see them break: {names}.{remedy}"


def reclassification_summary(done: Reclassified) -> str:
    moved = f"The logs are now under “{done.category}”, with {count(done.cases, 'case')}."
    if not done.approved_left:
        return f"{moved} {new_ids_line(done.new_ids)}".strip()
    return f"{moved} {count(done.approved_left, 'approved case')} kept the old category."


def new_ids_line(new_ids: Sequence[str]) -> str:
    """Report how many ids a rename changed. No id is shown, since some cases may be held out."""
    renamed = f"The old name may be a person's, so {count(len(new_ids), 'case')} got a new id."
    return renamed if new_ids else ""


def skipped_line(skipped: SkippedItem) -> str:
    return f"Skipped {skipped.id}: {skipped.reason}"


def withdrawal_line(cases: int) -> str:
    """Report how many proposals left the queue because their topic is ignored, if any."""
    if not cases:
        return ""
    return f"{count(cases, 'waiting case')} left the review queue, until the topic counts again."


def drafting_summary(done: Drafted) -> str:
    return f"Drafted the expectations of {count(done.drafted, 'case')}. They wait for review."


def variation_summary(done: VariationResult) -> str:
    return (
        f"{count(len(done.proposed), 'variation')} proposed for review, {done.doubted:,} with "
        f"a warning. {done.copies:,} screened out as copies."
    )


def criterion_line(criterion: SharedCriterion) -> str:
    phrases = listing(f"“{phrase}”" for phrase in criterion.must_not_contain)
    return " ".join(filter(None, [criterion.rubric, phrases and f"Must not say {phrases}."]))


def criterion_scope(criterion: CriterionEntry) -> str:
    scope = listing(criterion.categories) or "Every case"
    if criterion.replaces:
        return f"{scope} with the rubric “{shorten(criterion.replaces, 60)}”"
    return scope


def criterion_saved(criterion: CriterionEntry, covered: int) -> str:
    return (
        f"“{criterion.name}” is at version {criterion.version}, and applies to "
        f"{count(covered, 'approved case')}."
    )


def criterion_version_line(version: CriterionVersion) -> str:
    entry = version.entry
    what = "Retired." if version.retired else f"{criterion_scope(entry)}: {criterion_line(entry)}"
    when = f"Version {entry.version}, by {entry.approved_by} on {entry.approved_at:%Y-%m-%d}."
    return " ".join(filter(None, [when, what, version.why and f"({version.why})"]))


def mode_share(mode: FailureMode) -> str:
    return str(mode.rate) if mode.rate.total else "No random log is read yet"


def conversion_summary(done: ModeConversion) -> str:
    waiting = count(len(done.cases), "new regression case")
    state = "stays retired" if done.is_retired else "is in force"
    return f"The criterion “{done.criterion}” {state}, with {waiting} waiting for review."


def weighted_rate_summary(weighted: WeightedRate) -> str:
    basis = f"{weighted.cases:,} cases whose topics hold {weighted.traffic:.0%} of traffic"
    return f"{weighted.rate}, from {basis}"


def holdout_conclusion(check: HoldoutCheck) -> str:
    matched = ", with the same mix of categories," if check.matched_dev else ""
    lead = f"Dev{matched} differs from held-out by {check.gap}"
    if check.gap.low > 0:
        return f"{lead}. That is more than noise: the system may be tuned to the dev cases."
    if check.gap.high < 0:
        return f"{lead}. That is more than noise: the dev cases may be the harder ones."
    return f"{lead}, which noise can explain."


def version_label(version: Version) -> str:
    return f"Version {version.number}" + (f": {version.name}" if version.name else "")


def version_changes(found: VersionDifference) -> str:
    return (
        f"{len(found.added):,} added, {len(found.removed):,} removed and {len(found.changed):,} "
        f"changed in dev; {found.held_out:,} added, removed or changed among the held-out cases."
    )


def gap_warning(gap: Gap, ids: Sequence[str]) -> str:
    """Describe a feature that another tool lacks or treats differently, and the affected cases."""
    what = "is left out of" if gap.is_left_out else "differs in"
    return f"“{gap.name}” {what} {count(len(ids), 'case')} ({listing(ids, 3)}). {gap.reason}"
