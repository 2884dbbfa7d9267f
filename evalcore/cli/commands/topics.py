"""`evalcore topics`."""

from dataclasses import asdict
from typing import Annotated

import typer

from evalcore.cli.invocation import CommandResult, Group, Invocation, Seed
from evalcore.core.console import table


def build(
    cli: Invocation,
    topics: Annotated[
        int | None, typer.Option(min=1, max=2000, help="How many [default: the logs decide].")
    ] = None,
    model: Annotated[
        str | None,
        typer.Option(help="Any sentence-transformers model [default: the last, or minilm-fast]."),
    ] = None,
    seed: Seed = 0,
    namer: Annotated[
        str | None, typer.Option(metavar="MODEL", help="A chat model that names the topics.")
    ] = None,
    exact: Annotated[
        bool, typer.Option("--exact", help="Give every message to the encoder, however many.")
    ] = False,
) -> CommandResult:
    """Cluster the logs into topics and themes. Names that people gave are kept."""
    from evalcore.workspace.topics.api import MULTILINGUAL, TopicOptions

    options = TopicOptions(model or cli.suite.topics.last_options().model, topics, seed, exact)
    cli.suite.using(settings=cli.settings.overriding(topics={"namer": namer})).topics.build(options)
    if advice := cli.suite.topics.encoder_advice():
        cli.progress.say(f"{advice} Add --model {MULTILINGUAL}", "yellow")
    return list_(cli)


def update(cli: Invocation) -> CommandResult:
    """Give new logs their topics, leaving the old ones as they are."""
    cli.suite.topics.update()
    return list_(cli)


def drift(
    cli: Invocation,
    since: Annotated[
        int | None, typer.Option(help="The first import that counts as new [default: the newest].")
    ] = None,
) -> CommandResult:
    """List the topics that are new or growing in the latest logs."""
    update(cli)
    shifts = cli.suite.topics.drift(since)
    rows = [(s.topic.name, s.change, str(s.before), str(s.now)) for s in shifts]
    document = [
        {"id": s.topic.id, "name": s.topic.name, "change": s.change}
        | {"before": s.before.value, "now": s.now.value, "new_logs": s.now.hits}
        for s in shifts
    ]
    shown = table(("Topic", "Change", "Before", "Now"), rows)
    return CommandResult(document, [shown if shifts else "No topic is new or growing."])


def list_(cli: Invocation) -> CommandResult:
    """List the topics, busiest first."""
    from evalcore.workspace.topics.display import topics_summary

    topics = cli.suite.topics.list()
    rows = [
        (str(t.id), f"{t.name} (ignored)" if t.ignored else t.name, t.theme, f"{t.size:,}")
        for t in topics
    ]
    is_listed = cli.suite.categories.exist()
    shown = table(("Id", "Topic", "Category" if is_listed else "Theme", "Logs"), rows)
    return CommandResult(
        list(map(asdict, topics)), [shown, f"{topics_summary(topics, is_listed)}."]
    )


def edit(
    cli: Invocation,
    topic: Annotated[int, typer.Argument(help="The topic's id.")],
    name: Annotated[str | None, typer.Option(help="Its new name.")] = None,
    theme: Annotated[
        str | None,
        typer.Option("--theme", "--category", help="The theme or category to move it to."),
    ] = None,
    ignore: Annotated[
        bool | None, typer.Option("--ignore/--include", help="Whether proposals leave it out.")
    ] = None,
) -> CommandResult:
    """Rename a topic, move it to another theme, or ignore it."""
    new_ids = cli.suite.topics.edit(topic, name=name, theme=theme, ignored=ignore)
    return _after_edit(cli, new_ids)


def merge(
    cli: Invocation,
    into: Annotated[int, typer.Argument(help="The id of the topic that stays.")],
    others: Annotated[list[int], typer.Argument(help="The ids of those that join it.")],
) -> CommandResult:
    """Merge topics."""
    return _after_edit(cli, cli.suite.topics.merge(into, others))


def _after_edit(cli: Invocation, new_ids: list[str]) -> CommandResult:
    from evalcore.workspace.cases.display import new_ids_line

    if new_ids:
        cli.progress.say(new_ids_line(new_ids))
    cli.suite.categories.reclassify()
    return list_(cli)


GROUP = Group("Find out what people ask about.", [build, update, list_, edit, merge, drift])
