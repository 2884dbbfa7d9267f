"""Which side a new family goes to, so that the held-out split mirrors the whole set."""

from collections import Counter
from collections.abc import Sequence

from evalcore.cases import Split

Member = tuple[str, str]
"""A case's category and kind."""


class Balance:
    """Sends each family to the side that leaves the smaller squared gap from the wanted shares.

    The gaps are those of the whole set, of each category and of each kind: the minimisation
    method of clinical trials (Pocock and Simon, 1975).
    """

    def __init__(self, share: float) -> None:
        self._share = share
        self._total: Counter[str] = Counter()
        self._held: Counter[str] = Counter()

    def add(self, members: Sequence[Member], side: Split, times: int = 1) -> None:
        strata = Counter({name: times * number for name, number in _strata(members).items()})
        self._total += strata
        if side == "holdout":
            self._held += strata

    def choose(self, members: Sequence[Member]) -> Split:
        strata = _strata(members)
        total = self._total + strata
        # Regression cases are never held out, so the others make up for them.
        within = self._share * total["all"] / total["eligible"]
        wanted = {name: within * total[name] for name in strata if name != "eligible"}
        wanted["all"] = self._share * total["all"]
        pull = sum(
            strata[name] * (held - self._held[name] - strata[name] / 2)
            for name, held in wanted.items()
        )
        return "holdout" if pull > 0 else "dev"


def _strata(members: Sequence[Member]) -> Counter[str]:
    strata = Counter(all=len(members))
    for category, kind in members:
        if kind != "regression":
            strata.update(["eligible", f"category {category}", f"kind {kind}"])
    return strata
