"""Fetching whole traces from a platform, oldest first, in batches that fit in memory."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import cached_property

from evalcore.logs.sources.platform import Period, Platform, Query, Span, in_batches
from evalcore.progress import Progress
from evalcore.settings import SourceSettings
from evalcore.text import digest

SHORTEST_WINDOW, LONGEST_WINDOW = timedelta(hours=2), timedelta(days=366)
MOST_SPANS = 10_000
"""A window that has more is given up for a shorter one, so a kill costs little."""
SEARCH_MARGIN = timedelta(days=30)
"""A query by trace id needs a period too. It reaches this far beyond a trace's known spans."""


@dataclass(frozen=True)
class Trace:
    """Some or all of a trace's spans, in the order of their start."""

    id: str
    spans: list[Span]

    @cached_property
    def span_hashes(self) -> frozenset[str]:
        """Short hashes of the ids of its finished spans."""
        return frozenset(digest(span.id)[:10] for span in self.spans if span.end)

    @property
    def period(self) -> Period:
        return Period(self.spans[0].start, max(span.end or span.start for span in self.spans))

    @property
    def has_finished_root(self) -> bool:
        return any(span.is_root and span.end for span in self.spans)

    @property
    def is_traffic(self) -> bool:
        return self.spans[0].is_traffic


def windows(
    platform: Platform, period: Period, progress: Progress
) -> Iterator[tuple[Period, list[Trace]]]:
    """Divide a period into windows, and yield each with the spans that started in it.

    The platforms list the newest span first, so only a whole window can be stored.
    """
    start, length, read = period.start, LONGEST_WINDOW, 0
    while start < period.end:
        window = Period(start, min(start + length, period.end))
        length, spans = window.end - start, list[Span]()
        for page in platform.spans(Query(window)):
            spans += page
            progress(f"Pulling from {start:%Y-%m-%d}", read + len(spans), read + len(spans) + 1)
            if len(spans) > MOST_SPANS and length > SHORTEST_WINDOW:
                times = [span.start for span in spans]
                length = max(min(max(times) - min(times), length) / 2, SHORTEST_WINDOW)
                break
        else:
            yield window, by_trace(spans)
            start, read = window.end, read + len(spans)
            if len(spans) < MOST_SPANS / 3:
                length = min(2 * length, LONGEST_WINDOW)


def whole_traces(
    platform: Platform, periods: Mapping[str, Period], progress: Progress
) -> list[Trace]:
    """Fetch traces by their ids. `periods` has the times of the spans that each is known by."""
    spans: list[Span] = []
    for ids in in_batches(sorted(periods, key=lambda trace: periods[trace].start)):
        start = periods[ids[0]].start - SEARCH_MARGIN
        end = max(periods[trace].end for trace in ids) + SEARCH_MARGIN
        for page in platform.spans(Query(Period(start, min(end, datetime.now(UTC))), ids)):
            spans += (span for span in page if span.trace in periods)
            progress("Completing traces", len(spans), len(spans) + 1)
    return by_trace(spans)


def by_trace(spans: Iterable[Span]) -> list[Trace]:
    """Group spans into traces, in the order of their start. A repeated span counts once."""
    traces = defaultdict[str, dict[str, Span]](dict)
    for span in sorted(spans, key=lambda span: (span.start, span.trace, not span.is_root, span.id)):
        traces[span.trace][span.id] = span
    return [Trace(trace, list(own.values())) for trace, own in traces.items()]


def is_sampled(trace: str, source: SourceSettings) -> bool:
    """Whether a trace is in the sample. Its id and the seed decide, so every pull agrees."""
    return int(digest(source.seed, trace)[:8], 16) < source.sample * 16**8
