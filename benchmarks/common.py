"""Shared benchmark code: argument parser, public data, time and memory measurement, tables."""

import argparse
import time
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
import psutil

from cofunction.engine.data.dataset import Dataset
from cofunction.engine.data.importing.loading import DataFiles, load_dataset
from cofunction.engine.data.sample import load_sample_dataset

NETWORKS = {
    "functional": "yeast/networks/string_v11.5_functional_gt900_lcc.txt.gz",
    "physical": "yeast/networks/4932.protein.physical.links.v12.0.txt.gz",
}
ANNOTATIONS = {
    2005: "yeast/go/sgd_2005-08-09.gaf.gz",
    2011: "yeast/go/sgd_2011-12-24.gaf.gz",
    2017: "yeast/go/sgd_2017-01-14.gaf.gz",
}
ONTOLOGIES = {
    2005: "ontology/go_2012-01-04.obo.gz",
    2011: "ontology/go_2012-01-04.obo.gz",
    2017: "ontology/go-basic_2019-01-16.obo.gz",
}
MEMORY_POLL_INTERVAL_SECONDS = 0.01


class SpeedRow(NamedTuple):
    """One timing in seconds, with that of a reference implementation (`peer`) if there is one."""

    task: str
    seconds: float
    peer: str = ""
    peer_seconds: float | None = None
    note: str = ""


def build_parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--data", type=Path, required=True, help="directory of public data")
    parser.add_argument("--quick", action="store_true", help="a small trial; not for reporting")
    return parser


def load_yeast(
    data_directory: Path, network: str, year: int, name: str | None = None, **paths: str
) -> Dataset:
    """Load `network` with the GO release of `year`. Paths are relative to `data_directory`."""
    paths |= {"network": network, "annotations": ANNOTATIONS[year], "ontology": ONTOLOGIES[year]}
    files = {input_type: data_directory / path for input_type, path in paths.items()}
    return load_dataset(DataFiles.validate_values(**files), name)


def load_yeast_with_complexes(data_directory: Path, network: str, name: str) -> Dataset:
    """Load a STRING `network` with gene symbols, GO of 2017 and the CYC2008 complexes."""
    aliases = "yeast/ids/4932.protein.info.v12.0.txt.gz"
    complexes = "yeast/complexes/CYC2008_complex.tab.gz"
    return load_yeast(
        data_directory, network, 2017, name, aliases=aliases, known_complexes=complexes
    )


def load_subject_datasets(data_directory: Path) -> list[Dataset]:
    """Load the yeast and human data sets of the protein and hit list benchmarks."""
    network = "yeast/networks/4932.protein.physical.links.detailed.v12.0.txt.gz"
    yeast = load_yeast_with_complexes(data_directory, network, "Yeast, STRING physical")
    return [yeast, load_sample_dataset()]


def poll_peak_memory(process: psutil.Process, is_done: Callable[[], bool]) -> int:
    """Return the maximum resident memory of `process`, in bytes, until `is_done` is true."""
    peak_bytes = 0
    while not is_done():
        peak_bytes = max(peak_bytes, process.memory_info().rss)
        time.sleep(MEMORY_POLL_INTERVAL_SECONDS)
    return peak_bytes


def measure_time(function: Callable[[], Any], repeat_count: int = 1) -> tuple[float, Any]:
    """Call `function` `repeat_count` times; return the minimum wall time and the last result."""
    durations = []
    for _ in range(repeat_count):
        start_time = time.perf_counter()
        result = function()
        durations.append(time.perf_counter() - start_time)
    return min(durations), result


def print_table(title: str, rows: pd.DataFrame | Iterable[Mapping[str, Any]]) -> None:
    table = pd.DataFrame(rows)
    lines = [list(table.columns), ["---"] * table.shape[1], *table.itertuples(index=False)]
    print(f"\n### {title}\n")
    for line in lines:
        print("| " + " | ".join(map(_format_cell, line)) + " |", flush=True)


def _format_cell(value: Any) -> str:
    if pd.isna(value):
        return ""
    if isinstance(value, float):
        return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3f}"
    return str(value)
