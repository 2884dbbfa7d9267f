"""How often a run's cases break each shared criterion, and so show its failure mode."""

from collections import defaultdict
from collections.abc import Iterator

from evalcore import stats
from evalcore.cases import FAILURE_MODE
from evalcore.results import CaseResult, Results


def violations(results: Results) -> dict[str, stats.Rate]:
    """Return each criterion's rate, among the cases in which it was decided."""
    decided = defaultdict(list)
    for result in results.cases:
        for name, is_broken in _outcomes(result):
            decided[name].append((is_broken, result.family))
    return {
        name: stats.rate(sum(hit for hit, _ in own), [family for _, family in own])
        for name, own in sorted(decided.items())
    }


def _outcomes(result: CaseResult) -> Iterator[tuple[str, bool]]:
    """Yield whether a case broke each criterion.

    The judge is skipped once a check has failed. That leaves the criterion undecided, unless the
    case was made to catch its failure mode.
    """
    for criterion in result.case.shared_criteria if result.status != "error" else ():
        statuses = {result.scores[n].status for n in criterion.score_names if n in result.scores}
        is_own = result.case.metadata.get(FAILURE_MODE) == criterion.name
        if "fail" in statuses or (is_own and not result.passed):
            yield criterion.name, True
        elif statuses == {"pass"}:
            yield criterion.name, False
