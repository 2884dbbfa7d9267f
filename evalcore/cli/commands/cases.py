"""`evalcore cases`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from evalcore.cli.commands.checks import scan, strength, suggest, weak
from evalcore.cli.commands.facts import find, replace, source_changed, undo_replace
from evalcore.cli.invocation import (
    CommandResult,
    DryRun,
    Encoding,
    Group,
    Invocation,
    Pairs,
    Reviewer,
    Seed,
    import_reply,
    parse_mapping,
)
from evalcore.core.console import table
from evalcore.core.disk import write_atomically
from evalcore.core.errors import InputError
from evalcore.core.results import load_results
from evalcore.core.text import as_text, count, shorten
from evalcore.evals.reports.summaries import model_label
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
    topic: Annotated[
        int | None, Option(help="Only typical cases, of the topic with this id.")
    ] = None,
) -> CommandResult:
    """Propose cases from the logs, to fill what the set lacks."""
    from evalcore.workspace.cases.api import parse_mix
    from evalcore.workspace.cases.display import proposal_summary, proposal_warnings

    shares = None if mix is None else parse_mix(mix)
    if shares and (gaps or topic is not None):
        raise InputError("--gaps and --topic propose typical cases, so they take no --mix.")
    proposal = cli.suite.cases.propose(size, shares, seed, by or (), gaps=gaps, topic=topic)
    document = {"proposed": proposal.proposed} | asdict(proposal)
    return CommandResult(document, [proposal_summary(proposal), *proposal_warnings(proposal)])


def import_(
    cli: Invocation,
    file: Annotated[
        Path, Argument(help="A table of cases, promptfoo tests, DeepEval goldens, or an export.")
    ],
    pairs: Pairs = None,
    encoding: Encoding = "utf-8",
    dry_run: DryRun = False,
) -> CommandResult:
    """Import cases for review. An exported folder brings its approvals with it."""
    from evalcore.workspace.sync.api import is_export

    source, mapping = Table(file, encoding=encoding), parse_mapping(pairs)
    if is_export(source):
        if dry_run or mapping:
            option = "--dry-run" if dry_run else "--map"
            raise InputError(f"{option} takes a file of cases, such as the export's golden.json.")
        return import_reply(cli, cli.suite.files.restore_export(source))
    if dry_run:
        found = cli.suite.files.preview_import(source, mapping=mapping)
        edits = (f"{e.name}: {', '.join(c.field for c in e.changes)}" for e in found.changed)
        for line in ("A dry run, so nothing is saved.", *edits):
            cli.progress.say(line)
        return import_reply(cli, found.report())
    return import_reply(cli, cli.suite.files.import_cases(source, mapping))


def list_(
    cli: Invocation,
    status: Annotated[
        Literal["pending", "approved", "rejected", "retired"] | None, Option(help="Only these.")
    ] = None,
    search: Annotated[str, Option(help="Only cases with each of these words or #tags.")] = "",
) -> CommandResult:
    """List the cases, except those that are approved and held out."""
    from evalcore.workspace.cases.display import state_label

    entries = cli.suite.cases.list(status, search)
    rows = [
        (e.case.id, state_label(e), e.case.kind, e.case.category, shorten(e.case.input, 50))
        for e in entries
    ]
    total = f"{count(len(entries), 'case')}, and {cli.suite.cases.counts().holdout:,} held out."
    shown = table(("Id", "Status", "Kind", "Category", "Input"), rows)
    urls = cli.suite.logs.trace_urls([entry.log_key for entry in entries if entry.log_key])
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

    if bool(ids) == everything:
        raise InputError("Give either the ids of the cases or --all.")
    outcome = cli.suite.using(reviewer=reviewer).cases.approve(ids or None)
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
    case: CaseId,
    reviewer: Reviewer,
    reason: Annotated[str, Option(help="Why it doesn't belong in the set.")],
) -> CommandResult:
    """Reject a pending case, so that neither it nor a duplicate is proposed again.

    A reason that says "junk" or "repeat" also excludes more of the similar logs.
    """
    from evalcore.workspace.cases.display import REJECTIONS

    state = cli.suite.using(reviewer=reviewer).review.reject(case, None, reason)
    return CommandResult({"rejected": case}, [REJECTIONS[state].format(id=case)])


def show(cli: Invocation, case: CaseId) -> CommandResult:
    """Show a case with its revisions and decisions."""
    from evalcore.workspace.cases.api import changes

    entry, events = cli.suite.cases.get(case), []
    shown = [as_text(entry.to_json(), indent=2), ""]
    for event in cli.suite.cases.history(case):
        changed = changes(event.earlier, event.case) if event.earlier and event.case else []
        events.append(
            {"at": event.at, "by": event.by, "what": event.what, "why": event.why}
            | {"changes": list(map(asdict, changed))}
        )
        shown.append(f"{event.at:%Y-%m-%d %H:%M} {event.by} {event.what}. {event.why}")
        shown += [f"  {c.field}: “{shorten(c.before)}” to “{shorten(c.after)}”" for c in changed]
    return CommandResult(entry.to_json() | {"events": events}, shown)


def edit(
    cli: Invocation,
    case: CaseId,
    reviewer: Reviewer,
    changes: Annotated[
        list[str],
        Option(
            "--set",
            metavar="FIELD=VALUE",
            help="A field's new value, as a spreadsheet's cell holds it: text, or JSON for a list. "
            "An empty VALUE clears the field.",
        ),
    ],
    reason: Annotated[str, Option(help="Why, for the record.")] = "",
) -> CommandResult:
    """Change fields of a case. An approved case stays approved, and a pending one pending."""
    from evalcore.formats.case_cells import fields_of

    if any("=" not in change for change in changes):
        raise InputError("Write --set as FIELD=VALUE, such as --set rubric='It is polite.'")
    cells = dict(change.split("=", 1) for change in changes)
    if len(cells) < len(changes):
        raise InputError("""Set each field once. Write a list as JSON, such as '["a", "b"]'.""")
    cases = cli.suite.using(reviewer=reviewer).cases
    stored = cases.edit(case, why=reason, **fields_of(cells))
    return CommandResult(stored.to_json(), [f"{case} is at revision {stored.revision}."])


def mark(
    cli: Invocation,
    case: CaseId,
    verdict: Annotated[Literal["good", "bad"], Argument(help="What its logged answer was.")],
    reviewer: Reviewer,
) -> CommandResult:
    """Mark a pending case's logged answer as good or bad, and accept the checks that follow."""
    stored = cli.suite.using(reviewer=reviewer).cases.mark_answer(case, verdict)
    shown = f"The logged answer of {case} is marked as {verdict}. The case waits for approval."
    return CommandResult(stored.to_json(), [shown])


