"""`evalcore audit` and `evalcore verdicts`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Literal

from rich.console import RenderableType
from typer import Argument, Option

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
from evalcore.core.console import plain, table
from evalcore.core.disk import read_text, write_atomically
from evalcore.core.errors import InputError
from evalcore.core.settings import Scale
from evalcore.core.text import count, shorten
from evalcore.formats.tables.table import Table


def blind_spots(
    cli: Invocation,
    file: Annotated[
        Path | None, Argument(help="A golden file [default: the suite's cases].")
    ] = None,
    judge: Annotated[
        str | None, Option(metavar="MODEL", help="[default: the judge of evalcore.toml]")
    ] = None,
    size: Annotated[int, Option(min=1, help="How many cases to plant faults in.")] = 20,
) -> CommandResult:
    """Send a judge planted faults, padded answers and rewordings, and say which kinds it misses."""
    from evalcore.evals.scorers.scorer import ScorerSetup
    from evalcore.evals.strength.measurement import probes_of
    from evalcore.formats.golden import load_cases
    from evalcore.workspace.audits.api import choose_probes
    from evalcore.workspace.audits.display import MISSES, blind_spot_summary

    settings = cli.settings.overriding(judge={"model": judge})
    if file:
        probes = choose_probes(probes_of(load_cases(file), ScorerSetup(settings.judge)), size)
    else:
        probes = cli.suite.using(settings=settings).audits.blind_spot_probes(size)
    found = cli.suite.using(settings=settings).audits.find_blind_spots(probes)
    rows = [(MISSES[kind], str(rate)) for kind, rate in found.misses.items()]
    shown = table(("The judge", f"In {count(len(probes), 'case')}"), rows)
    return CommandResult(found.to_json(), [shown, "", plain(blind_spot_summary(found), "bold")])


def pairs_result(cli: Invocation, name: str) -> CommandResult:
    """Report on a pairwise audit."""
    from evalcore.workspace.audits.display import between_reviewers, pair_facts

    found = cli.suite.audits.pair_report(name)
    shown: list[RenderableType] = [
        f"{name}: {count(found.total, 'pair')}, {found.labelled:,} labelled."
    ]
    for each in found.judges:
        shown += ["", plain(each.name, "bold")]
        shown += [f"{label}: {line}" for label, line in pair_facts(each).items()]
    if found.reviewers:
        shown += ["", f"Between reviewers: {between_reviewers(found.reviewers)}"]
    return CommandResult(found.to_json(), shown)


Run = Annotated[str, Argument(help="A stored run's number, or the name of imported verdicts.")]
Criterion = Annotated[str | None, Option(metavar="NAME", help="One of the judge's criteria.")]


def sample(
    cli: Invocation,
    run: Run,
    size: Annotated[int, Option(min=1, help="The whole sample's size. A larger one extends it.")],
    seed: Seed = 0,
    out: Annotated[Path | None, Option(help="Write it as a .csv or .xlsx file to label.")] = None,
) -> CommandResult:
    """Draw a random sample to label blind."""
    from evalcore.formats.sheets import format_of
    from evalcore.workspace.audits.api import has_labels

    form = out and format_of(out.name)
    if out:
        cli.suite.audits.require_sheet(run)
    if out and out.is_file() and has_labels(Table(out)):
        raise InputError(f"{out} has labels in it. Write the sample to another file.")
    drawn = cli.suite.audits.draw_sample(run, size, seed)
    if out and form:
        write_atomically(out, cli.suite.using(reviewer=None).audits.blind_sheet(run, form))
    where = f"in {out}, and run `evalcore audit label`" if out else "in the app, or add --out FILE"
    # An item's chance of being drawn would give away its verdict.
    return CommandResult(
        [{"id": name} for name in drawn],
        [f"The sample has {count(len(drawn), 'item')}. Label it {where}."],
    )


def label(
    cli: Invocation,
    run: Run,
    file: Annotated[
        Path,
        Argument(
            help="A table of id, label or rating, and optionally criterion, reviewer and note."
        ),
    ],
    reviewer: Annotated[str, Option(help="Your name, for the rows that have no reviewer.")] = "",
    scale: Annotated[
        str | None, Option(metavar="LOW-HIGH", help="The worst and the best rating, such as 1-4.")
    ] = None,
    pass_from: Annotated[
        float | None, Option(metavar="N", help="The lowest rating that passes.")
    ] = None,
    pairs: Pairs = None,
    encoding: Encoding = "utf-8",
) -> CommandResult:
    """Import reviewers' labels: pass, fail or unsure, or ratings on a scale."""
    from evalcore.workspace.audits.api import PassThreshold
    from evalcore.workspace.logs.api import Scale

    mark = None
    if scale is not None and pass_from is not None:
        mark = PassThreshold(pass_from, Scale.parse(scale))
    elif scale is not None or pass_from is not None:
        raise InputError("Ratings need both options, as in --scale 1-4 --pass-from 3.")
    source = Table(file, encoding=encoding)
    audits = cli.suite.using(reviewer=reviewer).audits
    return import_reply(cli, audits.import_labels(run, source, mark, mapping=parse_mapping(pairs)))


