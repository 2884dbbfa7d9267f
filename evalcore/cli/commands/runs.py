"""The commands that make and use runs: `run`, `rescore`, `baseline`, `compare` and `runs`."""

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from typing import Annotated
from urllib.parse import urlencode

from typer import Argument, Option

from evalcore.cli.invocation import (
    CommandResult,
    Encoding,
    Group,
    Invocation,
    Pairs,
    Resume,
    Reviewer,
    import_reply,
    parse_mapping,
    require_target,
)
from evalcore.core.cases import Case
from evalcore.core.console import table
from evalcore.core.disk import check_distinct, check_writable, read_text, write_atomically
from evalcore.core.errors import CannotMeasureError, InputError
from evalcore.core.results import Results, load_results
from evalcore.core.settings import GateRule, JudgeSettings, Settings
from evalcore.core.text import count
from evalcore.evals import comparison, rescoring, runner
from evalcore.evals.plan import Filter, Plan, check_fields
from evalcore.evals.reports import summaries, terminal
from evalcore.evals.reports.ci import junit, markdown
from evalcore.evals.reports.html import html
from evalcore.evals.reports.summaries import rate_summary
from evalcore.evals.reports.terminal import report
from evalcore.evals.targets import resolve_target
from evalcore.formats.baseline import Baseline, load_baseline
from evalcore.formats.golden import load_cases
from evalcore.formats.tables.table import Table

Number = float | None
Run = Annotated[str, Argument(help="A results file, or the number of a stored run.")]
HOW_TO_RESUME = "The finished answers are kept. To continue, repeat the command with --resume."
HELD_OUT_WARNING = (
    "Warning: this shows held-out cases. `evalcore holdout check` shows only their totals."
)


@dataclass(frozen=True)
class GradingOptions:
    """The options that decide how outputs are judged and gated. Each overrides evalcore.toml."""

    judge: Annotated[str | None, Option(metavar="MODEL", help="The judge of rubrics.")] = None
    always_judge: Annotated[
        bool, Option("--always-judge", help="Ask the judge even when another check has failed.")
    ] = False
    threshold: Annotated[
        Number, Option(help="The lowest passing rate [default: 0.9, of cases with no baseline].")
    ] = None
    baseline: Annotated[Path | None, Option(help="A baseline or results file.")] = None
    no_baseline: Annotated[bool, Option("--no-baseline", help="Compare with no baseline.")] = False
    gate: Annotated[GateRule | None, Option(help="How to compare [default: confirmed].")] = None
    max_drop: Annotated[Number, Option(help="Points that the total may fall [default: 2].")] = None
    max_category_drop: Annotated[Number, Option(help="And any category [default: 5].")] = None
    max_errors: Annotated[int | None, Option(help="Cases that may err [default: 0].")] = None
    every_trial: Annotated[
        bool, Option("--every-trial", help="Count a case as failed if any of its trials fails.")
    ] = False
    min_score: Annotated[
        list[str] | None,
        Option(metavar="NAME=SCORE", help="The lowest mean score of a scorer or a criterion."),
    ] = None
    max_latency_ms: Annotated[Number, Option(help="The longest p95 latency that passes.")] = None
    max_cost_per_case: Annotated[
        Number, Option(help="The highest mean cost of an answer that passes, in US dollars.")
    ] = None
    concurrency: Annotated[int | None, Option(help="Calls at once [default: 8].")] = None
    timeout: Annotated[Number, Option(help="Seconds for one call [default: 120].")] = None
    retry_for: Annotated[Number, Option(help="Seconds to retry a call for [default: 30].")] = None
    max_cost: Annotated[Number, Option(help="Stop before spending more US dollars.")] = None
    batch: Annotated[
        bool, Option("--batch", help="Use Anthropic's Message Batches: half price, but slow.")
    ] = False
    cache: Annotated[
        bool | None,
        Option(
            "--cache/--no-cache",
            help="Reuse the cached replies of the target too, or not even the judge's.",
            show_default=False,
        ),
    ] = None

    def applied_to(self, settings: Settings) -> Settings:
        floors = settings.gate.min_scores | dict(
            _parse_pairs("--min-score", self.min_score, str.rpartition)
        )
        return settings.overriding(
            judge={"model": self.judge, "always": self.always_judge or None},
            gate=self._values("threshold", "max_drop", "max_category_drop", "max_errors")
            | self._values("max_latency_ms", "max_cost_per_case")
            | {"rule": self.gate, "every_trial": self.every_trial or None, "min_scores": floors},
            run=self._values("concurrency", "timeout", "retry_for", "max_cost", "cache")
            | {"batch": self.batch or None},
        )

    def baseline_path(self, settings: Settings) -> Path | None:
        return None if self.no_baseline else self.baseline or settings.baseline_path

    def load_baseline(self, settings: Settings) -> Baseline | None:
        path = self.baseline_path(settings)
        return load_baseline(path) if path else None

    def _values(self, *names: str) -> dict[str, object]:
        return {name: getattr(self, name) for name in names}


