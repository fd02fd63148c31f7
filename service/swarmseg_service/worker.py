"""A process that runs one task at a time, and can be killed without harm to the server."""

import multiprocessing
import os
import signal
import threading
import time
import traceback
from collections.abc import Callable
from multiprocessing.process import BaseProcess
from typing import Any

from swarmseg.errors import InputError, one_line
from swarmseg.progress import Progress, silent

_REPORT_SECONDS = 0.1


class Died(Exception):
    """The process ended during the task."""


class Fault(Exception):
    """The task raised what bad input should not cause. The arguments are one line, and the traceback."""


class Worker:
    def __init__(self) -> None:
        self._process: BaseProcess | None = None
        self._pipe: Any = None

    @property
    def alive(self) -> bool:
        return bool((process := self._process) and process.is_alive())

    def run(
        self, task: Callable[..., Any], *arguments: Any, progress: Progress = silent, seconds: float | None = None
    ) -> Any:
        """Call `task(*arguments, progress)` in the process, which is started if need be. One caller at a time.

        The process is killed if it gives no sign for `seconds`.
        """
        if not self.alive:
            self._start()
        try:
            self._pipe.send((task, arguments))
            while self._pipe.poll(seconds):
                kind, value = self._pipe.recv()
                if kind == "returned":
                    return value
                if kind == "raised":
                    if not isinstance(value, InputError):
                        self.kill()  # After running out of memory, above all on a GPU, a fresh start is safest.
                    raise value
                progress(*value)
        except (EOFError, ConnectionError):
            pass
        raise Died(f"The worker process died (exit status {self.kill()}); it may have run out of memory.")

    def kill(self) -> int | None:
        """End the process, which frees its memory at once. Any thread may call this."""
        if process := self._process:
            process.kill()
            process.join()
        return process.exitcode if process else None

    def _start(self) -> None:
        context = multiprocessing.get_context("spawn")
        self._pipe, far_end = context.Pipe()
        process = context.Process(target=_serve, args=(far_end,), daemon=True)
        process.start()
        far_end.close()
        self._process = process


def _serve(pipe: Any) -> None:
    # Ctrl-C and a service manager's stop reach the whole group; the server decides what becomes of the job.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    threading.Thread(target=_die_with_server, daemon=True).start()
    if hasattr(os, "nice"):  # So that the server answers promptly while every core is at work.
        os.nice(5)
    reported = 0.0

    def progress(doing: str, done: float) -> None:
        nonlocal reported
        if time.monotonic() - reported >= _REPORT_SECONDS:
            reported = time.monotonic()
            pipe.send(("progress", (doing, done)))

    while True:
        try:
            task, arguments = pipe.recv()
        except (EOFError, ConnectionError):
            return
        try:
            pipe.send(("returned", task(*arguments, progress)))
        except InputError as error:
            pipe.send(("raised", error))
        except MemoryError:
            pipe.send(("raised", Fault("The worker ran out of memory.", traceback.format_exc())))
        except Exception as error:
            pipe.send(("raised", Fault(one_line(error), traceback.format_exc())))


def _die_with_server() -> None:
    if server := multiprocessing.parent_process():
        server.join()
        os._exit(1)
