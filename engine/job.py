"""Job definitions and their results. Numerical libraries are imported only when a job runs."""

import logging
import sys
import time
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from importlib import import_module
from importlib.metadata import version
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, Self

from .concurrency import raise_if_cancelled
from .schema import Sentence, Summary, TableSchema
from .settings import Settings

if TYPE_CHECKING:
    import pandas as pd

    from .data.dataset import Dataset

logger = logging.getLogger("cofunction")


@dataclass(frozen=True, eq=False)
class Result[SettingsT: Settings, SummaryT: Summary]:
    """A job's output (`summary`, `tables`) and the provenance needed to reproduce it.

    `settings` and `summary` hold plain JSON values, for storage and for the public API.
    `typed_settings` and `typed_summary` are the validated models, for internal use.
    """

    job: Job[SettingsT, SummaryT] = field(repr=False)
    settings: dict[str, Any]
    data: dict[str, Any]
    version: str
    summary: dict[str, Any]
    tables: dict[str, pd.DataFrame] = field(repr=False)

    @property
    def kind(self) -> str:
        return self.job.kind

    @cached_property
    def typed_settings(self) -> SettingsT:
        return self.job.settings.validate_values(**self.settings)

    @cached_property
    def typed_summary(self) -> SummaryT:
        return self.job.summary.model_validate(self.summary)


# A summary holds only JSON values (None, never NaN) and tables only flat columns, so that any
# result can be stored, sent between processes and exported by the same code.
type Tables = dict[str, pd.DataFrame]
type Output = tuple[Summary, Tables]


@dataclass(frozen=True, eq=False)
class Snapshot:
    """A job's state at `progress` in [0, 1]. The final snapshot has progress 1.

    A job yields one after every step, so the output is built only if it is read. `build_output`
    may read the job's mutable state: read a snapshot's output before requesting the next one.
    `detail` is the part of the progress text that changes within a `stage`.
    """

    progress: float
    stage: str
    build_output: Callable[[], Output]
    detail: str = ""
    # Set by `Job.run`: adds the provenance to a JSON summary and its tables.
    create_result: Callable[..., Result] | None = None

    @classmethod
    def from_output(
        cls, progress: float, stage: str, summary: Summary, tables: Tables | None = None
    ) -> Self:
        """Create a snapshot of output that is already built."""
        output = summary, dict(tables or {})
        return cls(progress, stage, lambda: output)

    @property
    def is_final(self) -> bool:
        return self.progress == 1

    @cached_property
    def output(self) -> Output:
        return self.build_output()

    @property
    def summary(self) -> Any:
        return self.output[0]

    @property
    def tables(self) -> Tables:
        return self.output[1]

    @cached_property
    def result(self) -> Result:
        assert self.create_result, "only a snapshot from Job.run has a result"
        return self.create_result(self.summary.model_dump(mode="json"), self.tables)


@dataclass(frozen=True, eq=False)
class Job[SettingsT: Settings, SummaryT: Summary]:
    """The definition of one analysis, shared by the dashboard, exports, CLI and Python API.

    `function` names a generator of snapshots, as "module:function".
    """

    kind: str
    title: str
    settings: type[SettingsT]
    function: str
    summary: type[SummaryT]
    tables: Mapping[str, TableSchema]
    describe_methods: Callable[[Result[SettingsT, SummaryT]], Iterable[Sentence]]
    # Settings for a short run on the sample data that compiles the job's kernels.
    warm_up_settings: Mapping[str, Any] | None = None
    # Whether `function` accepts `checkpoints`, a directory from which it can resume.
    resumable: bool = False
    # Jobs of one family share cached results, so they are scheduled on the same worker if possible.
    family: str = "function"

    def run(
        self, data: Dataset | pd.DataFrame, settings: SettingsT, **options: Any
    ) -> Generator[Snapshot]:
        """Run the job in this process, yielding snapshots. The last one holds the final result."""
        from threadpoolctl import threadpool_limits

        from .data.dataset import Dataset, build_provenance, compute_checksum, compute_fingerprint

        function = resolve_name(self.function)
        if isinstance(data, Dataset):
            settings = settings.resolve_terms(data)
        values = settings.model_dump(mode="json")
        provenance = values, build_provenance(data), version("cofunction")
        if isinstance(data, Dataset):
            if options.get("checkpoints"):
                # Checkpoints are reused only for identical data, settings and version.
                checksum = compute_checksum(self.kind, provenance, compute_fingerprint(data))
                options["checkpoints"] /= checksum[:16]
            data = data.exclude_layers(getattr(settings, "without_layers", ()))
        # Use one thread, because the rounding of parallel sums would break reproducibility.
        # threadpool_limits affects only libraries that are already loaded.
        import_module("scipy.linalg")
        create_result = partial(Result, self, *provenance)
        with threadpool_limits(1), closing(function(data, settings, **options)) as snapshots:
            for snapshot in _log_stages(self.kind, snapshots):
                raise_if_cancelled()
                snapshot = replace(snapshot, create_result=create_result)
                if snapshot.is_final:
                    _ = snapshot.result  # Build it now, while the thread limit applies.
                yield snapshot

    def compute_result(
        self, data: Dataset | pd.DataFrame, settings: SettingsT, **options: Any
    ) -> Result:
        """Run the job to completion, building only the final result."""
        *_, final_snapshot = self.run(data, settings, **options)
        return final_snapshot.result


def _log_stages(kind: str, snapshots: Iterable[Snapshot]) -> Iterator[Snapshot]:
    """Yield `snapshots`, logging each stage's duration when it ends, and then the total."""
    stage = "Preparing"
    start_time = stage_start_time = time.perf_counter()
    for snapshot in snapshots:
        if snapshot.stage != stage or snapshot.is_final:
            now = time.perf_counter()
            logger.info("%s: %s (%.2f s)", kind, stage, now - stage_start_time)
            stage, stage_start_time = snapshot.stage, now
        yield snapshot
    logger.info("%s: Total (%.2f s)", kind, time.perf_counter() - start_time)


class _StderrHandler(logging.Handler):
    """Writes to the current `sys.stderr`, which a progress bar redirects while it is shown."""

    def emit(self, record: logging.LogRecord) -> None:
        print(time.strftime("%H:%M:%S"), self.format(record), file=sys.stderr, flush=True)


def set_verbose_logging(verbose: bool) -> None:
    """Set whether this process writes every job's stages and their durations to stderr."""
    logger.setLevel(logging.INFO if verbose else logging.NOTSET)
    logger.handlers = [_StderrHandler()] if verbose else []
