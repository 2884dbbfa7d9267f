"""The sample suite. It is built by the same steps as any other, from the files in `data/`."""

import json
import shutil
from pathlib import Path

from evalcore.core.cases import Case
from evalcore.core.errors import InputError
from evalcore.core.progress import Progress, silent
from evalcore.core.results import TargetRecord
from evalcore.core.settings import APP_FOLDER, CONFIG_NAME, Settings, load_settings
from evalcore.evals import runner
from evalcore.evals.plan import Plan
from evalcore.evals.strength.measurement import measure
from evalcore.evals.targets import resolve_target
from evalcore.evals.targets.recorded import RecordedTarget
from evalcore.formats.baseline import Baseline
from evalcore.formats.golden import load_cases
from evalcore.formats.tables.rows import Row
from evalcore.formats.tables.table import Table
from evalcore.workspace.audits.label_files import import_labels
from evalcore.workspace.audits.labels import draw_sample
from evalcore.workspace.audits.verdicts import auditable, store_run_verdicts
from evalcore.workspace.cases.counts import case_counts
from evalcore.workspace.cases.queries import CaseQuery, dev_cases, list_cases
from evalcore.workspace.cases.strength import build_probes
from evalcore.workspace.logs.importer import import_logs
from evalcore.workspace.logs.readers.reader import LogReader
from evalcore.workspace.logs.search import Query, count_logs, every_log, find_logs
from evalcore.workspace.privacy.redaction import DEFAULT
from evalcore.workspace.privacy.scan import scan_cases
from evalcore.workspace.production.scoring import score_logs
from evalcore.workspace.proposals.log_cases import cut_case
from evalcore.workspace.proposals.proposer import propose
from evalcore.workspace.proposals.variations import vary
from evalcore.workspace.review.queue import approve_many
from evalcore.workspace.runs.history import list_runs, save_run
from evalcore.workspace.store.suites import SuiteStore
from evalcore.workspace.sync.importer import import_cases
from evalcore.workspace.topics.build import build_topics
from evalcore.workspace.topics.categories.importer import import_categories
from evalcore.workspace.topics.embeddings import TopicOptions

DATA = APP_FOLDER / "data"
LOGS = ("support_logs.jsonl", "agent_logs.jsonl")
CATEGORIES = "categories.csv"
CASES, FIRST_TO_REVIEW = ("golden.json", "agent_cases.json"), "review_cases.json"

DESCRIPTION = "The support bot of Fernway, an invented e-bike shop. All of it is model-written."
AUTHOR = "demo set-up"
PROPOSALS, CASES_FROM_LOGS = 27, 3
CASES_TO_VARY = 2
SAMPLE_SIZE = 30
VERDICTS = "bot-v2, judged by a small local model"
LABELLED_AUDIT, LABELS = "Logged answers, with model-labelled labels", "audit_labels.csv"
RUBRIC = "The answer is about the customer's question."


def start(suite: SuiteStore) -> bool:
    """Give an empty suite what needs no model: logs, and a few cases to review.

    Returns whether the demo is complete already.
    """
    if suite.profile().description != DESCRIPTION:
        if (
            count_logs(suite)
            or not case_counts(suite).is_empty
            or (suite.folder / CONFIG_NAME).exists()
        ):
            raise InputError(f"{suite.folder} is in use. Give the demo another --workspace.")
        suite.configure(AUTHOR, description=DESCRIPTION)
    for name in (CONFIG_NAME, "bot.py", "help_centre.json"):
        if not (suite.folder / name).exists():
            shutil.copyfile(DATA / name, suite.folder / name)
    if case_counts(suite).is_empty:
        import_logs(suite, [LogReader(Table(DATA / name)) for name in LOGS], AUTHOR, silent)
        import_cases(suite, Table(DATA / FIRST_TO_REVIEW), AUTHOR)
    return any(each.name == VERDICTS for each in auditable(suite))