@dataclass(frozen=True)
class ReportOptions:
    """The report files to write. Paths are checked before the run, so that no result is lost."""

    out: Annotated[Path | None, Option(help="Write the results file here.")] = None
    junit: Annotated[Path | None, Option(help="Write JUnit XML here.")] = None
    markdown: Annotated[Path | None, Option(help="Write a Markdown report here.")] = None
    html: Annotated[Path | None, Option(help="Write the report as one HTML file here.")] = None
    by: Annotated[
        list[str] | None,
        Option(metavar="FIELD", help="Also break results down by tag, kind or a metadata field."),
    ] = None

    def check(self, cases: Sequence[Case], *inputs: Path | None) -> None:
        check_fields(self.by or (), cases)
        for path in filter(None, (self.out, self.junit, self.markdown, self.html)):
            check_writable(path)
            check_distinct(path, *inputs)

    def write(self, cli: Invocation, results: Results) -> CommandResult:
        by = self.by or ()
        if self.out:
            results.save(self.out)
        for path, render in (
            (self.junit, junit),
            (self.markdown, partial(markdown, by=by)),
            (self.html, partial(html, by=by)),
        ):
            if path:
                write_atomically(path, render(results).encode())
        exit_code = results.gate.exit_code if results.gate else 0
        if not cli.as_json:
            return CommandResult(None, report(results, by), exit_code)
        for reason in results.gate.reasons if results.gate else ():
            cli.progress.say(reason, "red")
        groups = {
            field: {name: group.model_dump() for name, group in results.by(field).items()}
            for field in by
        }
        return CommandResult(results.to_json() | ({"by": groups} if by else {}), [], exit_code)


def run(
    cli: Invocation,
    file: Annotated[
        Path | None, Argument(help="A golden file [default: the suite's dev split].")
    ] = None,
    *,
    target: Annotated[
        str | None,
        Option(
            help="anthropic:NAME, openai:NAME, local:HUB_ID, python:FILE:FUNCTION, a URL, "
            "recorded:FILE, or a name from evalcore.toml."
        ),
    ] = None,
    system: Annotated[Path | None, Option(help="A file with the system prompt.")] = None,
    template: Annotated[Path | None, Option(help="A file with the prompt template.")] = None,
    trials: Annotated[int | None, Option(help="Tries at each case [default: 1].")] = None,
    simulator: Annotated[
        str | None,
        Option(
            metavar="MODEL", help="Plays the person in scenarios [default: their logged messages]."
        ),
    ] = None,
    tag: Annotated[list[str] | None, Option(help="Only cases with this tag.")] = None,
    category: Annotated[list[str] | None, Option(help="Only cases of this category.")] = None,
    kind: Annotated[list[str] | None, Option(help="Only cases of this kind.")] = None,
    where: Annotated[
        list[str] | None,
        Option(metavar="FIELD=VALUE", help="Only cases with this value in their metadata."),
    ] = None,
    description: Annotated[str, Option(help="What this run tries.")] = "",
    owner: Annotated[str, Option(help="Who runs it [default: the current user].")] = "",
    resume: Resume = False,
    grading: GradingOptions,
    reports: ReportOptions,
) -> CommandResult:
    """Run golden cases against a target, and gate the result.

    Without FILE it runs the suite's dev split, and keeps the run for the app.
    """
    settings = grading.applied_to(cli.settings).overriding(
        run={"target": target, "trials": trials}, simulator={"model": simulator}
    )
    target = require_target(settings)
    if file:
        cases = load_cases(file)
        if any(case.split == "holdout" for case in cases):
            cli.progress.say(HELD_OUT_WARNING, "yellow")
    else:
        cases = cli.suite.cases.dev()
    prompts = (read_text(path) if path else None for path in (system, template))
    tested = resolve_target(target, settings, *prompts)
    metadata: dict[str, tuple[str, ...]] = {}
    for field, value in _parse_pairs("--where", where, str.partition):
        metadata[field] = (*metadata.get(field, ()), value)
    check_fields(metadata, cases)
    reports.check(cases, file, system, template, tested.file, grading.baseline_path(settings))
    plan = Plan(
        cases,
        tested,
        settings,
        cli.folder,
        only=Filter(tuple(tag or ()), tuple(category or ()), tuple(kind or ()), metadata),
        baseline=grading.load_baseline(settings),
        description=description,
        owner=owner,
        resume=resume,
    )
    try:
        results = runner.run(plan, cli.progress)
    except KeyboardInterrupt:
        cli.progress.say(HOW_TO_RESUME, "yellow")
        raise
    reply = reports.write(cli, results)
    if results.stopped:
        cli.progress.say(HOW_TO_RESUME, "yellow")
    if not file:
        from evalcore.workspace.cases.display import weighted_rate_summary
        from evalcore.workspace.runs.api import RunOptions

        options = RunOptions.of(settings, baseline_file=grading.baseline_path(settings))
        number = cli.suite.runs.save(results, options)
        if weighted := cli.suite.cases.weighted_by_traffic(results):
            cli.progress.say(f"Weighted by traffic: {weighted_rate_summary(weighted)}.")
        cli.progress.say(f"It is kept as run {number}.")
    return reply


