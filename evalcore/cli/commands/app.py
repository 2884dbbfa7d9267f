"""The commands that start a server: `evalcore app`, `evalcore demo` and `evalcore mcp`."""

import os
import runpy
import socket
import sys
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from evalcore.cli.invocation import CommandResult, Invocation
from evalcore.core.access import NO_LOGIN, is_loopback
from evalcore.core.errors import InputError
from evalcore.core.settings import APP_FOLDER, CONFIG_NAME

ADDRESS = "127.0.0.1"
USUAL_PORTS = range(8501, 8601)
DEMO_WORKSPACE = Path(".demo")

Port = Annotated[
    int | None, typer.Option(min=1, max=65535, help="[default: the first free one from 8501]")
]
NoBrowser = Annotated[bool, typer.Option("--no-browser", help="Don't open a browser.")]


def app(
    cli: Invocation,
    port: Port = None,
    no_browser: NoBrowser = False,
    address: Annotated[str, typer.Option(help="0.0.0.0 serves other machines too.")] = ADDRESS,
    host: Annotated[
        list[str] | None, typer.Option(help="A name by which browsers reach this server.")
    ] = None,
    without_login: Annotated[
        bool, typer.Option("--without-login", help="Let anyone who can reach it change anything.")
    ] = False,
) -> CommandResult:
    """Open the app. By default it listens on this machine only."""
    _ = cli.suite  # Report a bad workspace or bad settings here, rather than on every page.
    is_shared = bool(host) or not is_loopback(address)
    if is_shared and not (cli.settings.login or without_login):
        raise InputError(
            "Other machines could reach this server, and it has no login. Add [login] to "
            "evalcore.toml, or give --without-login."
        )
    free = next((n for n in ([port] if port else USUAL_PORTS) if _is_free(address, n)), None)
    if free is None:
        raise InputError(
            f"Can't listen on {address}:{port or USUAL_PORTS[0]}. Choose another --port."
        )
    environment = {"EVALCORE_WORKSPACE": str(cli.folder), "EVALCORE_SUITE": cli.suite_name}
    environment |= _config_variable(cli)
    environment |= {NO_LOGIN: "1"} if without_login else {}
    hosts = [*(host or (["*"] if is_shared else [])), "localhost", ADDRESS]
    options = [f"--server.allowedHosts={name}" for name in hosts]
    options += [f"--server.address={address}", f"--server.port={free}"]
    if no_browser:
        options.append("--server.headless=true")
    url = f"http://{address}:{free}"
    return CommandResult(
        {"url": url, "workspace": str(cli.folder)},
        [f"evalcore is starting at {url}. Ctrl+C stops it."],
        afterwards=lambda: _serve(options, environment),
    )


def demo(
    cli: Invocation,
    port: Port = None,
    no_browser: NoBrowser = False,
    no_app: Annotated[bool, typer.Option("--no-app", help="Only fill the workspace.")] = False,
) -> CommandResult:
    """Open the app on a sample workspace, by default ./.demo."""
    from evalcore.jobs.manager import Jobs

    cli.workspace = cli.workspace or DEMO_WORKSPACE
    overview = cli.suite.overview
    is_complete, cli.config = overview.start_demo(), cli.folder / CONFIG_NAME
    if not is_complete:
        cli.progress.say("Setting up the demo. The first time, this downloads a few small models.")
    if no_app:
        overview.fill_with_demo()
        return CommandResult({"workspace": str(cli.folder)}, [f"The demo is in {cli.workspace}."])
    server, jobs = app(cli, port, no_browser), Jobs.of(cli.suite)
    if not (is_complete or any(job.is_running for job in jobs.list(["demo"]))):
        os.environ.update(_config_variable(cli))
        jobs.start(partial(overview.fill_with_demo))
    return server


def mcp(cli: Invocation) -> CommandResult:
    """Serve a coding agent over stdio, with the Model Context Protocol."""
    from evalcore.mcp.server import build_server

    os.environ.update(_config_variable(cli))
    server = build_server(cli.suite)
    with redirect_stdout(cli.stdout):
        server.run()
    return CommandResult({}, [])


def _config_variable(cli: Invocation) -> dict[str, str]:
    """Return the environment variable that gives `--config` to pages and jobs."""
    return {"EVALCORE_CONFIG": str(cli.config.resolve())} if cli.config else {}


def _serve(options: list[str], environment: dict[str, str]) -> None:
    """Run Streamlit's command line in this process, until a signal stops it.

    Without a child process, signals and exit codes need no forwarding, and a kill leaves no server
    running. Unlike `st.App`, the command reads the `.streamlit/` folder next to the script.
    """
    os.environ.update(environment)
    if not sys.flags.safe_path:
        del sys.path[0]  # Under `python -m`, a user's pandas.py would hide the real one.
    sys.argv = ["streamlit", "run", str(APP_FOLDER / "app.py"), *options]
    runpy.run_module("streamlit", run_name="__main__")


def _is_free(address: str, port: int) -> bool:
    try:
        socket.create_server((address, port)).close()
    except OSError:
        return False
    return True
