"""Choosing cases by their tags, category, kind or metadata."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from evalcore.cases import Case
from evalcore.errors import InputError
from evalcore.text import folded, listing


@dataclass(frozen=True)
class Filter:
    """A choice of cases. Each must match one value of every field that has any, in any case."""

    tags: tuple[str, ...] = ()
    categories: tuple[str, ...] = ()
    kinds: tuple[str, ...] = ()
    metadata: Mapping[str, tuple[str, ...]] = field(default_factory=dict, hash=False)
    """The values that are wanted of each field of the cases' metadata."""

    def __post_init__(self) -> None:
        if any(isinstance(wanted, str) for _, wanted in self._wanted()):
            raise InputError('A filter takes several values, as in Filter(tags=("smoke",)).')

    def admits(self, case: Case) -> bool:
        return all(
            not set(map(folded, wanted)).isdisjoint(map(folded, case.values_of(name)))
            for name, wanted in self._wanted()
            if wanted
        )

    def _wanted(self) -> list[tuple[str, Sequence[str]]]:
        own = [("tag", self.tags), ("category", self.categories), ("kind", self.kinds)]
        return [*own, *self.metadata.items()]


def slice_fields(cases: Iterable[Case]) -> list[str]:
    """Name the fields by which these cases can be broken down."""
    tagged, metadata = False, set[str]()
    for case in cases:
        tagged = tagged or bool(case.tags)
        metadata |= {key for key, value in case.metadata.items() if not isinstance(value, dict)}
    own = ["category", "kind", "tag"]
    named = (f"metadata.{key}" if key in own else key for key in sorted(metadata))
    return [*(own if tagged else own[:2]), *named]


def check_fields(fields: Iterable[str], cases: Sequence[Case]) -> None:
    """Raise for a field that no case has, which is more likely a typo than an empty slice."""
    for name in fields:
        if cases and not any(case.values_of(name) for case in cases):
            raise InputError(
                f"No case has a {name!r}. They have {listing(slice_fields(cases), 20)}."
            )
