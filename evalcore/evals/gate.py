"""The gate, which decides whether a run passes, fails, or measured too little to say.

A run fails if its pass rate is below the threshold, a must-pass case newly fails, a limit is
exceeded, or the pass rate drops from the baseline's, overall or in a category. Too many errors or
an incomparable baseline make the outcome "unmeasured" instead. The default rule counts only the
changes that repeat: see `confirmation.py`.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from operator import truediv
from statistics import fmean

from evalcore.core import stats
from evalcore.core.errors import remedy
from evalcore.core.results import CaseResult, EarlierAnswer, Finding, Results, Verdict
from evalcore.core.settings import DEFAULT_THRESHOLD, GateSettings
from evalcore.core.text import count, listing, shorten
from evalcore.evals.confirmation import FALSE_ALARMS, fall_p_value, is_confirmed
from evalcore.evals.pairing import Pairing, Pairs, checks_changed_since, judge_differences, pair_up
from evalcore.evals.reports.summaries import duration, passes, rate_summary
from evalcore.formats.baseline import Baseline
from evalcore.models.chat.prices import dollars

OVERALL, FIRST_TRIALS = "Overall", "First trials"
UNPAIRED_NOTES = {
    "new": "New since the baseline, and not compared with it",
    "edited": "Edited since the baseline, and not compared with it",
    "errors": "Left out of the comparison for an error in either run",
}
"""The note for each kind of case that is left out of the comparison with the baseline."""


@dataclass(frozen=True)
class _Reason:
    """A reason for the verdict. If `text` lists case ids, `summary` is the text without them."""

    text: str
    summary: str = ""
    ids: Sequence[str] = ()

    @property
    def finding(self) -> Finding:
        return Finding(summary=self.summary or self.text, ids=list(self.ids))


def decide(results: Results, settings: GateSettings, baseline: Baseline | None) -> Verdict:
    """Apply the gate's rules to a run, and return the verdict with its reasons and notes.

    Each case that is compared with the baseline gets the baseline's outcome and answer.
    """
    threshold = DEFAULT_THRESHOLD if settings.threshold is None else settings.threshold
    verdict = Verdict(outcome="passed", threshold=threshold)
    confirms = results.confirms_changes and settings.rule == "confirmed"
    obstacles = list(_error_reasons(results, settings))
    obstacles = obstacles or list(map(_Reason, _uncheckable_limits(results, settings)))
    counted = _with_flaky_as_failed(results) if settings.every_trial else results
    baseline = baseline and baseline.as_reviewed([result.case for result in results.cases])
    pairing = pair_up(baseline, counted, every_trial=settings.every_trial) if baseline else None
    low = list(_below_threshold(counted, threshold, settings, pairing))
    critical = list(_must_pass_failures(counted, baseline, settings, confirms=confirms))
    over_limits = list(map(_Reason, _exceeded_limits(results, settings)))
    drops: list[_Reason] = []
    verdict.notes += _notes(results, settings)
    if not obstacles and results.errors:
        verdict.notes.append(
            f"Errors, counted as not passing: {listing(_ids_with_status(results, 'error'))}."
        )
    if baseline and pairing:
        for result in results.cases:
            result.baseline = None
            if before := pairing.earlier.get(result.id):
                result.baseline = EarlierAnswer(status=before.status, answer=before.answer)
        first_trials = list(_unreliability(pairing, settings, verdict)) if confirms else []
        flaky = _discount_flaky_changes(pairing) if confirms else []
        verdict.changes = pairing.changes | ({"flaky": flaky} if confirms else {})
        if flaky:
            verdict.notes.append(f"Flaky, so not counted as broken or fixed: {listing(flaky)}.")
        verdict.notes += [
            f"{words}: {listing(pairing.changes[name])}."
            for name, words in UNPAIRED_NOTES.items()
            if pairing.changes[name]
        ]
        obstacles = obstacles or list(map(_Reason, _incomparable(pairing, baseline, results)))
        if not obstacles:
            drops += list(_regressions(pairing, settings, verdict)) or first_trials
    if reasons := obstacles or low + critical + over_limits + drops:
        verdict.outcome = "unmeasured" if obstacles else "failed"
        verdict.reasons = [reason.text for reason in reasons]
        most_specific_first = obstacles or critical + drops + low + over_limits
        verdict.findings = [reason.finding for reason in most_specific_first]
    return verdict


def _discount_flaky_changes(pairing: Pairing) -> list[str]:
    """Count each change that did not repeat as no change, and return those cases' ids."""
    flaky = []
    for index, (passed, now) in enumerate(pairing.pairs.members):
        if passed != now.passed and (pairing.earlier[now.id].is_flaky or not is_confirmed(now)):
            pairing.pairs.members[index] = passed, now.model_copy(update={"passed": passed})
            flaky.append(now.id)
    return flaky


