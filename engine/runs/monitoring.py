"""Which snapshots of a running job are displayed, and with what time estimate."""

import time
from collections.abc import Callable, Iterable, Iterator

from ..job import Snapshot

Clock = Callable[[], float]
MIN_INTERVAL_SECONDS = 0.1
# Ratio of computation time to the time spent building and publishing a snapshot.
WORK_TO_UPDATE_RATIO, MAX_UPDATE_COST_SECONDS = 6, 0.5
BACKOFF_FRACTION, MAX_BACKOFF_SECONDS = 0.2, 1.0
# An ETA is shown once progress has been measured for this long, and only if it is this large.
MIN_SAMPLE_SECONDS, MIN_ETA_SECONDS = 5, 20


def throttle_snapshots(
    snapshots: Iterable[Snapshot], clock: Clock = time.monotonic
) -> Iterator[Snapshot]:
    """Yield the first snapshot of each stage, the final one, and otherwise one per interval.

    The interval grows with the consumer's time per snapshot and with the total elapsed time.
    """
    start_time = due_time = clock()
    stage = None
    for snapshot in snapshots:
        yield_time = clock()
        if yield_time >= due_time or snapshot.stage != stage or snapshot.is_final:
            yield snapshot
            stage, now = snapshot.stage, clock()
            cost_delay = WORK_TO_UPDATE_RATIO * min(now - yield_time, MAX_UPDATE_COST_SECONDS)
            backoff = min(BACKOFF_FRACTION * (now - start_time), MAX_BACKOFF_SECONDS)
            due_time = now + max(MIN_INTERVAL_SECONDS, cost_delay, backoff)


class StageFormatter:
    """Formats one job's stages with the remaining time, extrapolated linearly from its progress.

    Timing starts at the first non-zero progress, to exclude compilation and loading.
    """

    def __init__(self, clock: Clock = time.monotonic) -> None:
        self._clock = clock
        self._start_time = self._start_progress = 0.0

    def format_stage(self, snapshot: Snapshot) -> str:
        text = f"{snapshot.stage}: {snapshot.detail}" if snapshot.detail else snapshot.stage
        if not self._start_progress:
            self._start_time, self._start_progress = self._clock(), snapshot.progress
        elapsed = self._clock() - self._start_time
        if elapsed < MIN_SAMPLE_SECONDS or snapshot.progress <= self._start_progress:
            return text
        seconds = elapsed * (1 - snapshot.progress) / (snapshot.progress - self._start_progress)
        if seconds < MIN_ETA_SECONDS:
            return text
        eta = f"{seconds / 60:.0f} min" if seconds >= 90 else f"{round(seconds, -1):.0f} s"
        return f"{text} (about {eta} left)"
