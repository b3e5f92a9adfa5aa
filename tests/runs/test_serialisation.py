import io

import pyarrow as pa
import pytest

from cofunction.engine.serialisation import decode_table, encode_table

SIMPLE_TABLE = pa.table({"number": [1.5, None], "name": ["a", "b"], "nothing": [None, None]})
CATEGORICAL_TABLE = pa.table({"name": pa.array(["a", "b", "a"]).dictionary_encode()})


@pytest.mark.parametrize("table", [SIMPLE_TABLE, CATEGORICAL_TABLE, SIMPLE_TABLE[:0]])
def test_table_round_trips(table):
    assert decode_table(encode_table(table)).equals(table)


@pytest.mark.parametrize("table", [SIMPLE_TABLE, CATEGORICAL_TABLE])
@pytest.mark.parametrize("compression", ["lz4", "zstd"])
def test_compressed_stream_is_rejected(table, compression):
    sink, options = io.BytesIO(), pa.ipc.IpcWriteOptions(compression=compression)
    with pa.ipc.new_stream(sink, table.schema, options=options) as writer:
        writer.write_table(table)
    with pytest.raises(ValueError, match="compressed"):
        decode_table(sink.getvalue())


def test_excessive_cells_per_byte_are_rejected():
    with pytest.raises(ValueError, match="at most 8 cells per byte"):
        decode_table(encode_table(pa.table({"nothing": pa.nulls(1_000_000)})))
