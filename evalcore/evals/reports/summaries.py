"""The sentences and table rows that all report formats share."""

from collections import Counter
from collections.abc import Iterator, Sequence

from evalcore.core import stats
from evalcore.core.results import (
    NO_VALUE,
    CaseResult,
    Cause,
    Finding,
    Group,
    Results,
    Tally,
    classification_of,
    field_rates,
    pass_k_estimates,
)
from evalcore.core.stats import interval_text
from evalcore.core.text import count, listing, shorten
from evalcore.evals.comparison import Comparison, paired_scorer_means
from evalcore.evals.cost_estimate import ANSWER_TOKENS, CostEstimate
from evalcore.evals.pairing import Pairs
from evalcore.evals.plan import LOGGED_MESSAGES
from evalcore.models.chat.base import is_local
from evalcore.models.chat.prices import dollars

HEADLINES = {"passed": "Gate passed", "failed": "Gate failed", "unmeasured": "Could not measure"}
CHANGES = {
    "broke": "Pass in A, fail in B",
    "fixed": "Fail in A, pass in B",
    "new": "Only in B, so not compared",
    "removed": "Only in A, so not compared",
    "edited": "Edited between the runs, so not compared",
    "errors": "An error in either run, so not compared",
}
MIN_CASES_FOR_INTERVAL = 10
CATEGORY_COLUMNS = ("Category", "Mark", "Passed", "Errors", "Pass rate", "95% interval")
STAGE_NAMES = {"retrieval": "retrieval", "tools": "tool calls", "answer": "the answer"}
SIMULATORS: dict[str | None, str] = {
    LOGGED_MESSAGES: "the person's logged messages, chosen by rule and with no model"
}
MAX_K, MAX_FIELDS = 5, 20
Row = tuple[str, ...]
CAUSE_NAMES: dict[Cause, str] = {
    "missed_passage": "A passage not retrieved",
    "missing_call": "A missing call",
    "failed_call": "A call that failed",
    "wrong_tool": "The wrong tool",
    "wrong_argument": "A wrong argument",
    "extra_call": "An extra call",
    "wrong_order": "Calls out of order",
    "wrong_state": "A wrong final state",
    "empty_answer": "No answer",
    "refusal": "A refusal",
    "wrong_label": "A wrong label",
    "off_topic": "Off the subject",
    "contradiction": "A contradiction",
    "unsupported_claim": "An unsupported claim",
    "missing_fact": "A missing fact",
    "forbidden_phrase": "A forbidden phrase",
    "wrong_format": "The wrong format",
    "differs": "Unlike the reference",
    "judged": "Failed by the judge",
    "reviewed": "Judged wrong by a person",
    "other": "Another check",
}


def possible_rate(tally: Tally) -> stats.Estimate | None:
    """Return the scored cases' pass rate, or None if no case was scored.

    The interval is widened to cover any outcome that the cases with errors might have had.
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
    """Format a tally as `13 of 15`, or `13 of 13, 27 errors`, or `40 errors`."""
    if tally.errors and tally.errors == tally.total:
        return count(tally.errors, "error")
    scored = f"{tally.passed:,} of {tally.total - tally.errors:,}"
    return f"{scored}, {count(tally.errors, 'error')}" if tally.errors else scored


def rate_summary(tally: Tally) -> str:
    """Format a pass rate with its counts and interval or, with errors, its possible range."""
    if not tally.errors:
        return str(tally.rate)
    best = (tally.passed + tally.errors) / tally.total
    outcomes = f"{tally.passed:,} passed, {tally.failed:,} failed, {count(tally.errors, 'error')}"
    return f"at least {tally.score:.1%} and at most {best:.1%} ({outcomes})"


def duration(milliseconds: float) -> str:
    """Format a time as `250 ms` or `1.5 s`."""
    if abs(milliseconds) >= 1000:
        return f"{milliseconds / 1000:,.1f} s"
    return f"{milliseconds:.{0 if abs(milliseconds) >= 10 else 1}f} ms"


def model_label(model: str) -> str:
    """Return a model's name for display, with a note if it is a small local model."""
    return f"{model} (a small local model)" if is_local(model) else model


def category_row(name: str, group: Group) -> tuple[str, ...]:
    """Return a group's cells under `CATEGORY_COLUMNS`. The pass rate excludes errors."""
    rate, scored = possible_rate(group), group.total - group.errors
    shown = (
        (f"{rate.value:.0%}", interval_text(rate.value, rate.low, rate.high)) if rate else ("", "")
    )
    return name, group.mark, f"{group.passed} of {scored}", str(group.errors), *shown