def report(cli: Invocation, run: Run, criterion: Criterion = None) -> CommandResult:
    """Say whether the judge can be trusted, and correct its pass rate."""
    from evalcore.workspace.audits.display import (
        criteria_rows,
        measure_summary,
        report_facts,
        reviewer_rows,
    )

    if cli.suite.audits.is_pair_audit(run):
        return pairs_result(cli, run)
    found = cli.suite.audits.report(_open_audit(cli, run), criterion)
    counts = [(verdict, *map(str, row.values())) for verdict, row in found.counts.items()]
    categories = [
        (
            name,
            str(each.labelled),
            measure_summary(each, "agreement"),
            str(each.corrected or "not known"),
        )
        for name, each in found.by_category.items()
    ]
    shown = [table(("Judge", "People: pass", "fail", "unsure", "tie"), counts)]
    if len(categories) > 1:
        shown.append(table(("Category", "Labels", "Agreement", "Corrected rate"), categories))
    for rows in filter(None, [criteria_rows(found), reviewer_rows(found)]):
        shown.append(table(list(rows[0]), (list(row.values()) for row in rows)))
    facts = (f"{name}: {line}" for name, line in report_facts(found).items())
    return CommandResult(
        found.to_json(), [*shown, "", *facts, "", plain(found.trust.advice, "bold")]
    )


def disagreements(cli: Invocation, run: Run) -> CommandResult:
    """List the disagreements that are not settled."""
    found = cli.suite.audits.disagreements(_open_audit(cli, run))
    shown = [
        line
        for each in found
        for line in (
            f"{each.id} {each.criterion or ''}",
            *(f"  {v.by}: {v.verdict}. {shorten(v.reason)}" for v in each.views),
        )
    ]
    document = [
        {
            "id": d.id,
            "criterion": d.criterion,
            "kinds": d.kinds,
            "views": list(map(asdict, d.views)),
        }
        for d in found
    ]
    return CommandResult(document, [*shown, f"{count(len(found), 'disagreement')}."])


def settle(
    cli: Invocation,
    run: Run,
    id_: Annotated[str, Argument(metavar="ID", help="The verdict's id.")],
    ruling: Annotated[
        Literal["judge-wrong", "label-wrong", "rubric-unclear", "expected-outdated"], Argument()
    ],
    reviewer: Reviewer,
    note: Annotated[str, Option(help="Why.")] = "",
    label: Annotated[
        Literal["pass", "fail", "unsure"] | None,
        Option(help="The right label, for the last two rulings [default: the reviewers']."),
    ] = None,
    criterion: Criterion = None,
) -> CommandResult:
    """Settle a disagreement. The judge's verdict is kept with the ruling."""
    reopened = cli.suite.using(reviewer=reviewer).audits.settle(
        _open_audit(cli, run), id_, ruling, note, label, criterion=criterion
    )
    shown = f"{id_} is settled{', and its case waits for revision' if reopened else ''}."
    return CommandResult({"settled": id_, "reopened": reopened}, [shown])


def second_opinion(
    cli: Invocation, run: Run, judge: Annotated[str, Option(metavar="MODEL", help="Who gives it.")]
) -> CommandResult:
    """Have a second judge grade every output. Items on which the judges differ join the queue."""
    summary = cli.suite.audits.ask_second_judge(_open_audit(cli, run), judge)
    return CommandResult({"summary": summary}, [summary])


