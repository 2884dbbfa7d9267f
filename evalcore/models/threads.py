"""Running blocking code from async code, and async code from blocking code."""

import asyncio
import contextvars
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import Any, TypeVar

T = TypeVar("T")


def _start_daemon_thread(work: Callable[[], T]) -> Future[T]:
    """Run `work` in a new daemon thread, and return the future of its result."""
    future: Future[T] = Future()
    future.set_running_or_notify_cancel()

    def run() -> None:
        try:
            future.set_result(work())
        except StopIteration as error:  # An asyncio future can't hold this exception.
            future.set_exception(RuntimeError(repr(error)))
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=contextvars.copy_context().run, args=[run], daemon=True).start()
    return future


class _DaemonExecutor(ThreadPoolExecutor):
    """Runs `asyncio.to_thread` work in threads that the end of a run doesn't wait for."""

    def submit(self, fn: Callable[..., T], /, *args: Any, **kwargs: Any) -> Future[T]:
        return _start_daemon_thread(partial(fn, *args, **kwargs))


def _run_in_new_loop(coroutine: Coroutine[Any, Any, T]) -> T:
    """Run a coroutine in a new event loop whose worker threads are daemons."""
    with asyncio.Runner() as runner:
        runner.get_loop().set_default_executor(_DaemonExecutor())
        return runner.run(coroutine)


async def in_thread(work: Callable[[], T]) -> T:
    """Await `work` in a daemon thread, so that work which hangs can't block the process's exit."""
    return await asyncio.wrap_future(_start_daemon_thread(work))


def run_sync(coroutine: Coroutine[Any, Any, T]) -> T:
    """Run a coroutine to completion, even if an event loop is running, as in a notebook."""
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        pass
    else:
        return _run_in_other_thread(coroutine)
    return _run_in_new_loop(coroutine)


def run_at_once(coroutine: Coroutine[Any, Any, T]) -> T:
    """Run a coroutine that never suspends, without the cost of an event loop."""
    try:
        coroutine.send(None)
    except StopIteration as end:
        result: T = end.value
        return result
    coroutine.close()
    raise RuntimeError(f"{coroutine} needs an event loop.")


def _run_in_other_thread(coroutine: Coroutine[Any, Any, T]) -> T:
    """Run a coroutine in another thread's event loop, and cancel it on Ctrl-C."""
    running: Future[asyncio.Task[T]] = Future()

    async def main() -> T:
        task = asyncio.create_task(coroutine)
        running.set_result(task)
        return await task

    outcome = _start_daemon_thread(lambda: _run_in_new_loop(main()))
    try:
        return outcome.result()
    except KeyboardInterrupt:
        task = running.result()
        task.get_loop().call_soon_threadsafe(task.cancel)
        raise