def retire(
    cli: Invocation,
    case: CaseId,
    reviewer: Reviewer,
    reason: Annotated[str, Option(help="Why. A regression case needs one.")] = "",
) -> CommandResult:
    """Take a case out of the set."""
    cli.suite.using(reviewer=reviewer).cases.retire(case, reason)
    return CommandResult({"retired": case}, [f"{case} is retired."])


def restore(cli: Invocation, case: CaseId, reviewer: Reviewer) -> CommandResult:
    """Put a retired case back in the set."""
    cli.suite.using(reviewer=reviewer).cases.restore(case)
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
    renamed = cli.suite.cases.rename(case, new_id)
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
    changed = cli.suite.using(reviewer=reviewer).cases.reclassify(
        ids, category=category, add=tag or (), remove=untag or ()
    )
    return CommandResult({"changed": changed}, [f"{count(changed, 'case')} changed."])


def sheet(
    cli: Invocation, file: Annotated[Path, Argument(help="A .csv or .xlsx file.")]
) -> CommandResult:
    """Write the cases as a spreadsheet, which `cases import` can read back."""
    from evalcore.formats.sheets import format_of

    form, made = format_of(file.name), cli.suite.files.case_sheet()
    cli.suite.files.refuse_edited(file)
    write_atomically(file, made.to_bytes(form))
    shown = [f"Wrote {count(len(made.rows), 'case')} to {file}.", *made.warnings]
    return CommandResult({"cases": len(made.rows), "warnings": made.warnings}, shown)


def cut(
    cli: Invocation,
    log: Annotated[str, Argument(help="The log's id.")],
    turn: Annotated[
        int | None, Option(min=1, help=f"{TURN_HELP} [default: the latest that asks for something]")
    ] = None,
    whole: Annotated[
        bool, Option("--whole", help="Make a scenario, which tests the whole conversation.")
    ] = False,
) -> CommandResult:
    """Make a case from a log at one of its turns, or from all of them. It waits for review."""
    case = cli.suite.cases.cut(cli.suite.logs.get(log), turn, whole=whole)
    return CommandResult({"id": case}, [f"{case} is first in the review queue."])


def recut(
    cli: Invocation, case: CaseId, turn: Annotated[int, Option(min=1, help=TURN_HELP)]
) -> CommandResult:
    """Move a pending case to another turn of its log. Its checks stay as they are."""
    cli.suite.cases.change_turn(case, turn)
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
    if results and turn:
        raise InputError("--turn chooses a turn of a log, so it takes no --results.")
    report = went_wrong, ticket
    if results is None:
        case = cli.suite.cases.add_from_log(cli.suite.logs.get(id_), *report, turn)
    elif result := next((each for each in load_results(results).cases if each.id == id_), None):
        case = cli.suite.cases.add_from_result(result, *report)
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

    cli.progress.say(f"Drafting with {model_label(model or cli.settings.writer.model)}")
    done = cli.suite.cases.draft_checks(ids, model)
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
    from evalcore.workspace.cases.display import skipped_line, variation_summary

    chosen = [*(ids or ()), *(cli.suite.cases.coverage().case_ids_of_thin_topics() if thin else ())]
    done = cli.suite.cases.vary(chosen, way or ["paraphrase"], seed, model)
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
    from evalcore.workspace.cases.api import CATEGORY
    from evalcore.workspace.cases.display import no_dev_case_warning

    cli.suite.cases.require_fields([by] if by else [])
    found = cli.suite.cases.coverage()
    if not found.topics and not cli.suite.cases.team_fields():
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
    divided = cli.suite.cases.groups_by(by or CATEGORY)
    lacking = cli.suite.cases.groups_without_dev_cases()
    document |= {"groups": list(map(asdict, divided)), "no_dev_case": list(map(asdict, lacking))}
    if by or not topics:
        shown = table(
            ((by or CATEGORY).capitalize(), "Traffic", "Dev", "Held out", "Waiting"),
            [
                (g.name, f"{g.traffic:.1%}", *map(str, (g.dev, g.held_out, g.waiting)))
                for g in divided
            ],
        )
    notes = [f"Logs with a case nearby: {found.nearby}."] if topics else []
    notes += [f"Warning: {no_dev_case_warning(lacking)}"] if lacking else []
    return CommandResult(document, [shown, *notes])


GROUP = Group(
    "Propose, review and maintain golden cases.",
    [
        *(propose, import_, list_, approve, reject, show, edit, mark),
        *(find, replace, undo_replace, source_changed, retire, restore, rename, refile, sheet),
        *(cut, recut, regress, draft, suggest, scan, vary, weak, strength, coverage),
    ],
)
