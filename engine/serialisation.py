"""Serialisation of tables as Arrow IPC streams, and migration of older storage formats.

Arrow streams preserve values exactly, and decoding an untrusted one executes no code.
"""

import io
import struct
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import pyarrow as pa

from .errors import InputError

if TYPE_CHECKING:
    import pandas as pd

# Field indices in Arrow's Message.fbs.
MESSAGE_HEADER_FIELD, DICTIONARY_DATA_FIELD, BATCH_COMPRESSION_FIELD = 2, 1, 3


def encode_table(table: pa.Table) -> bytes:
    sink = io.BytesIO()
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table)
    return sink.getvalue()


def decode_table(content: bytes) -> pa.Table:
    """Decode an Arrow stream. Raise ValueError if it is corrupt or could exhaust memory."""
    try:
        if any(map(_is_compressed, pa.ipc.MessageReader.open_stream(content))):
            raise ValueError("content is a compressed Arrow stream; expected no compression")
        table = pa.ipc.open_stream(content).read_all()
        if table.num_rows * table.num_columns > 8 * len(content):
            raise ValueError(
                f"table has {table.num_rows * table.num_columns} cells but only "
                f"{len(content)} bytes; expected at most 8 cells per byte"
            )
        table.validate(full=True)
    except (pa.ArrowException, OSError, struct.error) as error:
        raise ValueError(f"content ({len(content)} bytes) is not a valid Arrow stream") from error
    return table


def _is_compressed(message: pa.ipc.Message) -> bool:
    """Parse the compression field directly: pyarrow hides it, and decompresses without limit."""
    if message.type == "schema":
        return False
    metadata = message.metadata.to_pybytes()
    (root_offset,) = struct.unpack_from("<I", metadata)
    batch_offset = _find_child_table(metadata, root_offset, MESSAGE_HEADER_FIELD)
    if message.type == "dictionary":
        batch_offset = _find_child_table(metadata, batch_offset, DICTIONARY_DATA_FIELD)
    return bool(_find_child_table(metadata, batch_offset, BATCH_COMPRESSION_FIELD))


def _find_child_table(flatbuffer: bytes, table_offset: int, field_index: int) -> int:
    """Return the offset of the table that a FlatBuffers field references, or 0 if it is absent."""
    vtable = table_offset - struct.unpack_from("<i", flatbuffer, table_offset)[0]
    entry_offset = 4 + 2 * field_index
    if entry_offset >= struct.unpack_from("<H", flatbuffer, vtable)[0]:
        return 0
    offset = struct.unpack_from("<H", flatbuffer, vtable + entry_offset)[0]
    field_offset = table_offset + offset
    return field_offset + struct.unpack_from("<I", flatbuffer, field_offset)[0] if offset else 0


@dataclass(frozen=True)
class MigrationChain[T]:
    """The migrations of one storage format: `steps[i]` converts version i + 1 to i + 2."""

    format_name: str
    steps: Sequence[Callable[[T], T]] = ()

    @property
    def current_version(self) -> int:
        return len(self.steps) + 1

    def check_version(self, version: int) -> None:
        if version > self.current_version:
            raise InputError(
                f"This {self.format_name} was made by a newer version of Cofunction. "
                "Upgrade Cofunction to open it."
            )

    def migrate(self, value: T, version: int) -> T:
        self.check_version(version)
        for step in self.steps[max(version, 1) - 1 :]:
            value = step(value)
        return value


class StoredResult(NamedTuple):
    """The input and output of a result's migration steps. `release` is the one that computed it."""

    kind: str
    release: str
    settings: dict[str, Any]
    data: dict[str, Any]
    summary: dict[str, Any]
    tables: dict[str, pd.DataFrame]