def _unreliability(pairing: Pairing, settings: GateSettings, verdict: Verdict) -> Iterator[_Reason]:
    """Yield a reason if the first trials pass less often than the baseline's, beyond noise."""
    if not (cases := [(pairing.earlier[now.id], now) for now in pairing.pairs.results]):
        return
    before = fmean(truediv(*earlier.counts) for earlier, _ in cases)
    after = fmean(now.passes / len(now.trials) for _, now in cases)
    if round(100 * (before - after), 6) > settings.max_drop:
        verdict.p_values[FIRST_TRIALS] = p_value = fall_p_value(cases)
        if p_value <= FALSE_ALARMS:
            yield _reason_with_ids(
                f"The share of first trials that pass fell from {before:.1%} to {after:.1%}, more "
                f"than chance explains (p = {p_value:.2g})",
                [
                    now.id
                    for earlier, now in cases
                    if earlier.status == "pass" and now.passes < len(now.trials)
                ],
            )


def _exceeded_limits(results: Results, settings: GateSettings) -> Iterator[str]:
    """Yield a message for each score floor, latency limit or cost limit that the run violates."""
    means = _mean_scores(results) if settings.min_scores else {}
    for name, floor in settings.min_scores.items():
        if means.get(name, floor) < floor:
            yield f"The mean score of “{name}” is {means[name]:.4g}, below its floor of {floor:g}."
    if (limit := settings.max_latency_ms) and (p95 := results.latency_ms.get("p95", 0)) > limit:
        yield f"The p95 latency is {duration(p95)}, above the limit of {duration(limit)}."
    if (limit := settings.max_cost_per_case) and (cost := _cost_per_case(results) or 0) > limit:
        yield f"An answer costs {dollars(cost)} on average, above the limit of {dollars(limit)}."


def _uncheckable_limits(results: Results, settings: GateSettings) -> Iterator[str]:
    """Yield a message for each limit that can't be checked, since the run lacks the metric."""
    if not results.filtered_out:
        yield from _unused_floors(results, settings)
    if settings.max_latency_ms and not results.latency_ms:
        yield "The gate limits the latency, but none is recorded. Add the column latency_ms."
    if settings.max_cost_per_case and _cost_per_case(results) is None:
        yield (
            "The gate limits the cost, but the target's is unknown. Add a model's price under "
            "[prices] in evalcore.toml, or have the target return cost_usd."
        )


def _cost_per_case(results: Results) -> float | None:
    """Return the mean cost of the target's priced answers, cached or not, or None if unknown."""
    spends = [t.target_spend for case in results.cases for t in case.trials if t.answered]
    costs = [spend.cost or 0 for spend in spends if spend.cost or spend.input_tokens]
    return round(fmean(costs), 9) if costs and results.cost.target is not None else None


def _unused_floors(results: Results, settings: GateSettings) -> Iterator[str]:
    """Yield a message for each name in `min_scores` that no case has a score for."""
    if settings.min_scores:
        for name in sorted(settings.min_scores.keys() - _mean_scores(results).keys()):
            yield f"The gate has a floor for “{name}”, but no case got that score."


def _mean_scores(results: Results) -> dict[str, float]:
    """Return the mean score of every scorer and criterion, by name."""
    return results.criterion_means | results.scorer_means


def _with_flaky_as_failed(results: Results) -> Results:
    """Return a copy of the results in which a case passes only if every trial passed."""
    failed = {"status": "fail", "passed": False}
    cases = [c.model_copy(update=failed) if c.passed and c.is_flaky else c for c in results.cases]
    return Results.summarise(cases, results)


def _notes(results: Results, settings: GateSettings) -> Iterator[str]:
    """Yield remarks that don't affect the verdict: flaky cases and probable typos."""
    if settings.every_trial and (flaky := [c for c in results.cases if c.passed and c.is_flaky]):
        reasons = (f"{case.id} ({shorten(_failed_trial_reason(case), 120)})" for case in flaky)
        yield f"Counted as failed, since not every trial passed: {listing(reasons, 10)}."
    misspelt = {k: v for result in results.cases for k, v in result.case.misspelt_checks.items()}
    for key, meant in misspelt.items():
        yield f"“{key}” is metadata, and checks nothing. Did you mean {meant}?"
    if results.filtered_out:  # The filter may have left out that score's cases.
        yield from _unused_floors(results, settings)


