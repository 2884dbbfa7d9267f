"""Reading several files as one, where they hold parts of the same traces."""

from collections.abc import Sequence
from itertools import chain

from evalcore.errors import InputError
from evalcore.logs.reading.reader import LogReader
from evalcore.text import listing

Group = list[LogReader]


def joined(readers: Sequence[LogReader]) -> list[LogReader]:
    """Return the readers to import. Each reads the files that complete its own."""
    groups: list[Group] = []
    for reader in (each for each in readers if not each.is_sequel):
        met = [group for group in groups if any(_are_parts(reader, each) for each in group)]
        groups = [group for group in groups if group not in met] + [[*chain(*met), reader]]
    for sequel in (each for each in readers if each.is_sequel):
        if not (met := _completed_by(sequel, groups)):
            groups.append([sequel])
        for group in met:
            group.append(sequel)
    for first, *rest in groups:
        first.read_with(rest)
        first.check_scales()
    return [group[0] for group in groups]


def _shared_traces(a: LogReader, b: LogReader) -> set[str]:
    if not (a.traces and b.traces and a.traces.format is b.traces.format):
        return set()
    return a.traces.index.last_rows.keys() & b.traces.index.last_rows.keys()


def _are_parts(a: LogReader, b: LogReader) -> bool:
    """Whether two files hold different steps of the same traces.

    Files that have the same step of a trace overlap, or only use the same ids.
    """
    shared = _shared_traces(a, b)
    if not (shared and a.traces and b.traces):
        return False
    return a.traces.steps_of(shared).isdisjoint(b.traces.steps_of(shared))


def _completed_by(sequel: LogReader, groups: list[Group]) -> list[Group]:
    met = [
        group
        for group in groups
        if any(_shared_traces(sequel, each) for each in group if not each.is_sequel)
    ]
    if len(met) > 1 and sequel.traces and sequel.traces.format.has_results_apart:
        names = listing(group[0].table.name for group in met)
        raise InputError(
            f"{sequel.table.name} could be the results of any of {names}, since they use the "
            "same ids. Import one batch's files at a time."
        )
    return met
