"""Many independent calls to one model, outside a run."""

import asyncio
from collections.abc import Sequence
from pathlib import Path

from evalcore.core.errors import CannotMeasureError
from evalcore.core.progress import Progress, silent
from evalcore.core.settings import Settings
from evalcore.models.chat.base import Request
from evalcore.models.chat.caller import Caller, open_caller
from evalcore.models.chat.failures import CallError, RunStoppedError
from evalcore.models.threads import run_sync


def ask_all(
    model: str,
    requests: Sequence[Request],
    settings: Settings,
    workspace: Path,
    progress: Progress = silent,
    step: str = "Writing",
) -> list[str | CallError]:
    """Send independent requests to a model, and return each reply's text or its error.

    This is for work outside a run. Replies are cached, so calling it again resumes.
    """
    done = 0

    async def ask(caller: Caller, request: Request) -> str | CallError:
        nonlocal done
        try:
            reply = (await caller.ask(model, request)).reply
        except CallError as error:
            return error
        finally:
            done += 1
            progress(step, done, len(requests))
        if reply.flaw or reply.refused or not reply.text.strip():
            return CallError(reply.flaw or "The model gave no answer.")
        return reply.text.strip()

    async def ask_each() -> list[str | CallError]:
        async with open_caller(settings.overriding(run={"batch": False}), workspace) as caller:
            caller.connect(model)
            return await asyncio.gather(*(ask(caller, request) for request in requests))

    if not requests:
        return []
    progress("Getting the model ready", 0, 1)
    try:
        return run_sync(ask_each())
    except RunStoppedError as error:
        raise CannotMeasureError(str(error)) from None