def _failed_trial_reason(case: CaseResult) -> str:
    """Return the reason of the first failed check in any of a case's trials."""
    scores = (score for trial in case.trials for score in trial.scores.values())
    return next((score.reason for score in scores if score.status == "fail"), "").rstrip(".")


def _error_reasons(results: Results, settings: GateSettings) -> Iterator[_Reason]:
    """Yield a reason if the run stopped early, or has more errors than the gate allows."""
    ids = _ids_with_status(results, "error") + [
        case.id
        for case in results.cases
        if not case.passed and any(trial.status == "error" for trial in case.confirming_trials)
    ]
    if results.stopped:
        yield _Reason(f"The run stopped early. {results.stopped}", ids=ids)
    elif results.errors == results.total:
        yield _reason_with_ids("Every case ended in an error", ids)
    elif len(ids) > settings.max_errors:
        erred = f"{count(len(ids), 'case')} ended in an error"
        yield _reason_with_ids(f"{erred}, and the gate allows {settings.max_errors}", ids)


def _reason_with_ids(clause: str, ids: Sequence[str], limit: int = 10) -> _Reason:
    """Build a reason from a clause followed by the first `limit` case ids."""
    return _Reason(f"{clause}: {listing(ids, limit)}.", f"{clause}.", ids)


def _below_threshold(
    results: Results, threshold: float, settings: GateSettings, pairing: Pairing | None
) -> Iterator[_Reason]:
    """Yield a reason, naming the weakest categories, if the pass rate is below the threshold.

    With a baseline, the default threshold applies only to the new and the edited cases.
    """
    scope = ""
    if pairing and settings.threshold is None:
        unpaired, scope = {*pairing.new, *pairing.edited}, " of the new and edited cases"
        results = Results.summarise([c for c in results.cases if c.id in unpaired], results)
    if results.total and results.score < threshold:
        groups = sorted(results.by_category.items(), key=lambda entry: entry[1].score)
        weak = [
            f"{name} ({passes(group)})"
            for name, group in groups
            if group.score < threshold and group.failed
        ]
        rate = rate_summary(results)
        if results.errors:
            rate = f"{results.score:.1%} with errors counted as not passing ({passes(results)})"
        name = "share of cases that pass every trial" if settings.every_trial else "pass rate"
        summary = f"The {name}{scope} is {rate}, below the threshold of {threshold:.1%}."
        weakest = f" Weakest: {listing(weak, 3)}." if weak and len(groups) > 1 else ""
        yield _Reason(
            summary + weakest,
            summary,
            _ids_with_status(results, "fail") + _ids_with_status(results, "error"),
        )


def _must_pass_failures(
    results: Results, baseline: Baseline | None, settings: GateSettings, *, confirms: bool
) -> Iterator[_Reason]:
    """Yield a reason if any must-pass case fails that did not fail in the baseline."""
    earlier = {outcome.id: outcome for outcome in baseline.outcomes} if baseline else {}

    def failed_before(result: CaseResult) -> bool:
        if (before := earlier.get(result.id)) is None or before.status != "pass":
            return before is not None and before.status == "fail"
        # A case that was flaky may stay so, but not stop passing altogether.
        return not before.passed(every_trial=settings.every_trial) and result.passes > 0

    def newly_fails(result: CaseResult) -> bool:
        before = earlier.get(result.id)
        if not (confirms and before and before.is_comparable_with(result)):
            return result.status == "fail" and not failed_before(result)
        if before.is_flaky:
            return before.status == "pass" and not result.passed and is_confirmed(result)
        return before.status == "pass" and result.passes < len(result.trials)

    if failing := [r.id for r in results.cases if r.case.is_critical and newly_fails(r)]:
        yield _reason_with_ids(f"{count(len(failing), 'must-pass case')} failed", failing, 30)


