"""Speed of parsing an ontology and a GAF against goatools, and of a human-sized STRING import."""

import contextlib
import gzip
import io
import multiprocessing
import os
import shutil
import tempfile
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import psutil
import pyarrow as pa
from pyarrow import csv

from benchmarks.common import (
    ANNOTATIONS,
    NETWORKS,
    ONTOLOGIES,
    SpeedRow,
    measure_time,
    poll_peak_memory,
)
from cofunction.engine.data.importing.inspection import inspect_file
from cofunction.engine.data.importing.loading import DataFiles, load_dataset
from cofunction.engine.data.importing.protein_lists import read_protein_list
from cofunction.engine.data.sample import load_sample_dataset
from cofunction.engine.data.storage import read_dataset, write_dataset

HUMAN_ROW_COUNT, HUMAN_PROTEIN_COUNT = 13_000_000, 19_700


def run_benchmarks(data_directory: Path, quick: bool) -> Iterator[SpeedRow]:
    with tempfile.TemporaryDirectory() as temporary_directory:
        yield from _benchmark_parsing(
            data_directory, Path(temporary_directory), repeat_count=1 if quick else 3
        )
        yield from _benchmark_list_matching()
        for row_count in (100_000,) if quick else (HUMAN_ROW_COUNT // 10, HUMAN_ROW_COUNT):
            yield _benchmark_import(Path(temporary_directory), row_count)


def _benchmark_parsing(
    data_directory: Path, temporary_directory: Path, repeat_count: int
) -> Iterator[SpeedRow]:
    """Time both parsers on decompressed files, because goatools cannot read gzip."""
    from goatools.anno.gaf_reader import GafReader
    from goatools.obo_parser import GODag

    obo_path, gaf_path = (
        _decompress_file(data_directory / names[2017], temporary_directory)
        for names in (ONTOLOGIES, ANNOTATIONS)
    )
    files = DataFiles(
        network=data_directory / NETWORKS["functional"], annotations=gaf_path, ontology=obo_path
    )

    def read_with_goatools() -> None:
        with contextlib.redirect_stdout(io.StringIO()), contextlib.chdir(temporary_directory):
            GODag(str(obo_path), optional_attrs={"relationship"}, prt=None)
            GafReader(str(gaf_path))

    peer_seconds, _ = measure_time(read_with_goatools, repeat_count)
    note = "GO 2019 and SGD 2017; goatools is spared the synonyms"
    seconds, _ = measure_time(
        lambda: [inspect_file(path, files) for path in (obo_path, gaf_path)], repeat_count
    )
    yield SpeedRow("Reading an ontology and a GAF", seconds, "goatools", peer_seconds, note)
    seconds, dataset = measure_time(lambda: load_dataset(files), repeat_count)
    note = "also reads a network, joins the names and takes checksums"
    yield SpeedRow("Importing them with a network", seconds, "goatools", peer_seconds, note)
    write_dataset(dataset, temporary_directory / "dataset")
    seconds, _ = measure_time(lambda: read_dataset(temporary_directory / "dataset"), repeat_count)
    yield SpeedRow(
        "Reopening that data set", seconds, "goatools", peer_seconds, "goatools reads again"
    )


def _benchmark_list_matching() -> Iterator[SpeedRow]:
    sample = load_sample_dataset()
    symbols = sample.proteins["symbol"].tolist() * 2
    texts = {
        "Matching 500 pasted names": "\n".join(symbols[:500]),
        "Matching a table of 20,000 genes and fold changes": "".join(
            f"{symbol}\t2.60\n" for symbol in symbols[:20_000]
        ),
    }
    sample.match_names(symbols[:1])  # Build the name index before timing.
    for title, text in texts.items():
        yield SpeedRow(title, measure_time(partial(read_protein_list, text, sample), 3)[0])


def _decompress_file(gzip_path: Path, directory: Path) -> Path:
    with gzip.open(gzip_path) as source, (directory / gzip_path.stem).open("wb") as target:
        shutil.copyfileobj(source, target)
    return directory / gzip_path.stem


def _benchmark_import(temporary_directory: Path, row_count: int) -> SpeedRow:
    """Time an import in a subprocess, polling its resident memory."""
    path = temporary_directory / "9606.protein.links.txt"
    _write_string_file(path, row_count)
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        worker = psutil.Process(pool.submit(os.getpid).result())
        future = pool.submit(_time_import, path, temporary_directory / str(row_count))
        peak_bytes = poll_peak_memory(worker, future.done)
    seconds, edge_count = future.result()
    note = (
        f"{edge_count:,} edges; {seconds / row_count * 1e6:.2f} µs a row; "
        f"peak memory {peak_bytes / 1e9:.2f} GB"
    )
    return SpeedRow(f"Importing and saving {row_count:,} STRING rows", seconds, note=note)


def _time_import(path: Path, directory: Path) -> tuple[float, int]:
    def import_and_save() -> int:
        dataset = load_dataset(DataFiles(network=path))
        write_dataset(dataset, directory)
        return dataset.network.edge_count

    return measure_time(import_and_save)


def _write_string_file(path: Path, row_count: int) -> None:
    """Write random pairs as STRING does: in both directions, sorted by the first protein."""
    rng = np.random.default_rng(0)
    sources, targets = rng.integers(HUMAN_PROTEIN_COUNT, size=(2, row_count // 2), dtype=np.int32)
    scores = np.tile(rng.integers(150, 1000, size=row_count // 2, dtype=np.int16), 2)
    first_column, second_column = (
        np.concatenate([sources, targets]),
        np.concatenate([targets, sources]),
    )
    order = np.argsort(first_column, kind="stable")
    names = pa.array([f"9606.ENSP{index:011d}" for index in range(HUMAN_PROTEIN_COUNT)])
    table = pa.table(
        {
            "protein1": pa.DictionaryArray.from_arrays(first_column[order], names),
            "protein2": pa.DictionaryArray.from_arrays(second_column[order], names),
            "combined_score": scores[order],
        }
    )
    write_options = csv.WriteOptions(delimiter=" ", quoting_style="none", quoting_header="none")
    csv.write_csv(table, path, write_options)
