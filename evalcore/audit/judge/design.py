"""The labels that count as a random sample, and the weight that the design gives each."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from evalcore import stats
from evalcore.audit.judge.estimates import Sample, Stratum
from evalcore.audit.judge.judgements import Judgement


@dataclass(frozen=True)
class Labelled:
    """A sampled judgement, which stands for `weight` of the audit's."""

    judgement: Judgement
    weight: float

    @property
    def family(self) -> str:
        return self.judgement.item.family


def random_labels(every: Sequence[Judgement]) -> list[Labelled]:
    """Keep the labels of drawn items. Labelling every item is a sample too: a census."""
    labelled = [each for each in every if each.is_labelled]
    if len(labelled) < len(every):
        labelled = [each for each in labelled if each.item.drawn is not None]
    sizes, sampled = Counter(map(_stratum, every)), Counter(map(_stratum, labelled))
    return [Labelled(each, sizes[_stratum(each)] / sampled[_stratum(each)]) for each in labelled]


def sample_of(
    every: Sequence[Judgement],
    labelled: Sequence[Labelled],
    borrowed: tuple[float, float] = (0.5, 0.5),
) -> Sample:
    """Count the labels by the judge's verdict, and within that by the one they were drawn by."""
    finals = {each.judgement.item.key: each.judgement.final for each in labelled}

    def part(*stratum: str) -> Stratum:
        own = [each.item for each in every if _stratum(each) == stratum]
        families = [item.family for item in own if item.key in finals]
        given = Counter(finals.get(item.key) for item in own)
        worth = stats.effective_size(families) / len(families) if families else 1.0
        undecided = given["unsure"] + given["tie"]
        return Stratum(len(own), given["pass"], given["fail"], undecided, worth)

    passed, failed = (Stratum.of([part(v, "pass"), part(v, "fail")]) for v in ("pass", "fail"))
    return Sample(passed, failed, borrowed)


def _stratum(judgement: Judgement) -> tuple[str, str]:
    return judgement.verdict, judgement.item.verdict