def _incomparable(pairing: Pairing, baseline: Baseline, results: Results) -> Iterator[str]:
    """Yield a message if the run can't be compared with the baseline."""
    rescore = remedy(
        terminal="Score the baseline's run again with `evalcore rescore RESULTS --no-baseline "
        "--out NEW`, or run with `--no-baseline --out NEW`. Then make a new baseline with "
        "`evalcore baseline NEW --out FILE`.",
        app="Rescore the baseline's run under Compare, or choose a newer run as the baseline.",
    )
    if baseline.scoring_version > results.scoring_version:
        yield "The baseline was made by a newer evalcore, whose checks differ. Upgrade to use it."
    elif differences := judge_differences(baseline.judge, results.judge):
        yield f"The judge differs from the baseline's in {' and '.join(differences)}. {rescore}"
    elif baseline.simulator and results.simulator not in (None, baseline.simulator):
        yield (
            f"The baseline's simulated user was {baseline.simulator}, and this run's is "
            f"{results.simulator}. Use the same one, or make a new baseline."
        )
    elif baseline.judge and not results.judge and (ids := _decided_by_a_judge(pairing)):
        yield (
            f"The baseline had a judge, which may have passed {listing(ids)}, and this run has "
            f"none. Name the same judge. Or else: {rescore[:1].lower()}{rescore[1:]}"
        )
    elif changed := checks_changed_since(baseline.scoring_version, pairing.pairs.results):
        yield f"The baseline is from an earlier evalcore, which decided {changed}. {rescore}"
    elif flaky := _flaky_without_counts(pairing, baseline):
        yield (
            "The baseline is from an earlier evalcore, and doesn't say whether these cases "
            f"passed every trial: {listing(flaky)}. {rescore}"
        )
    elif not pairing.pairs:
        yield "No case has the same id and content as in the baseline. Make a new baseline."


def _decided_by_a_judge(pairing: Pairing) -> list[str]:
    """Return the newly failing cases whose check would have asked a hosted judge, given one."""
    return [
        now.id for now in pairing.pairs.newly_failing if now.scores.keys() & {"facts", "grounded"}
    ]


def _flaky_without_counts(pairing: Pairing, baseline: Baseline) -> list[str]:
    """Return the cases that fail only as flaky, where the baseline kept no counts of trials."""
    if baseline.scoring_version > 1 or any(outcome.trials for outcome in baseline.outcomes):
        return []
    return [now.id for now in pairing.pairs.newly_failing if now.passes > len(now.trials) / 2]


def _regressions(pairing: Pairing, settings: GateSettings, verdict: Verdict) -> Iterator[_Reason]:
    """Yield reasons for missing cases and drops from the baseline. Add p-values to `verdict`."""
    if pairing.removed:
        yield _Reason(
            f"Missing from this run, but in the baseline: {listing(pairing.removed, 30)}. "
            "If that is intended, update the baseline.",
            f"This run lacks {count(len(pairing.removed), 'case')} that the baseline has.",
            pairing.removed,
        )
    categories = pairing.pairs.by_category()
    # The chance of a false alarm is split: half to the total, half among the categories.
    alpha = settings.alpha / 2 if len(categories) > 1 else settings.alpha
    groups = [(OVERALL, pairing.pairs, settings.max_drop, alpha)] + [
        (f"Category {name}", pairs, settings.max_category_drop, alpha / len(categories))
        for name, pairs in categories.items()
    ]
    for name, pairs, allowed, level in groups:
        if settings.rule != "significant":
            if 100 * (len(pairs.broke) - len(pairs.fixed)) > allowed * len(pairs):
                yield _drop_reason(name, pairs, f"more than the {allowed:g} points allowed")
        else:
            verdict.p_values[name] = p_value = pairs.p_value
            if p_value <= level:
                yield _drop_reason(name, pairs, f"more than chance explains (p = {p_value:.2g})")
    if settings.rule == "significant":
        verdict.notes.append(_sensitivity_note(pairing.pairs, alpha))


def _drop_reason(name: str, pairs: Pairs, why: str) -> _Reason:
    """Build the reason for a group of cases whose pass rate fell from the baseline's."""
    before, after = pairs.before, pairs.after
    summary = (
        f"{name} fell from {before.value:.1%} to {after.value:.1%} ({before.hits} to {after.hits} "
        f"of {after.total}), {why}."
    )
    return _Reason(f"{summary} Newly failing: {listing(pairs.broke, 30)}.", summary, pairs.broke)


def _sensitivity_note(pairs: Pairs, alpha: float) -> str:
    """Describe the smallest drop in the pass rate that the paired test could detect.

    Random flips go both ways equally, so twice the rarer direction estimates the noise.
    """
    noise = 2 * min(len(pairs.fixed), len(pairs.broke))
    needed = stats.detectable_losses(noise, alpha, most=pairs.before.hits)
    if needed is None:
        return f"With {count(len(pairs), 'case')}, the paired test can detect no drop. Add cases."
    points = 100 * needed / len(pairs)
    return (
        f"The smallest overall drop that this set would detect four times in five is about "
        f"{points:.1f} points ({count(needed, 'unrelated case')} of {len(pairs)})."
    )


def _ids_with_status(results: Results, status: str) -> list[str]:
    return [result.id for result in results.cases if result.status == status]
