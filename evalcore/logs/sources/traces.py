"""Fetching whole traces from a platform, oldest first, in batches that fit in memory."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta

from evalcore.logs.sources.platform import Period, Platform, Span
from evalcore.progress import Progress
from evalcore.settings import SourceSettings
from evalcore.text import digest

LONGEST_TRACE = timedelta(minutes=30)
"""A window is read with this margin at each end, so that no trace is cut in two."""
OVERLAP = timedelta(hours=2)
"""A pull starts this much before the last one ended, for traces that ran long or showed late."""
SHORTEST_WINDOW, LONGEST_WINDOW = timedelta(hours=2), timedelta(days=366)
MOST_SPANS = 10_000
"""A window that has more is given up for a shorter one, so a kill costs little."""


@dataclass(frozen=True)
class Batch:
    """The sampled traces that started in a period, and when the last of all did."""

    period: Period
    spans: list[Span]
    newest: datetime | None


def batches(
    platform: Platform, period: Period, now: datetime, progress: Progress
) -> Iterator[Batch]:
    """Yield a period's traces. Those that may still be running are left for the next pull.

    The platforms list the newest span first, so only a whole window can be stored.
    """
    start, length, read = period.start, LONGEST_WINDOW, 0
    while start < period.end:
        window = Period(start, min(start + length, period.end))
        length, spans = window.end - start, list[Span]()
        for page in platform.spans(Period(start - LONGEST_TRACE, window.end + LONGEST_TRACE)):
            spans += page
            progress(f"Pulling from {start:%Y-%m-%d}", read + len(spans), read + len(spans) + 1)
            if len(spans) > MOST_SPANS and length > SHORTEST_WINDOW:
                times = [span.start for span in spans]
                length = max(min(max(times) - min(times), length) / 2, SHORTEST_WINDOW)
                break
        else:
            yield _batch(window, spans, now, platform.source)
            start, read = window.end, read + len(spans)
            if len(spans) < MOST_SPANS / 3:
                length = min(2 * length, LONGEST_WINDOW)


def by_trace(spans: Iterable[Span]) -> list[list[Span]]:
    """Group spans by trace. The traces, and the spans of each, are in the order of their start."""
    traces = defaultdict(list)
    for span in sorted(spans, key=lambda span: (span.start, span.trace)):
        traces[span.trace].append(span)
    return list(traces.values())


def is_sampled(trace: str, source: SourceSettings) -> bool:
    """Whether a trace is in the sample. Its id and the seed decide, so every pull agrees."""
    return int(digest(source.seed, trace)[:8], 16) < source.sample * 16**8


def _batch(window: Period, spans: list[Span], now: datetime, source: SourceSettings) -> Batch:
    traces = [own for own in by_trace(spans) if own[0].start in window and _has_ended(own, now)]
    sampled = [span for own in traces if is_sampled(own[0].trace, source) for span in own]
    return Batch(window, sampled, traces[-1][0].start if traces else None)


def _has_ended(trace: list[Span], now: datetime) -> bool:
    """Whether a trace has its finished root, or is too old to wait for the next pull."""
    return any(span.is_finished_root for span in trace) or now - trace[0].start > OVERLAP