def _parse_pairs(
    option: str, given: list[str] | None, split: Callable[[str, str], tuple[str, str, str]]
) -> Iterator[tuple[str, str]]:
    """Parse NAME=VALUE options. `split` is `str.partition` or `str.rpartition`."""
    for entry in given or ():
        name, _, value = map(str.strip, split(entry, "="))
        if not (name and value):
            raise InputError(f"{option} takes NAME=VALUE, not {entry!r}.")
        yield name, value


def rescore(
    cli: Invocation,
    results: Run,
    *,
    like: Annotated[
        str | None, Option(metavar="RUN", help="Take the checks and the judge from this run.")
    ] = None,
    golden: Annotated[Path | None, Option(help="Take the checks from this golden file.")] = None,
    grading: GradingOptions,
    reports: ReportOptions,
) -> CommandResult:
    """Check a run's outputs again, without calling the target. A stored run gives a new one."""
    if like and (golden or grading.judge):
        raise InputError(
            "--like gives the checks and the judge, so it takes no --golden or --judge."
        )
    earlier, cases = load_run(cli, results), load_cases(golden) if golden else None
    settings = cli.settings
    if like:
        earlier = rescoring.scored_like(earlier, load_run(cli, like))
        settings = settings.model_copy(update={"judge": JudgeSettings()})
    settings = grading.applied_to(settings)
    checked = [result.case for result in earlier.cases] if cases is None else cases
    # Results can be rescored in place, unless another golden file could drop some outputs.
    reports.check(checked, golden, golden and Path(results), grading.baseline_path(settings))
    again = rescoring.rescore(
        earlier,
        settings,
        cli.folder,
        golden=cases,
        baseline=grading.load_baseline(settings),
        progress=cli.progress,
    )
    reply = reports.write(cli, again)
    if is_stored_run(results):
        again.run_at = earlier.run_at  # Old answers are not the latest run.
        cli.progress.say(f"It is kept as run {cli.suite.runs.save(again)}.")
    return reply


def list_(cli: Invocation) -> CommandResult:
    """List the suite's stored runs, newest first."""
    runs = cli.suite.runs.list()
    rows = [
        (
            str(run.number),
            f"{run.summary.run_at:%Y-%m-%d %H:%M}",
            run.summary.target.name,
            rate_summary(run.summary),
            summaries.headline(run.summary),
        )
        for run in runs
    ]
    document = [
        {"number": run.number}
        | run.summary.model_dump(mode="json", exclude={"cases"})
        | (run.ci.model_dump(include={"branch", "pull_request"}) if run.ci else {})
        for run in runs
    ]
    return CommandResult(document, [table(("Run", "UTC", "Target", "Pass rate", "Gate"), rows)])


def import_(
    cli: Invocation, file: Annotated[Path, Argument(help="A results file, as from CI.")]
) -> CommandResult:
    """Add a results file to the suite's stored runs."""
    number = cli.suite.runs.save(load_results(file))
    return CommandResult({"number": number}, [f"It is run {number} of the suite {cli.suite.name}."])


def pull(cli: Invocation) -> CommandResult:
    """Add each new result of the repository's workflow to the suite's stored runs."""
    pulled = cli.suite.runs.pull()
    return CommandResult(asdict(pulled), [str(pulled), *pulled.warnings])


