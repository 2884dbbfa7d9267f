"""The comparison of two runs of the same cases."""

from collections import defaultdict
from dataclasses import asdict, dataclass
from statistics import fmean
from typing import Any, Literal

from evalcore.core import stats
from evalcore.core.cases import CHECK_FIELDS
from evalcore.core.errors import CannotMeasureError, remedy
from evalcore.core.results import CaseResult, Results, scorer_means
from evalcore.core.text import count, listing
from evalcore.evals.pairing import Pairing, checks_changed_since, judge_differences, pair_up
from evalcore.formats.baseline import Baseline


@dataclass(frozen=True, repr=False)
class Comparison:
    """Two runs of the same cases, A and B.

    Each difference is B minus A. Pass rates are compared on the cases that both scored.
    """

    a: Results
    b: Results
    pairing: Pairing

    @property
    def difference(self) -> stats.Difference:
        return self.pairing.pairs.difference

    @property
    def winner(self) -> Literal["a", "b"] | None:
        """The better run, or None while the interval of the difference includes zero."""
        return "b" if self.difference.low > 0 else "a" if self.difference.high < 0 else None

    @property
    def conclusion(self) -> str:
        if self.winner is None:
            return f"Too close to call: B differs from A by {self.difference}."
        name = getattr(self, self.winner).target.name
        return f"{self.winner.upper()} ({name}) wins: B differs from A by {self.difference}."

    @property
    def cost_difference(self) -> float | None:
        """The difference in dollars for the target's calls in one run, cached or not."""
        a, b = self.a.cost.target, self.b.cost.target
        return None if a is None or b is None else round(b - a, 9)

    @property
    def latency_difference(self) -> float | None:
        """The difference between the medians, in milliseconds. Recorded outputs may have none."""
        a, b = self.a.latency_ms.get("median"), self.b.latency_ms.get("median")
        return None if a is None or b is None else round(b - a, 2)

    def to_json(self) -> dict[str, Any]:
        summary = {"target", "passed", "total", "errors", "score", "interval"}
        summary |= {"cost", "latency_ms"}
        means = paired_scorer_means(self)
        a, b = (
            run.model_dump(mode="json", include=summary)
            | {"scorer_means": {name: pair[index] for name, pair in means.items()}}
            for index, run in enumerate((self.a, self.b))
        )
        return {
            "a": a,
            "b": b,
            "compared": len(self.pairing.pairs),
            "difference": asdict(self.difference),
            "winner": self.winner,
            "conclusion": self.conclusion,
            "cost_difference": self.cost_difference,
            "latency_difference_ms": self.latency_difference,
            "by_category": {
                name: {"a": pairs.before.hits, "b": pairs.after.hits, "total": len(pairs)}
                | {"difference": asdict(pairs.difference)}
                for name, pairs in self.pairing.pairs.by_category().items()
            },
            "changes": self.pairing.changes,
        }

    def __repr__(self) -> str:
        return f"<Comparison: {self.conclusion}>"


def compare(a: Results, b: Results) -> Comparison:
    """Compare two runs of the same cases. Raise CannotMeasureError if they are not comparable."""
    pairing = _pair_runs(a, b)
    if problem := _incompatibility(a, b, pairing) or (not pairing.pairs and _edited_checks(a, b)):
        how = remedy(terminal=" Score one like the other with `evalcore rescore RUN --like OTHER`.")
        raise CannotMeasureError(f"{problem}{how}")
    if not pairing.pairs and pairing.changes["errors"]:
        raise CannotMeasureError("Each case that the runs share ended in an error in one of them.")
    if not pairing.pairs:
        raise CannotMeasureError("The runs have no scored case with the same id and content.")
    return Comparison(a, b, pairing)


def scoring_difference(a: Results, b: Results) -> str | None:
    """Describe how two runs' judges, scoring versions or checks differ, or return None."""
    return _incompatibility(a, b, _pair_runs(a, b)) or _edited_checks(a, b)


def _pair_runs(a: Results, b: Results) -> Pairing:
    """Match B's cases with A's, following any renamed ids."""
    return pair_up(Baseline.of(a).with_current_ids(result.case for result in b.cases), b)


def _incompatibility(a: Results, b: Results, pairing: Pairing) -> str | None:
    """Describe a difference of judge or scoring version that rules out a comparison, if any."""
    if differences := judge_differences(a.judge, b.judge):
        return f"The runs' judge differs in {' and '.join(differences)}."
    if a.scoring_version == b.scoring_version:
        return None
    older, newer = sorted((a, b), key=lambda run: run.scoring_version)
    paired = {result.id for result in pairing.pairs.results}
    changed = checks_changed_since(
        older.scoring_version, (r for r in newer.cases if r.id in paired)
    )
    return changed and f"One run is from an earlier evalcore, which decided {changed}."


def _edited_checks(a: Results, b: Results) -> str | None:
    """Describe which checks were edited between two runs, in cases with unchanged questions."""
    earlier = {result.id: result.case for result in a.cases}
    pairs = ((earlier[result.id], result.case) for result in b.cases if result.id in earlier)
    edited = [
        (old, new)
        for old, new in pairs
        if old != new and old.question_hash == new.question_hash
        if old.content_hash != new.content_hash
    ]
    if not edited:
        return None
    fields = (
        name.replace("_", " ")
        for name in CHECK_FIELDS
        if any(getattr(old, name) != getattr(new, name) for old, new in edited)
    )
    return (
        f"The checks of {count(len(edited), 'case')} changed between these runs "
        f"({listing(fields)}), so those results can't be compared."
    )


def paired_results(comparison: Comparison) -> list[tuple[CaseResult, CaseResult]]:
    """Return each compared case's results in A and B: broken cases first, then fixed ones."""
    earlier = {result.id: result for result in comparison.a.cases}
    pairs = [(earlier[result.id], result) for _, result in comparison.pairing.pairs.members]
    return sorted(pairs, key=lambda pair: (pair[0].passed == pair[1].passed, pair[1].passed))


def answers_differ(a: CaseResult, b: CaseResult) -> bool:
    """Return whether two results differ in their output, or in the calls that they made."""
    calls_a, calls_b = ([(c.name, c.arguments) for c in each.shown.tool_calls] for each in (a, b))
    return a.output != b.output or calls_a != calls_b


def paired_scorer_means(comparison: Comparison) -> dict[str, tuple[float, float]]:
    """Return each scorer's mean in A and in B, over the cases that it scored in both."""
    pairs = defaultdict(list)
    for in_a, in_b in paired_results(comparison):
        before, after = scorer_means(in_a.trials), scorer_means(in_b.trials)
        for name in before.keys() & after.keys():
            pairs[name].append((before[name], after[name]))
    return {
        name: (
            round(fmean(a for a, _ in pairs[name]), 4),
            round(fmean(b for _, b in pairs[name]), 4),
        )
        for name in sorted(pairs)
    }
