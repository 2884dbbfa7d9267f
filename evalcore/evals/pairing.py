"""Matching a run's cases with those of a baseline."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from evalcore.core import stats
from evalcore.core.results import PERSON, CaseResult, JudgeRecord, Results
from evalcore.core.text import count, listing
from evalcore.evals.scorers.versions import changed_checks
from evalcore.formats.baseline import Baseline, BaselineCase


@dataclass(frozen=True)
class Pairs:
    """The cases that are unchanged between two runs, as (passed before, current result)."""

    members: list[tuple[bool, CaseResult]]

    def __len__(self) -> int:
        return len(self.members)

    @property
    def results(self) -> list[CaseResult]:
        return [now for _, now in self.members]

    @property
    def newly_failing(self) -> list[CaseResult]:
        return [now for before, now in self.members if before and not now.passed]

    @property
    def broke(self) -> list[str]:
        """The ids of the cases that passed before and fail now."""
        return [now.id for now in self.newly_failing]

    @property
    def fixed(self) -> list[str]:
        """The ids of the cases that failed before and pass now."""
        return [now.id for before, now in self.members if now.passed and not before]

    @property
    def before(self) -> stats.Rate:
        """The earlier run's pass rate."""
        return stats.rate(sum(before for before, _ in self.members), self._families)

    @property
    def after(self) -> stats.Rate:
        """The current run's pass rate."""
        return stats.rate(sum(now.passed for _, now in self.members), self._families)

    @property
    def difference(self) -> stats.Difference:
        """The change in the pass rate, with its interval."""
        return stats.paired_difference(len(self.fixed), len(self.broke), self._families)

    @property
    def p_value(self) -> float:
        """The chance of a drop this large, if nothing had changed."""
        changes: Counter[str] = Counter()
        for before, now in self.members:
            changes[now.family] += now.passed - before
        return stats.drop_p_value(changes.values())

    def by_category(self) -> dict[str, "Pairs"]:
        groups = defaultdict(list)
        for member in self.members:
            groups[member[1].category].append(member)
        return {name: Pairs(members) for name, members in sorted(groups.items())}

    @property
    def _families(self) -> list[str]:
        return [now.family for _, now in self.members]


@dataclass
class Pairing:
    """Two runs' cases: the comparable pairs, and the ids of the others by why they are not."""

    pairs: Pairs
    new: list[str] = field(default_factory=list)
    edited: list[str] = field(default_factory=list)
    removed: list[str] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)
    earlier: dict[str, BaselineCase] = field(default_factory=dict)
    """The baseline's outcome of each case in `pairs`, by its id."""

    @property
    def changes(self) -> dict[str, list[str]]:
        """The case ids by kind of change: broke, fixed, new, edited, removed and errors."""
        flips = {"broke": self.pairs.broke, "fixed": self.pairs.fixed}
        return flips | {
            name: getattr(self, name) for name in ("new", "edited", "removed", "errors")
        }


def pair_up(baseline: Baseline, results: Results, *, every_trial: bool = False) -> Pairing:
    """Match a run's cases with a baseline's by id and content.

    With `every_trial`, a case of the baseline counts as passed only if all its trials passed.
    """
    earlier = {outcome.id: outcome for outcome in baseline.outcomes}
    pairing = Pairing(Pairs([]))
    for result in results.cases:
        before = earlier.pop(result.id, None)
        if before is None:
            pairing.new.append(result.id)
        elif not result.case.is_comparable_with(before.content):
            pairing.edited.append(result.id)
        elif "error" in (before.status, result.status):
            pairing.errors.append(result.id)
        else:
            # A pass that a review made possible is no gain of the target's, and offsets no loss.
            is_reviewed = before.content != result.case.content_hash or PERSON in result.scores
            passed = before.passed(every_trial=every_trial) or (is_reviewed and result.passed)
            pairing.pairs.members.append((passed, result))
            pairing.earlier[result.id] = before
    pairing.removed = sorted(earlier.keys() - set(results.filtered_out))
    return pairing


def checks_changed_since(version: int, results: Iterable[CaseResult]) -> str | None:
    """Describe the checks that an older scoring version decided differently, or return None."""
    changed = {result.id: names for result in results if (names := changed_checks(result, version))}
    if not changed:
        return None
    every = sorted({name for names in changed.values() for name in names})
    checks = f"the check{'s' if len(every) > 1 else ''} {listing(every)}"
    return f"{checks} differently, in {count(len(changed), 'case')} ({listing(changed, 5)})"


def judge_differences(before: JudgeRecord | None, now: JudgeRecord | None) -> list[str]:
    """Describe each setting in which two judges differ. Return [] if either run had no judge."""
    if before is None or now is None:
        return []
    return [
        "its prompt" if name == "prompt" else f"its {name.replace('_', ' ')} ({old}, now {new})"
        for (name, old), (_, new) in zip(before, now, strict=True)
        if old != new
    ]
