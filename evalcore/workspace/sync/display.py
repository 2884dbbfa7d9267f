"""Descriptions of a refresh, shared by pages and commands."""

from collections.abc import Mapping

from evalcore.core import stats
from evalcore.core.text import count, listing
from evalcore.workspace.production.display import drop_line, score_problems
from evalcore.workspace.sync.refresh import Digest, Refresh

MAX_TOPICS_LISTED = 5


def headline(digest: Digest) -> str:
    """Summarize a refresh in one line: new logs, proposed cases and failed sources."""
    logs, cases = count(digest.logs, "new log"), count(digest.proposed.total, "case")
    sentences = [f"{logs}, and {cases} proposed."] if digest.has_news else []
    if digest.runs:
        sentences.append(f"{count(digest.runs, 'new run')} from CI.")
    if digest.unpulled:
        sentences.append(f"Could not pull from {listing(digest.unpulled)}.")
    return " ".join(sentences) or "Nothing is new."


def details(digest: Digest, topics: Mapping[int, str]) -> list[str]:
    """Describe what a refresh found, one item on each line. `topics` maps ids to names."""
    lines = []
    if digest.updated:
        lines.append(f"{count(digest.updated, 'earlier log')} gained feedback or other details.")
    if digest.failures:
        lines.append(f"{count(digest.failures, 'new failure')} in production.")
    if decided := digest.passed + digest.failed:
        lines.append(f"Of the scored logs, {stats.share(digest.passed, decided)} pass.")
    if digest.sent_back:
        lines.append(f"The logs cast doubt on {count(digest.sent_back, 'case')}, now in review.")
    for title, ids in (("New", digest.new_topics), ("Growing", digest.growing_topics)):
        if names := [f"“{topics[each]}”" for each in ids if each in topics]:
            lines.append(f"{title} topics: {listing(names, MAX_TOPICS_LISTED)}.")
    if (cases := digest.proposed).total:
        lines.append(
            f"Cases: {cases.failures:,} for failures, {cases.new_topics:,} for new topics and "
            f"{cases.gaps:,} for gaps."
        )
    return lines


def problems(done: Refresh) -> list[str]:
    """Describe any drop in quality, and what a refresh could not pull, read or score."""
    lines = [*map(drop_line, done.drops), *(f"{name}: {e}" for name, e in done.errors.items())]
    lines += score_problems(done.scores, "An admin can allow a hosted one in Settings.")
    for name, report in done.pulled.items():
        if rejected := report.rejected:
            lines.append(f"{name}: {len(rejected):,} rejected, such as {rejected[0].reason}.")
    return lines
