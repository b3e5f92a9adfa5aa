"""A task queue served by a pool of worker processes."""

import math
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from ..errors import format_error
from .progress import Progress
from .worker import Check, TaskFunction, Worker, WorkerExitedError
from .workspace import INTERRUPTED_MESSAGE

# Time that a cancelled task has to stop cooperatively before its worker is killed. It must
# cover one step of a job, because a new worker has to reload its kernels and data.
CANCEL_TIMEOUT_SECONDS = 5.0
WORKER_KILLED_MESSAGE = (
    "The process doing this work was ended from outside, most often for lack of memory. "
    "Try again, with a smaller parent term or network if it happens twice."
)


@dataclass(eq=False)
class Task:
    """A queued call. `function` runs in a worker; the callbacks run in the server process."""

    id: str
    function: TaskFunction
    on_end: Callable[[Progress], None]
    on_start: Callable[[], None] = lambda: None
    dataset_id: str = ""
    family: str = ""
    # A task that must end before this one starts.
    dependency: Task | None = None
    is_done: bool = False
    on_cold_worker: bool = False
    # Set on cancellation: the monotonic time at which the worker is killed if still running.
    kill_deadline: float = math.inf

    @property
    def is_cancelled(self) -> bool:
        return self.kill_deadline < math.inf


@dataclass(eq=False)
class _WorkerSlot:
    """A replaceable worker process, preferred for jobs in `families`."""

    families: list[str]
    warm_ups: list[TaskFunction]
    warm_up_index: int = 0
    worker: Worker | None = None
    is_idle: bool = True
    is_warming_up: bool = False
    dataset_ids: set[str] = field(default_factory=set)

    @property
    def is_warm(self) -> bool:
        return self.warm_up_index == len(self.warm_ups)