def seed(suite: SuiteStore, progress: Progress = silent) -> None:
    """Fill an empty suite. Finished steps are skipped, so an interrupted set-up can resume."""
    start(suite)
    settings = load_settings(suite.folder / CONFIG_NAME)
    if not list_runs(suite):
        _curate(suite, settings, progress)
        score_logs(suite, settings.without_judge, count_logs(suite), progress=progress)
        _run_both_bots(suite, settings, progress)
    audited = {each.name for each in auditable(suite)}
    if LABELLED_AUDIT not in audited:
        _judge_logged_answers(suite, settings, progress)
    import_labels(suite, LABELLED_AUDIT, Table(DATA / LABELS))
    if VERDICTS not in audited:
        _judge_second_bot(suite, settings, progress)


def _curate(suite: SuiteStore, settings: Settings, progress: Progress) -> None:
    import_categories(suite, Table(DATA / CATEGORIES), {}, AUTHOR, DEFAULT)
    build_topics(suite, TopicOptions(), settings, progress)
    progress("Approving the sample golden set", 0, 1)
    for name in CASES:
        import_cases(suite, Table(DATA / name), AUTHOR)
        approve_many(suite, [case.id for case in load_cases(DATA / name)], AUTHOR)
    if not any(entry.log_key for entry in list_cases(suite, CaseQuery(status="pending"))):
        propose(suite, PROPOSALS, settings, progress=progress)
        for source in find_logs(suite, Query("refund", outcome="positive"), limit=CASES_FROM_LOGS):
            cut_case(suite, source, AUTHOR)
        ids = [case.id for case in dev_cases(suite)][:CASES_TO_VARY]
        vary(suite, ids, ["typos", "injection"], settings, AUTHOR)
    scan_cases(suite, progress)
    probes = build_probes(suite, settings, ["pending", "approved"], runnable=True)
    measure(probes, settings, suite.folder, progress)


def _run_both_bots(suite: SuiteStore, settings: Settings, progress: Progress) -> None:
    """Store a run of each sample bot, with the first as the second's baseline."""
    cases, baseline = dev_cases(suite), None
    for name, target in settings.targets.items():
        plan = Plan(
            cases,
            resolve_target(name, settings),
            settings,
            suite.folder,
            baseline=baseline,
            description=target.description,
            owner=AUTHOR,
        )
        results = runner.run(plan, progress)
        baseline = baseline or Baseline.of(results)
        save_run(suite, results)


def _judge_logged_answers(suite: SuiteStore, settings: Settings, progress: Progress) -> None:
    """Judge the logged answers that the sample labels refer to."""
    ids = {row.values["id"] for row in Table(DATA / LABELS) if isinstance(row, Row)}
    logs = [each.log for each in every_log(suite) if each.log.id in ids and each.log.output]
    cases = [Case(id=log.id or "", input=log.input, rubric=RUBRIC) for log in logs]
    outputs = json.dumps([{"id": log.id, "output": log.output} for log in logs]).encode()
    record = TargetRecord(name="logged answers", model="recorded")
    target = RecordedTarget(record, Table(Path("outputs.json"), outputs))
    results = runner.run(Plan(cases, target, settings, suite.folder), progress)
    store_run_verdicts(suite, LABELLED_AUDIT, results, AUTHOR)


def _judge_second_bot(suite: SuiteStore, settings: Settings, progress: Progress) -> None:
    """Judge the second bot's answers, so that the demo has verdicts to audit."""
    cases = [case.edit(rubric=RUBRIC) for case in dev_cases(suite) if case.kind != "adversarial"]
    plan = Plan(cases, resolve_target("bot-v2", settings), settings, suite.folder)
    store_run_verdicts(suite, VERDICTS, runner.run(plan, progress), AUTHOR)
    draw_sample(suite, VERDICTS, SAMPLE_SIZE, AUTHOR)