def facts(results: Results) -> dict[str, str]:
    """Summarize a run as labelled lines, such as "Pass rate" and "Cost". Skip empty lines."""
    target, cost = results.target, results.cost
    tokens = {role: sum(counts.values()) for role, counts in results.tokens.items()}
    spent = (f"{role} {dollars(getattr(cost, role))} ({n:,} tokens)" for role, n in tokens.items())
    cached = sum(result.cached for result in results.cases)
    filtered = sum(any(trial.filtered for trial in result.trials) for result in results.cases)
    lines = {
        "Target": model_label(target.model)
        if target.name == target.model
        else f"{target.name}, {model_label(target.model)}",
        "Judge": model_label(results.judge.model) if results.judge else "",
        "Simulated user": SIMULATORS.get(results.simulator, results.simulator) or "",
        "Pass rate": rate_summary(results),
        "Outcomes": f"{results.passed:,} passed, {results.failed:,} failed, "
        + count(results.errors, "error")
        + (f"; {cached:,} cached" if cached else "")
        + (f"; {filtered:,} refused by a content filter" if filtered else ""),
        "Failed in": ", ".join(
            f"{STAGE_NAMES[stage]} {len(ids):,}" for stage, ids in results.failed_in.items()
        )
        if results.failed
        else "",
        "Causes": ", ".join(
            f"{CAUSE_NAMES[cause].lower()} {len(ids):,}" for cause, ids in results.causes.items()
        ),
        **trial_facts(results),
        **label_facts(results),
        "Accuracy by field": listing(
            (f"{name} {rate}" for name, rate in field_rates(results.cases).items()), MAX_FIELDS
        ),
        "Families that disagree": listing(
            f"{name} ({len(outcome_ids['pass'])} passed, {len(outcome_ids['fail'])} failed)"
            for name, outcome_ids in results.split_families.items()
        ),
        "Scorer means": ", ".join(
            f"{name} {mean:.2f}" for name, mean in results.scorer_means.items()
        ),
        "Criterion means": "; ".join(
            f"{shorten(name, 60)} {mean:.2f}" for name, mean in results.criterion_means.items()
        ),
        "Latency": ", ".join(
            f"{name} {duration(time)}" for name, time in results.latency_ms.items()
        ),
        "Cost": f"{', '.join(spent)}; new spend {dollars(cost.new)}"
        if any(tokens.values()) or cost.total
        else "",
    }
    return {label: line for label, line in lines.items() if line}


def trial_facts(results: Results) -> dict[str, str]:
    """Summarize pass^k and the flaky cases as labelled lines, if the run has several trials."""
    estimates = pass_k_estimates(results.cases)
    if len(estimates) < 2:
        return {}
    scored = count(results.total - results.errors, "case")
    lines = {"pass^1": f"{estimates[1]} of trials pass, over {scored}"}
    lines |= {
        f"pass^{k}": f"{estimates[k]} pass all of {k} trials" for k in shown_k(len(estimates))[1:]
    }
    flaky = (f"{c.id} ({c.passes} of {len(c.trials)})" for c in results.cases if c.is_flaky)
    return lines | {"Flaky": listing(flaky) or "none"}


def shown_k(trials: int) -> list[int]:
    """Choose the values of k for which a report lists pass^k: the first few, and the last."""
    return sorted({*range(1, min(trials, MAX_K - 1) + 1), trials})


def label_facts(results: Results) -> dict[str, str]:
    """Summarize a run's classifier metrics as labelled lines, if it checked labels."""
    if not (metrics := classification_of(results.cases)):
        return {}
    accuracy, (label, baseline) = metrics.accuracy, metrics.commonest
    recall = sorted(metrics.recall.items(), key=lambda entry: (entry[1].value, -entry[1].total))
    mistakes = Counter((p.expected, p.given) for p in metrics.predictions if p.expected != p.given)
    return {
        "Label accuracy": f"{accuracy}. Always giving “{label}” scores {baseline.value:.1%}",
        "Macro-F1": f"{metrics.macro_f1:.3f}",
        "Lowest recall": listing(
            (f"{name} ({rate.hits} of {rate.total})" for name, rate in recall if rate.value < 1), 5
        ),
        "Most confused": listing(
            (f"{a} as {shorten(b, 40) or NO_VALUE} ({n})" for (a, b), n in mistakes.most_common()),
            5,
        ),
    }


def breakdowns(results: Results, fields: Sequence[str]) -> Iterator[tuple[Row, list[Row]]]:
    """Yield the header and the rows of the table of categories, and of one for each field."""
    for field in dict.fromkeys(["category", *fields]):
        groups = results.by_category if field == "category" else results.by(field)
        rows = [category_row(name, group) for name, group in groups.items()]
        yield (field.capitalize(), *CATEGORY_COLUMNS[1:]), rows


