"""Pass rates with the errors kept apart, since an error is neither a pass nor a fail."""

from evalcore import stats
from evalcore.results import Tally
from evalcore.text import count


def possible_rate(tally: Tally) -> stats.Estimate | None:
    """Return the scored cases' pass rate, in an interval that holds however the errors would end.

    None means that no case was scored.
    """
    scored = tally.total - tally.errors
    if not scored:
        return None
    best = stats.share(tally.passed + tally.errors, tally.total)
    low, high = tally.interval
    return stats.Estimate(
        tally.passed / scored, low, max(high, best.high) if tally.errors else high
    )


def passes(tally: Tally) -> str:
    """Write `13 of 15`, or `13 of 13, 27 errors`, or `40 errors`."""
    if tally.errors and tally.errors == tally.total:
        return count(tally.errors, "error")
    scored = f"{tally.passed:,} of {tally.total - tally.errors:,}"
    return f"{scored}, {count(tally.errors, 'error')}" if tally.errors else scored


def rate_summary(tally: Tally) -> str:
    """Write a pass rate with its counts and its interval or, with errors, the range it may have."""
    if not tally.errors:
        return str(tally.rate)
    best = (tally.passed + tally.errors) / tally.total
    outcomes = f"{tally.passed:,} passed, {tally.failed:,} failed, {count(tally.errors, 'error')}"
    return f"at least {tally.score:.1%} and at most {best:.1%} ({outcomes})"


def duration(milliseconds: float) -> str:
    if abs(milliseconds) >= 1000:
        return f"{milliseconds / 1000:,.1f} s"
    return f"{milliseconds:.{0 if abs(milliseconds) >= 10 else 1}f} ms"