class WorkerPool:
    """Workers with the families in `warm_ups` assigned round-robin, so caches are not duplicated.

    After `warm_up_delay_seconds`, an idle worker runs its families' warm-ups. If `warm_ups` is
    None, each worker is terminated after its task to free its memory.
    """

    def __init__(
        self,
        worker_count: int,
        warm_ups: Mapping[str, Sequence[TaskFunction]] | None = None,
        warm_up_delay_seconds: float = 0.0,
    ) -> None:
        self._reuses_workers, warm_ups = warm_ups is not None, warm_ups or {}
        self._warm_up_start_time = time.monotonic() + warm_up_delay_seconds
        self._condition = threading.Condition()
        self._is_closed = False
        self._queue: list[Task] = []
        self._slots: list[_WorkerSlot] = []
        for index in range(worker_count):
            families = list(warm_ups)[index::worker_count]
            functions = [function for family in families for function in warm_ups[family]]
            self._slots.append(_WorkerSlot(families, functions))
        self._threads = [
            threading.Thread(target=self._run_slot_loop, args=(slot,), daemon=True)
            for slot in self._slots
        ]
        for thread in self._threads:
            thread.start()

    @property
    def is_ready(self) -> bool:
        return all(slot.is_warm for slot in self._slots)

    def is_waiting_for_warm_up(self, task: Task) -> bool:
        slot = self._select_slot(task)
        return slot is not None and slot.is_warming_up

    def submit_task(self, task: Task) -> None:
        with self._condition:
            self._queue.append(task)
            self._condition.notify_all()

    def get_queue_position(self, task: Task) -> int | None:
        """Return the number of tasks queued before `task`, or None if it is not queued."""
        with self._condition:
            return self._queue.index(task) if task in self._queue else None

    def cancel_task(self, task: Task) -> None:
        with self._condition:
            task.kill_deadline = min(task.kill_deadline, time.monotonic() + CANCEL_TIMEOUT_SECONDS)
            if task not in self._queue:
                return
            self._queue.remove(task)
            task.is_done = True
            self._condition.notify_all()
        task.on_end(Progress("cancelled"))

    def evict_dataset(self, dataset_id: str) -> None:
        """Restart the idle workers that have loaded `dataset_id`, to free their memory."""
        with self._condition:
            for slot in self._slots:
                if slot.is_idle and dataset_id in slot.dataset_ids:
                    self._terminate_worker(slot)
            self._condition.notify_all()

    def close(self) -> None:
        with self._condition:
            self._is_closed = True
            self._condition.notify_all()
        for thread in self._threads:
            thread.join()

    def _run_slot_loop(self, slot: _WorkerSlot) -> None:
        while not self._is_closed:
            if task := self._wait_for_task(slot):
                self._execute_task(slot, task)
            elif slot.is_warming_up:
                self._run_warm_up(slot)
        self._terminate_worker(slot)

    def _execute_task(self, slot: _WorkerSlot, task: Task) -> None:
        task.on_start()
        outcome = self._call_worker(slot, task.function, lambda: task.is_cancelled, task)
        if not self._reuses_workers:
            self._terminate_worker(slot)
        with self._condition:
            slot.is_idle, task.is_done = True, True
            self._condition.notify_all()
        task.on_end(outcome)

    def _run_warm_up(self, slot: _WorkerSlot) -> None:
        """Run the next warm-up. A queued task pre-empts it, and it is restarted afterwards."""
        warm_up = slot.warm_ups[slot.warm_up_index]
        outcome = self._call_worker(slot, warm_up, lambda: bool(self._find_next_task(slot)), None)
        # Do not retry a failed warm-up, which could loop forever; a real task reports the error.
        slot.warm_up_index += outcome.status != "cancelled"

    def _wait_for_task(self, slot: _WorkerSlot) -> Task | None:
        """Block until a task is available. Return None if a warm-up is due or the pool closes."""
        with self._condition:
            slot.is_idle, slot.is_warming_up = True, False
            while not self._is_closed:
                if task := self._find_next_task(slot):
                    self._queue.remove(task)
                    if slot.worker and not slot.worker.is_alive:
                        self._terminate_worker(slot)
                    slot.is_idle, task.on_cold_worker = False, not slot.is_warm
                    slot.dataset_ids.add(task.dataset_id)
                    self._condition.notify_all()
                    return task
                remaining_delay = self._warm_up_start_time - time.monotonic()
                if not slot.is_warm and remaining_delay <= 0:
                    slot.is_idle, slot.is_warming_up = False, True
                    return None
                self._condition.wait(remaining_delay if remaining_delay > 0 else None)
        return None

    def _find_next_task(self, slot: _WorkerSlot) -> Task | None:
        return next((task for task in list(self._queue) if self._select_slot(task) is slot), None)

    def _select_slot(self, task: Task) -> _WorkerSlot | None:
        if task.dependency and not task.dependency.is_done:
            return None
        slots = [slot for slot in self._slots if slot.is_idle or slot.is_warming_up]
        slots = [slot for slot in slots if task.family in slot.families] or slots
        return max(slots, key=lambda slot: slot.is_idle, default=None)

    def _call_worker(
        self, slot: _WorkerSlot, function: TaskFunction, should_cancel: Check, task: Task | None
    ) -> Progress:
        """Call `function` for `task`, or for a warm-up, which has no deadline, if that is None."""

        def should_kill() -> bool:
            return self._is_closed or (task is not None and time.monotonic() > task.kill_deadline)

        try:
            slot.worker = slot.worker or Worker()
            return slot.worker.call(function, should_cancel, should_kill)
        except WorkerExitedError:
            self._terminate_worker(slot)
        except Exception as error:  # The slot's thread must survive, or the task never completes.
            return Progress("failed", error=format_error(error))
        if task and task.is_cancelled:
            return Progress("cancelled")
        if self._is_closed:
            return Progress("interrupted", error=INTERRUPTED_MESSAGE)
        return Progress("failed", error=WORKER_KILLED_MESSAGE)

    def _terminate_worker(self, slot: _WorkerSlot) -> None:
        if slot.worker:
            slot.worker.terminate()
        with self._condition:
            slot.worker, slot.warm_up_index, slot.dataset_ids = None, 0, set()