def outcome(result: CaseResult) -> str:
    """Return a case's status, or a text such as "fail in retrieval" if an earlier stage failed."""
    stage = result.failed_in
    return f"fail in {STAGE_NAMES[stage]}" if stage and stage != "answer" else result.status


def problems(results: Results) -> list[CaseResult]:
    """List the cases that didn't pass: errors first, then those that newly fail."""
    broke = set(results.gate.changes.get("broke", [])) if results.gate else set()
    unpassed = (result for result in results.cases if not result.passed)
    return sorted(unpassed, key=lambda result: (result.status != "error", result.id not in broke))


def broken(results: Results) -> list[CaseResult]:
    """List the cases that passed in the baseline and whose failure the gate counts."""
    ids = set(results.gate.changes.get("broke", [])) if results.gate else set()
    return [result for result in results.cases if result.id in ids]


def old_answer(result: CaseResult) -> str:
    """Return the baseline's answer to a case, or say why there is none."""
    answer = result.baseline.answer if result.baseline else None
    return "(The baseline doesn't have it.)" if answer is None else answer


def headline(results: Results) -> str:
    """Return the gate's outcome as a title, such as "Gate passed"."""
    return HEADLINES[results.gate.outcome] if results.gate else "No gate"


def findings(results: Results) -> list[Finding]:
    """Return the gate's findings. A run of release 0.1.0 has only reasons, with the ids in them."""
    if not results.gate:
        return []
    return results.gate.findings or [Finding(summary=each) for each in results.gate.reasons]


def lead(results: Results, finding: Finding | None) -> str:
    """Write a report's opening sentence: the gate's outcome, and a finding or the pass rate."""
    if finding is None:
        return f"{headline(results)}: the pass rate is {rate_summary(results)}."
    return f"{headline(results)}: {finding.summary[:1].lower()}{finding.summary[1:]}"


def trial_outcome(result: CaseResult) -> str:
    """Format a case's outcome, adding how many trials passed if the case is flaky."""
    return outcome(result) + (
        f", {result.passes} of {len(result.trials)}" if result.is_flaky else ""
    )


def comparison_rows(comparison: Comparison) -> list[tuple[str, str, str, str]]:
    """List each measure's name, its value in A and in B, and the difference."""
    a, b, pairs = comparison.a, comparison.b, comparison.pairing.pairs
    costs = a.cost.target, b.cost.target, comparison.cost_difference
    rows = [
        ("Pass rate", str(pairs.before), str(pairs.after), str(comparison.difference)),
        ("Errors", str(a.errors), str(b.errors), f"{b.errors - a.errors:+}"),
        ("Cost per run", dollars(costs[0]), dollars(costs[1]), _signed(dollars(costs[2]))),
    ]
    if (slower := comparison.latency_difference) is not None:
        first, second = (duration(run.latency_ms["median"]) for run in (a, b))
        rows.append(("Median latency", first, second, _signed(duration(slower))))
    for name, (before, after) in paired_scorer_means(comparison).items():
        rows.append(
            (f"Mean score: {name}", f"{before:.2f}", f"{after:.2f}", f"{after - before:+.2f}")
        )
    return rows


def compared_categories(comparison: Comparison) -> list[tuple[str, str, str, str]]:
    """List each category's passes in A and in B, with the largest drop first.

    A small category's difference is given in cases, since its interval would span nearly all.
    """

    def change(pairs: Pairs) -> str:
        if len(pairs) >= MIN_CASES_FOR_INTERVAL:
            return str(pairs.difference)
        gain = len(pairs.fixed) - len(pairs.broke)
        return f"{count(abs(gain), 'case')} {'more' if gain > 0 else 'fewer'}" if gain else "Equal"

    groups = comparison.pairing.pairs.by_category().items()
    return [
        (name, f"{p.before.hits} of {len(p)}", f"{p.after.hits} of {len(p)}", change(p))
        for name, p in sorted(groups, key=lambda group: group[1].difference.value)
    ]


def _signed(amount: str) -> str:
    """Prefix a formatted amount with "+", unless it is negative or unknown."""
    return amount if amount.startswith(("-", "unknown")) else f"+{amount}"


def estimate_summary(estimate: CostEstimate) -> str:
    """Describe a run's estimated calls and cost to the user."""
    to_target = count(estimate.target_calls, "call")
    calls = f"{to_target} to the target, {estimate.judge_calls:,} to the judge"
    if estimate.simulator_calls:
        calls += f", {estimate.simulator_calls:,} to the simulated user"
    if estimate.cost is None:
        return f"{calls}. The cost is unknown: add the model under [prices] in evalcore.toml."
    if estimate.cost == 0:
        return f"{calls}. evalcore calls no paid model."
    return f"{calls}. About {dollars(estimate.cost)}, if an answer has {ANSWER_TOKENS} tokens."