def review(
    cli: Invocation,
    run: Annotated[str, Argument(help="A stored run's number, or latest.")],
    file: Annotated[Path, Argument(help="A table of id and verdict, which is pass or fail.")],
    reviewer: Reviewer,
    pairs: Pairs = None,
    encoding: Encoding = "utf-8",
) -> CommandResult:
    """Store people's verdicts on a run's answers. Repairs wait for `cases approve ID`."""
    from evalcore.workspace.runs.display import reviewed_line

    numbers = [each.number for each in cli.suite.runs.list()]
    if run not in map(str, numbers) and not (run == "latest" and numbers):
        raise InputError(f"The suite has no run {run}. `evalcore runs list` shows its runs.")
    number = max(numbers) if run == "latest" else int(run)
    runs = cli.suite.using(reviewer=reviewer).runs
    report = runs.review(number, Table(file, encoding=encoding), parse_mapping(pairs))
    reply = import_reply(cli, report)
    repairs = [f"A repair of {name} waits: {change}" for name, change in report.repairs.items()]
    reviewed = [reviewed_line(report.reviewed)] if report.reviewed else []
    return replace(reply, shown=[*reply.shown, *repairs, *reviewed])


def comment(
    cli: Invocation,
    file: Annotated[Path, Argument(help="A results file.")],
    pull_request: Annotated[int, Option(help="The pull request's number.")],
) -> CommandResult:
    """In GitHub Actions, keep one comment on a pull request up to date with a run's report."""
    from evalcore.evals.github import PUBLIC_API, GitHub

    if not (name := os.environ.get("GITHUB_REPOSITORY")):
        raise InputError("This needs GITHUB_REPOSITORY, which GitHub Actions sets.")
    results, repository = load_results(file), cli.settings.repository
    if any(result.case.split == "holdout" for result in results.cases):
        raise InputError("The run has held-out cases, which a comment would show.")
    text = markdown(results)
    if repository and repository.app_url:
        query = urlencode({"ci": os.environ.get("GITHUB_RUN_ID", ""), "suite": cli.suite_name})
        link = f"{repository.app_url.rstrip('/')}/changes?{query}"
        text = f"[Review the changed answers]({link})\n\n{text}"
    GitHub(name, os.environ.get("GITHUB_API_URL") or PUBLIC_API).keep_comment(pull_request, text)
    return CommandResult({"pull_request": pull_request}, ["The comment is up to date."])


GROUP = Group(
    "List, fetch and review the runs that the app shows.", [list_, import_, pull, review, comment]
)


def baseline(
    cli: Invocation,
    results: Run,
    out: Annotated[Path, Option(help="Write the baseline here, and commit it.")],
    max_errors: Annotated[
        int | None, Option(help="Cases that may have erred [default: 0].")
    ] = None,
) -> CommandResult:
    """Make a run the baseline that later ones are compared with."""
    check_distinct(out, Path(results))
    run = load_run(cli, results)
    allowed = cli.settings.gate.override(max_errors=max_errors).max_errors
    if run.errors > allowed or run.errors == run.total:
        raise CannotMeasureError(
            f"The run has {count(run.errors, 'error')}, and a baseline can't guard those cases. "
            "Run it again, or allow them with --max-errors."
        )
    made = Baseline.of(run)
    made.save(out)
    return CommandResult(
        made.model_dump(mode="json"), [f"The baseline is in {out}: {rate_summary(run)}."]
    )


def compare(
    cli: Invocation,
    a: Run,
    b: Run,
    judge: Annotated[
        str | None,
        Option(metavar="MODEL", help="Also ask this judge which answer is better, both ways."),
    ] = None,
) -> CommandResult:
    """Compare two runs on the cases that both scored."""
    compared = comparison.compare(load_run(cli, a), load_run(cli, b))
    document, shown = compared.to_json(), terminal.side_by_side(compared)
    if judge:
        from evalcore.cli.commands.audit import pairs_result
        from evalcore.workspace.audits.display import pairs_summary

        settings = cli.settings.overriding(judge={"model": judge})
        done = cli.suite.using(settings=settings).audits.judge_pairs(compared.a, compared.b)
        reply = pairs_result(cli, done.name)
        document["pairs"] = reply.document | {"identical": done.identical, "errors": done.errors}
        shown += ["", *reply.shown, pairs_summary(done)]
    return CommandResult(document, shown)


def is_stored_run(name: str) -> bool:
    """Whether a `Run` argument is the number of a stored run, rather than a file."""
    return name.isdecimal() and not Path(name).exists()


def load_run(cli: Invocation, name: str) -> Results:
    """Load the results file or stored run that a `Run` argument names."""
    return cli.suite.runs.get(int(name)) if is_stored_run(name) else load_results(name)
