"""A persistent worker process that executes one cancellable call at a time."""

import ctypes
import logging
import multiprocessing
import os
import platform
import signal
import threading
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection

import pyarrow

from ..concurrency import Cancelled, cancellation_checks
from ..errors import format_error
from ..job import logger, set_verbose_logging
from .progress import Progress

_glibc = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
_M_ARENA_MAX = -8
POLL_INTERVAL_SECONDS = 0.02
# Low enough in priority to keep the dashboard responsive under full load. A higher value would
# starve runs whenever another program is busy.
NICENESS = 2

# A picklable function that a worker calls.
type TaskFunction = Callable[[], object]
type Check = Callable[[], bool]


class WorkerExitedError(Exception):
    """The worker process exited before it returned an outcome."""


class Worker:
    def __init__(self) -> None:
        # "spawn" is the only start method that is both portable and safe with threads.
        context = multiprocessing.get_context("spawn")
        self._connection, child_connection = context.Pipe()
        self._cancel_flag = context.RawValue(ctypes.c_bool)
        arguments = child_connection, self._cancel_flag, logger.isEnabledFor(logging.INFO)
        self._process = context.Process(target=_run_worker_loop, args=arguments, daemon=True)
        with child_connection:
            self._process.start()

    @property
    def is_alive(self) -> bool:
        return self._process.is_alive()

    def call(self, function: TaskFunction, should_cancel: Check, should_kill: Check) -> Progress:
        """Run `function` in the worker, polling `should_cancel` and `should_kill` until it ends."""
        self._cancel_flag.value = False
        with suppress(EOFError, OSError):
            self._connection.send(function)
            while not should_kill():
                if self._connection.poll(POLL_INTERVAL_SECONDS):
                    return self._connection.recv()
                if should_cancel():
                    self._cancel_flag.value = True
        self.terminate()
        raise WorkerExitedError

    def terminate(self) -> None:
        self._process.kill()
        self._process.join()
        self._connection.close()


def _run_worker_loop(connection: Connection, cancel_flag: ctypes.c_bool, verbose: bool) -> None:
    cancellation_checks.set((lambda: cancel_flag.value,))
    set_verbose_logging(verbose)
    if _glibc:  # By default, each thread has a malloc arena that retains its peak size.
        _glibc.mallopt(_M_ARENA_MAX, 1)
    # Ctrl-C sends SIGINT to the entire process group; only the server handles it.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if hasattr(os, "nice"):
        os.nice(NICENESS)
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    with suppress(EOFError, ConnectionError):
        while True:
            connection.send(_execute_task(connection.recv()))
            # Return freed memory to the operating system, which glibc and Arrow otherwise defer.
            pyarrow.default_memory_pool().release_unused()
            if _glibc:
                _glibc.malloc_trim(0)


def _execute_task(function: TaskFunction) -> Progress:
    try:
        return Progress("finished", value=function())
    except Cancelled:
        return Progress("cancelled")
    except Exception as error:
        return Progress("failed", error=format_error(error))


def _exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
