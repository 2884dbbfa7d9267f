"""`evalcore verdicts`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from evalcore.cli.invocation import CommandResult, Group, Invocation
from evalcore.cli.options import Encoding, import_reply
from evalcore.files.tables.table import Table
from evalcore.settings import current_user


def import_(
    cli: Invocation,
    file: Annotated[
        Path, Argument(help="A table of id, input, output, and judge_verdict or judge_score.")
    ],
    name: Annotated[str, Option(metavar="RUN", help="What to call these verdicts.")],
    judge: Annotated[str, Option(help="Their judge [default: the column judge_name].")] = "",
    pass_mark: Annotated[
        float | None, Option(metavar="X", help="The lowest score that passes, on the file's scale.")
    ] = None,
    encoding: Encoding = "utf-8",
) -> CommandResult:
    """Import another tool's verdicts, to audit them: of outputs, of their criteria, or of pairs."""
    from evalcore.audit.judge.ratings import PassMark
    from evalcore.audit.judge.verdict_files import import_verdicts

    mark = None if pass_mark is None else PassMark(pass_mark)
    source = Table(file, encoding=encoding)
    return import_reply(cli, import_verdicts(cli.suite, source, name, current_user(), judge, mark))


GROUP = Group("verdicts", "Bring in another tool's verdicts.", [import_])
