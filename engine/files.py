"""Atomic file operations: an interruption leaves a file in either its old or its new state."""

import os
import secrets
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

STAGING_PATTERN = ".*.draft"
RETRY_DELAYS_SECONDS = (0.01, 0.05, 0.2, 0.5, 1.0)
STALE_AGE_SECONDS = 3600


def generate_id() -> str:
    return secrets.token_hex(8)


@contextmanager
def write_atomically(directory: Path) -> Iterator[Path]:
    """Yield a staging directory, and on success fsync its files and move them into `directory`."""
    # tempfile is unsuitable: on Windows its files keep owner-only permissions after a move.
    staging_directory = _generate_staging_path(directory)
    staging_directory.mkdir()
    try:
        yield staging_directory
        for path in filter(Path.is_file, staging_directory.rglob("*")):
            with retry_on_permission_error(path.open, "rb+") as file:
                os.fsync(file.fileno())
        _move_contents(staging_directory, directory)
    finally:
        shutil.rmtree(staging_directory, ignore_errors=True)


def write_bytes_atomically(path: Path, content: bytes) -> None:
    with write_atomically(path.parent) as staging_directory:
        (staging_directory / path.name).write_bytes(content)


def remove_directory(path: Path) -> None:
    """Rename the directory `path` atomically to a hidden name, then delete it."""
    hidden_path = retry_on_permission_error(path.rename, _generate_staging_path(path.parent))
    shutil.rmtree(hidden_path, ignore_errors=True)


def remove_stale_files(directory: Path, pattern: str = STAGING_PATTERN) -> None:
    """Delete entries matching `pattern` unmodified for `STALE_AGE_SECONDS`; newer may be in use."""
    for path in list(directory.glob(pattern)):
        with suppress(OSError):
            modified_time = max(entry.stat().st_mtime for entry in (path, *path.glob("*")))
            if time.time() - modified_time > STALE_AGE_SECONDS:
                (shutil.rmtree if path.is_dir() else Path.unlink)(path)


def retry_on_permission_error[T](operation: Callable[..., T], *args: Any) -> T:
    """Call `operation` with retries: on Windows, a reader or virus scanner can lock a file."""
    for delay in RETRY_DELAYS_SECONDS:
        with suppress(PermissionError):
            return operation(*args)
        time.sleep(delay)
    return operation(*args)


def _move_contents(source: Path, target: Path) -> None:
    for path in list(source.iterdir()):
        if path.is_dir() and (target / path.name).is_dir():
            _move_contents(path, target / path.name)
        else:
            retry_on_permission_error(path.replace, target / path.name)


def _generate_staging_path(directory: Path) -> Path:
    return directory / STAGING_PATTERN.replace("*", generate_id())