def try_(
    cli: Invocation,
    run: Run,
    judge: Annotated[str | None, Option(metavar="MODEL", help="Another model.")] = None,
    rubric: Annotated[Path | None, Option(help="A file to replace the commonest rubric.")] = None,
    instructions: Annotated[Path | None, Option(help="A file of further instructions.")] = None,
    scale: Annotated[Scale | None, Option(help="Another scale.")] = None,
    pass_mark: Annotated[float | None, Option(help="Another pass mark, from 0 to 1.")] = None,
    examples: Annotated[int, Option(help="Settled labels to show it, and to leave out.")] = 0,
    criterion: Criterion = None,
    reword: Annotated[
        str | None,
        Option(
            metavar="MODEL", help="A hosted model that writes the rubric from settled mistakes."
        ),
    ] = None,
) -> CommandResult:
    """Try another judge on the settled labels, and see what it fixes and breaks."""
    from evalcore.workspace.audits.api import JudgeCandidate
    from evalcore.workspace.audits.display import tryout_summary

    files = {"rubric": rubric, "instructions": instructions}
    texts = {name: read_text(path).strip() for name, path in files.items() if path}
    candidate = JudgeCandidate().override(
        model=judge,
        scale=scale,
        pass_mark=pass_mark,
        examples=examples,
        criterion=criterion,
        **texts,
    )
    if reword and rubric:
        raise InputError("Give either --rubric or --reword.")
    done = cli.suite.audits.try_judge(_open_audit(cli, run), candidate, reword)
    if reword:
        cli.progress.say(f"The new wording: {done.candidate.rubric}")
    flips = {"fixed": [o.id for o in done.fixed], "broken": [o.id for o in done.broken]}
    shown = [f"{word} {name}" for word, names in flips.items() for name in names]
    document = flips | {
        "number": done.number,
        "rubric": done.candidate.rubric,
        "measured": len(done.measured),
        "difference": asdict(done.difference),
    }
    return CommandResult(
        document, [*shown, tryout_summary(done), f"To adopt it: evalcore audit adopt {done.number}"]
    )


def adopt(
    cli: Invocation,
    tryout: Annotated[int, Argument(help="The tryout's number.")],
    dry_run: DryRun = False,
) -> CommandResult:
    """Write a judge that was tried into evalcore.toml, and its wording into a shared criterion."""
    chosen = next((each for each in cli.suite.audits.tryouts() if each.number == tryout), None)
    if chosen is None:
        raise InputError(f"There is no tryout {tryout}.")
    if dry_run:
        cli.progress.say("A dry run, so nothing is saved.")
        done = cli.suite.audits.preview_adoption(chosen)
    else:
        done = cli.suite.audits.adopt(chosen)
    facts = {name: getattr(done, name) for name in ("diff", "criterion", "approved", "waiting")}
    return CommandResult({"summary": " ".join(done.lines)} | facts, [done.diff, *done.lines])


def record(
    cli: Invocation,
    out: Annotated[Path, Option(help="Write the HTML report here.")],
    number: Annotated[
        int | None, Option(help="The audit [default: the last that is signed].")
    ] = None,
) -> CommandResult:
    """Write the report of a signed quarterly audit."""
    number = number or next(
        (audit.number for audit in cli.suite.quarterly.list() if audit.signed), None
    )
    if number is None:
        raise InputError("No quarterly audit is signed yet. Do one in the app.")
    write_atomically(out, cli.suite.quarterly.html_report(number).encode())
    return CommandResult(
        {"number": number, "file": str(out)}, [f"The report of audit {number} is in {out}."]
    )


def _open_audit(cli: Invocation, run: str) -> str:
    """Open the run's audit, and return the run's name."""
    cli.suite.audits.open(run)
    return run


GROUP = Group(
    "Audit the judge, and fetch the quarterly record.",
    [
        *(sample, label, report, disagreements, settle, second_opinion),
        *(try_, adopt, blind_spots, record),
    ],
)


def import_(
    cli: Invocation,
    file: Annotated[
        Path, Argument(help="A table of input, output, and judge_verdict or judge_score.")
    ],
    name: Annotated[str, Option(metavar="RUN", help="What to call these verdicts.")],
    judge: Annotated[str, Option(help="Their judge [default: the column judge_name].")] = "",
    pass_mark: Annotated[
        float | None, Option(metavar="X", help="The lowest score that passes, on the file's scale.")
    ] = None,
    pairs: Pairs = None,
    encoding: Encoding = "utf-8",
) -> CommandResult:
    """Import another tool's verdicts, to audit them: of outputs, of their criteria, or of pairs."""
    from evalcore.workspace.audits.api import PassThreshold

    mark = None if pass_mark is None else PassThreshold(pass_mark)
    source = Table(file, encoding=encoding)
    report = cli.suite.audits.import_verdicts(
        source, name, judge, mark, mapping=parse_mapping(pairs)
    )
    return import_reply(cli, report)


VERDICTS_GROUP = Group("Bring in another tool's verdicts.", [import_])
