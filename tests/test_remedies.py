"""A message names commands and options in a terminal, and controls in the app."""

import ast
import re
from pathlib import Path

from evalcore.core.settings import APP_FOLDER
from tests.support.shell import evalcore

COMMAND_LINE = re.compile(r"(?<![\w-])--[a-z]{2}|[`(]evalcore [a-z]")
NEVER_IN_THE_APP = {
    "evalcore/workspace/demo.py": "Only `evalcore demo` builds it.",
    "evalcore/evals/reports/terminal.py": "It is the terminal's report.",
    "evalcore/evals/runner.py": "These are git's options.",
    "evalcore/formats/baseline.py": "A job reads no baseline that is missing.",
    "evalcore/workspace/sync/repository.py": "These are git's options.",
    "evalcore/workspace/logs/formats/tracing_platforms.py": "It is an option of LangSmith's.",
    "evalcore/workspace/logs/readers/feedback.py": "Only commands parse a scale.",
    "evalcore/workspace/store/workspace.py": "It is for whoever starts the server.",
    "evalcore/ui/login.py": "It is for whoever starts the server.",
}


def command_lines_in(path):
    """List the strings that name a command or option, apart from docstrings and `terminal=`."""
    nodes = list(ast.walk(ast.parse(path.read_text("utf-8"))))
    exempt = {node.value for node in nodes if isinstance(node, ast.Expr)}
    for node in nodes:
        if isinstance(node, ast.keyword) and node.arg == "terminal":
            exempt.update(ast.walk(node))
    texts = (n.value for n in nodes if isinstance(n, ast.Constant) and n not in exempt)
    return [text for text in texts if isinstance(text, str) and COMMAND_LINE.search(text)]


def test_no_message_that_can_reach_the_app_names_a_command_or_an_option():
    paths = [*APP_FOLDER.glob("pages/*.py"), *APP_FOLDER.glob("evalcore/**/*.py")]
    found = {path.relative_to(APP_FOLDER).as_posix(): command_lines_in(path) for path in paths}
    naming = {name: texts for name, texts in found.items() if texts and "/cli/" not in name}
    assert {name: len(texts) for name, texts in naming.items()} == dict.fromkeys(
        NEVER_IN_THE_APP, 1
    ) | {"evalcore/evals/runner.py": 2, "evalcore/workspace/sync/repository.py": 7}, naming


def test_a_command_names_its_option(suite):
    Path("logs.csv").write_bytes("input\nUn café\n".encode("cp1252"))
    assert "state its encoding (--encoding)" in evalcore("logs", "import", "logs.csv").err
