"""`evalcore cases`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from evalcore.cli.commands.checks import scan, strength, suggest, weak
from evalcore.cli.invocation import CommandResult, Group, Invocation
from evalcore.cli.options import Encoding, Reviewer, Seed, import_reply, parse_mapping
from evalcore.core.disk import write_atomically
from evalcore.core.errors import InputError
from evalcore.core.results import load_results
from evalcore.core.settings import current_user
from evalcore.core.text import as_text, count, shorten
from evalcore.evals.reports.summaries import model_label
from evalcore.evals.reports.terminal import table
from evalcore.formats.tables.table import Table

CaseId = Annotated[str, Argument(help="The case's id.")]
TURN_HELP = "Which of the person's messages, from 1, as `logs turns` lists them."


Writer = Annotated[
    str | None,
    Option("--model", help="[default: the writer of evalcore.toml, or a small local model]"),
]


def propose(
    cli: Invocation,
    size: Annotated[int, Option(min=1, help="How many cases to add.")],
    mix: Annotated[
        str | None,
        Option(
            help="Such as typical=60,edge=20,adversarial=10,regression=10. A kind that is left "
            "out gets none [default: the suite's mix]."
        ),
    ] = None,
    seed: Seed = 0,
    gaps: Annotated[
        bool, Option("--gaps", help="Only typical cases, from new and uncovered topics.")
    ] = False,
    by: Annotated[
        list[str] | None,
        Option(metavar="FIELD", help="Balance over this column of the logs too, such as language."),
    ] = None,
) -> CommandResult:
    """Propose cases from the logs, to fill what the set lacks."""
    from evalcore.workspace.cases.display import proposal_summary, proposal_warnings
    from evalcore.workspace.proposals import proposer
    from evalcore.workspace.proposals.mix import parse_mix

    shares = None if mix is None else parse_mix(mix)
    if gaps and shares:
        raise InputError("--gaps proposes typical cases, so it takes no --mix.")
    if gaps:
        proposal = proposer.fill_gaps(cli.suite, size, cli.settings, cli.progress, by or ())
    else:
        proposal = proposer.propose(
            cli.suite, size, cli.settings, shares, seed, cli.progress, balance=by or ()
        )
    document = {"proposed": proposal.proposed} | asdict(proposal)
    return CommandResult(document, [proposal_summary(proposal), *proposal_warnings(proposal)])


def import_(
    cli: Invocation,
    file: Annotated[
        Path, Argument(help="A table of cases, promptfoo tests, DeepEval goldens, or an export.")
    ],
    pairs: Annotated[
        list[str] | None,
        Option(
            "--map",
            metavar="FIELD=COLUMN",
            help="Choose the column for a case's field, such as input, expected_output, context "
            "or category. An empty COLUMN stops a guess.",
        ),
    ] = None,
    encoding: Encoding = "utf-8",
    dry_run: Annotated[bool, Option("--dry-run", help="Only say what would change.")] = False,
) -> CommandResult:
    """Import cases for review. An exported folder brings its approvals with it."""
    from evalcore.workspace.sync.importer import import_cases, preview_cases
    from evalcore.workspace.sync.restore import is_export, restore_export

    source, mapping = Table(file, encoding=encoding), parse_mapping(pairs)
    if is_export(source):
        if dry_run or mapping:
            option = "--dry-run" if dry_run else "--map"
            raise InputError(f"{option} takes a file of cases, such as the export's golden.json.")
        return import_reply(cli, restore_export(cli.suite, source, current_user()))
    if dry_run:
        found = preview_cases(cli.suite, source, by=current_user(), mapping=mapping)
        edits = (f"{e.name}: {', '.join(c.field for c in e.changes)}" for e in found.changed)
        for line in ("A dry run, so nothing is saved.", *edits):
            cli.progress.say(line)
        return import_reply(cli, found.report())
    return import_reply(cli, import_cases(cli.suite, source, current_user(), mapping))


def list_(
    cli: Invocation,
    status: Annotated[
        Literal["pending", "approved", "rejected", "retired"] | None, Option(help="Only these.")
    ] = None,
    search: Annotated[str, Option(help="Only cases with each of these words or #tags.")] = "",
) -> CommandResult:
    """List the cases, except those that are approved and held out."""
    from evalcore.workspace.cases.display import state_label
    from evalcore.workspace.cases.queries import CaseQuery, case_counts, list_cases
    from evalcore.workspace.logs.importer import trace_urls

    entries = list_cases(cli.suite, CaseQuery(search, status))
    rows = [
        (
            each.case.id,
            state_label(each),
            each.case.kind,
            each.case.category,
            shorten(each.case.input, 50),
        )
        for each in entries
    ]
    total = f"{count(len(entries), 'case')}, and {case_counts(cli.suite).holdout:,} held out."
    shown = table(("Id", "Status", "Kind", "Category", "Input"), rows)
    urls = trace_urls(cli.suite, [entry.log_key for entry in entries if entry.log_key])
    document = [entry.to_json() | {"trace_url": urls.get(entry.log_key or 0)} for entry in entries]
    return CommandResult(document, [shown, total])


def approve(
    cli: Invocation,
    reviewer: Reviewer,
    ids: Annotated[list[str] | None, Argument(help="The cases to approve.")] = None,
    everything: Annotated[
        bool, Option("--all", help="Every pending case that no model wrote or drafted.")
    ] = False,
) -> CommandResult:
    """Approve pending cases. One with no check gets the suite's default rubric.

    Naming a case accepts the checks that `cases suggest` showed for it. Any other suggestion is
    dropped.
    """
    from evalcore.workspace.cases.display import skipped_line
    from evalcore.workspace.review.queue import approve_many

    if bool(ids) == everything:
        raise InputError("Give either the ids of the cases or --all.")
    outcome = approve_many(cli.suite, ids or None, reviewer)
    skipped = map(skipped_line, outcome.skipped)
    shown = [f"{count(outcome.approved, 'case')} approved.", *skipped]
    if dropped := outcome.without_suggestions:
        cli.progress.say(
            f"Nobody had accepted the suggested checks of {dropped:,}, so those are dropped."
        )
    document = {"approved": outcome.approved, "skipped": list(map(asdict, outcome.skipped))}
    return CommandResult(document, shown)


def reject(
    cli: Invocation,
    case: Annotated[str, Argument(help="The case's id.")],
    reviewer: Reviewer,
    reason: Annotated[str, Option(help="Why it doesn't belong in the set.")],
) -> CommandResult:
    """Reject a pending case, so that neither it nor a repeat is proposed again.

    A reason that says "junk" or "repeat" rules out more of what is like it.
    """
    from evalcore.workspace.cases.display import REJECTIONS
    from evalcore.workspace.review import queue

    state = queue.reject(cli.suite, case, None, reviewer, reason)
    return CommandResult({"rejected": case}, [REJECTIONS[state].format(id=case)])


def show(cli: Invocation, case: CaseId) -> CommandResult:
    """Show a case with its revisions and decisions."""
    from evalcore.workspace.cases.differences import changes
    from evalcore.workspace.cases.queries import get_case, history

    entry, events = get_case(cli.suite, case), []
    shown = [as_text(entry.to_json(), indent=2), ""]
    for event in history(cli.suite, case):
        changed = changes(event.earlier, event.case) if event.earlier and event.case else []
        events.append(
            {"at": event.at, "by": event.by, "what": event.what, "why": event.why}
            | {"changes": list(map(asdict, changed))}
        )
        shown.append(f"{event.at:%Y-%m-%d %H:%M} {event.by} {event.what}. {event.why}")
        shown += [f"  {c.field}: “{shorten(c.before)}” to “{shorten(c.after)}”" for c in changed]
    return CommandResult(entry.to_json() | {"events": events}, shown)


def retire(
    cli: Invocation,
    case: CaseId,
    reviewer: Reviewer,
    reason: Annotated[str, Option(help="Why. A regression case needs one.")] = "",
) -> CommandResult:
    """Take a case out of the set."""
    from evalcore.workspace.cases import curation

    curation.retire(cli.suite, case, reviewer, reason)
    return CommandResult({"retired": case}, [f"{case} is retired."])


def restore(cli: Invocation, case: CaseId, reviewer: Reviewer) -> CommandResult:
    """Put a retired case back in the set."""
    from evalcore.workspace.cases import curation

    curation.restore(cli.suite, case, reviewer)
    return CommandResult({"restored": case}, [f"{case} is in the set again."])


def rename(
    cli: Invocation,
    case: CaseId,
    new_id: Annotated[
        str | None, Argument(help="Its new id [default: a generated one, free of names].")
    ] = None,
) -> CommandResult:
    """Change a case's id everywhere, such as one that holds a person's name.

    Its approval stays valid, and baselines and old exports still find it.
    """
    from evalcore.workspace.cases.renames import rename_case

    renamed = rename_case(cli.suite, case, new_id, current_user())
    shown = [f"{old} is now {new}." for old, new in sorted(renamed.items())]
    return CommandResult({"id": renamed[case], "renamed": renamed}, shown)


def refile(
    cli: Invocation,
    ids: Annotated[list[str], Argument(help="The cases to change.")],
    reviewer: Reviewer,
    category: Annotated[str | None, Option(help="Their new category.")] = None,
    tag: Annotated[list[str] | None, Option(help="A tag to add.")] = None,
    untag: Annotated[list[str] | None, Option(help="A tag to remove.")] = None,
) -> CommandResult:
    """Change the category or tags of many cases."""
    from evalcore.workspace.cases import curation

    changed = curation.refile(
        cli.suite, ids, reviewer, category=category, add=tag or (), remove=untag or ()
    )
    return CommandResult({"changed": changed}, [f"{count(changed, 'case')} changed."])


def sheet(
    cli: Invocation, file: Annotated[Path, Argument(help="A .csv or .xlsx file.")]
) -> CommandResult:
    """Write the cases as a spreadsheet, which `cases import` takes back."""
    from evalcore.formats.sheets import format_of
    from evalcore.workspace.sync.overwrite_guard import refuse_edited
    from evalcore.workspace.sync.spreadsheets import case_sheet

    form, made = format_of(file.name), case_sheet(cli.suite)
    refuse_edited(cli.suite, file)
    write_atomically(file, made.to_bytes(form))
    shown = [f"Wrote {count(len(made.rows), 'case')} to {file}.", *made.warnings]
    return CommandResult({"cases": len(made.rows), "warnings": made.warnings}, shown)


def cut(
    cli: Invocation,
    log: Annotated[str, Argument(help="The log's id.")],
    turn: Annotated[
        int | None, Option(min=1, help=f"{TURN_HELP} [default: the latest that asks for something]")
    ] = None,
) -> CommandResult:
    """Make a case from a log at one of its turns. It waits for review."""
    from evalcore.workspace.logs.search import log_named
    from evalcore.workspace.proposals.from_logs import cut_case

    case = cut_case(cli.suite, log_named(cli.suite, log), current_user(), turn)
    return CommandResult({"id": case}, [f"{case} is first in the review queue."])


def recut(
    cli: Invocation, case: CaseId, turn: Annotated[int, Option(min=1, help=TURN_HELP)]
) -> CommandResult:
    """Move a pending case to another turn of its log. Its checks stay as they are."""
    from evalcore.workspace.proposals.from_logs import recut_case

    recut_case(cli.suite, case, turn, current_user())
    return CommandResult({"id": case, "turn": turn}, [f"{case} starts at turn {turn}."])


def regress(
    cli: Invocation,
    id_: Annotated[str, Argument(metavar="ID", help="A log's id or, with --results, a case's.")],
    went_wrong: Annotated[str, Option(help="What went wrong.")],
    ticket: Annotated[str, Option(help="A link to the ticket.")] = "",
    results: Annotated[Path | None, Option(help="The results file that has the failure.")] = None,
    turn: Annotated[
        int | None,
        Option(min=1, help=f"{TURN_HELP} [default: the one with an error or a failed call]"),
    ] = None,
) -> CommandResult:
    """Turn a bad log or a failed result into a regression case, which waits for review."""
    from evalcore.workspace.logs.search import log_named
    from evalcore.workspace.proposals import regressions

    if results and turn:
        raise InputError("--turn chooses a turn of a log, so it takes no --results.")
    report = current_user(), went_wrong, ticket
    if results is None:
        case = regressions.from_log(cli.suite, log_named(cli.suite, id_), *report, turn)
    elif result := next((each for each in load_results(results).cases if each.id == id_), None):
        case = regressions.from_result(cli.suite, result, *report)
    else:
        raise InputError(f"{results} has no case {id_!r}.")
    return CommandResult({"id": case}, [f"{case} is first in the review queue."])


def draft(
    cli: Invocation,
    ids: Annotated[
        list[str] | None, Argument(help="[default: pending cases with no check]")
    ] = None,
    model: Writer = None,
) -> CommandResult:
    """Have a model draft the reference answer, required phrases and rubric."""
    from evalcore.workspace.cases.display import drafting_summary, skipped_line
    from evalcore.workspace.proposals.drafted_checks import draft_expectations

    settings = cli.settings.overriding(writer={"model": model})
    cli.progress.say(f"Drafting with {model_label(settings.writer.model)}")
    done = draft_expectations(cli.suite, ids, settings, current_user(), cli.progress)
    return CommandResult(asdict(done), [drafting_summary(done), *map(skipped_line, done.skipped)])


def vary(
    cli: Invocation,
    ids: Annotated[list[str] | None, Argument(help="Approved dev cases.")] = None,
    thin: Annotated[bool, Option("--thin", help="Add a case from each thin topic.")] = False,
    way: Annotated[
        list[str] | None,
        Option(
            help="By a model: paraphrase, casual, formal, frustrated or language:NAME. With none: "
            "typos, letter-case, noise or injection [default: paraphrase]."
        ),
    ] = None,
    model: Writer = None,
    seed: Seed = 0,
) -> CommandResult:
    """Propose paraphrases and mutations. Each needs its own approval."""
    from evalcore.workspace.cases.coverage import coverage as measure
    from evalcore.workspace.cases.display import skipped_line, variation_summary
    from evalcore.workspace.proposals import variations

    chosen = [*(ids or ()), *(measure(cli.suite).of_thin_topics() if thin else ())]
    settings = cli.settings.overriding(writer={"model": model})
    done = variations.vary(
        cli.suite, chosen, way or ["paraphrase"], settings, current_user(), seed, cli.progress
    )
    return CommandResult(
        asdict(done), [variation_summary(done), *done.proposed, *map(skipped_line, done.skipped)]
    )


def coverage(
    cli: Invocation,
    by: Annotated[
        str | None,
        Option(metavar="FIELD", help="Show category, label or a column of the logs, not topics."),
    ] = None,
) -> CommandResult:
    """Show traffic against cases, and warn of each category and label that has no dev case."""
    from evalcore.workspace.cases import groups
    from evalcore.workspace.cases.coverage import coverage as measure
    from evalcore.workspace.cases.display import unguarded_warning

    groups.require_fields(cli.suite, [by] if by else [])
    found = measure(cli.suite)
    if not found.topics and not groups.team_fields(cli.suite):
        raise InputError("There are no topics yet. Run `evalcore topics build` first.")
    topics = sorted(found.topics, key=lambda each: -each.uncovered)
    rows = [
        (t.topic.name, f"{t.traffic:.1%}", str(t.cases), str(t.waiting), f"{t.uncovered:.1%}")
        for t in topics
    ]
    document: dict[str, object] = {
        "nearby": asdict(found.nearby) | {"rate": found.nearby.value},
        "topics": [
            {"id": t.topic.id, "name": t.topic.name, "traffic": t.traffic, "cases": t.cases}
            | {"uncovered": t.uncovered, "gap": t in found.gaps, "waiting": t.waiting}
            for t in topics
        ],
    }
    shown = table(("Topic", "Traffic", "Cases", "Waiting", "Uncovered traffic"), rows)
    divided, lacking = (
        groups.groups_by(cli.suite, by or groups.CATEGORY),
        groups.unguarded(cli.suite),
    )
    document |= {"groups": list(map(asdict, divided)), "no_dev_case": list(map(asdict, lacking))}
    if by or not topics:
        shown = table(
            ((by or groups.CATEGORY).capitalize(), "Traffic", "Dev", "Held out", "Waiting"),
            [
                (g.name, f"{g.traffic:.1%}", *map(str, (g.dev, g.held_out, g.waiting)))
                for g in divided
            ],
        )
    notes = [f"Logs with a case nearby: {found.nearby}."] if topics else []
    notes += [f"Warning: {unguarded_warning(lacking)}"] if lacking else []
    return CommandResult(document, [shown, *notes])


GROUP = Group(
    "cases",
    "Propose, review and tend golden cases.",
    [
        *(propose, import_, list_, approve, reject, show, retire, restore, rename, refile, sheet),
        *(cut, recut, regress, draft, suggest, scan, vary, weak, strength, coverage),
    ],
)
