"""End-to-end time and memory of jobs through Python and the command line, and their scaling."""

import multiprocessing
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
import psutil

import cofunction
from benchmarks.common import SpeedRow, measure_time, poll_peak_memory
from benchmarks.complexes_data import (
    build_minimal_dataset,
    build_numbered_network,
    generate_planted_network,
)
from cofunction.engine.data.network import Network
from cofunction.engine.data.sample import EXAMPLE_PARENT, EXAMPLE_TARGET
from cofunction.engine.settings import NetworkFilter

# Chromosome segregation within the cell cycle: not the example used to tune the defaults.
PARENT, TARGET = "GO:0007049", "GO:0007059"
JobFunction = Callable[..., cofunction.Result]
JOBS: dict[str, JobFunction] = {
    "predict": partial(cofunction.predict, target=TARGET),
    "complexes": cofunction.find_complexes,
}
CROSS_EDGE_FRACTION = 0.1
POSITIVE_COUNT = 40


def run_benchmarks(data_directory: Path, quick: bool) -> Iterator[SpeedRow]:
    """Time each job in Python, excluding start-up and loading, and as a complete CLI command."""
    _warm_up()
    for job_name in JOBS:
        for parent in [PARENT] if quick else [PARENT, None]:
            protein_count = len(
                cofunction.load().select_protein_indices(NetworkFilter(parent=parent))
            )
            title = f"{job_name}, {protein_count:,} proteins of the sample"
            yield SpeedRow(
                f"{title}, Python", *_measure_in_subprocess(JOBS[job_name], cofunction.load, parent)
            )
            cli_arguments = [job_name, *(["--parent", parent] if parent else [])]
            cli_arguments += ["--target", TARGET] if job_name == "predict" else []
            seconds, memory_text = _measure_command(cli_arguments)
            yield SpeedRow(f"{title}, command line", seconds, note=memory_text)


def benchmark_scaling(data_directory: Path, quick: bool) -> Iterator[SpeedRow]:
    """Time each job on the full network of the sample, and of interconnected copies of it."""
    for job_name in JOBS:
        for copy_count in [1] if quick else [1, 3, 10]:
            timing = _measure_in_subprocess(
                JOBS[job_name],
                partial(build_replicated_dataset, copy_count),
                PARENT if quick else None,
            )
            yield SpeedRow(f"{job_name}, {copy_count} × the sample", *timing)


def benchmark_dense_network(data_directory: Path, quick: bool) -> Iterator[SpeedRow]:
    """Time each job on a network with as many edges as STRING has at its lowest cut-off."""
    build_dataset = partial(build_dense_dataset, 200_000 if quick else 6_000_000)
    for job_name in JOBS:
        yield SpeedRow(
            f"{job_name}, dense network",
            *_measure_in_subprocess(JOBS[job_name], build_dataset, PARENT if quick else None),
        )


def benchmark_topologies(data_directory: Path, quick: bool) -> Iterator[SpeedRow]:
    """Time prediction on degenerate topologies and on a typical network of 10,000 proteins."""
    base_count = 1_000 if quick else 10_000
    for build_dataset, protein_count in (
        (build_ordinary_dataset, base_count),
        (build_star_dataset, base_count),
        (build_loose_pairs_dataset, base_count),
        (build_loose_pairs_dataset, 10 * base_count),
    ):
        timing = _measure_in_subprocess(
            _predict_from_positives, partial(build_dataset, protein_count), None
        )
        topology = " ".join(build_dataset.__name__.split("_")[1:-1])
        yield SpeedRow(f"predict, {topology}", *timing)


def build_ordinary_dataset(protein_count: int) -> cofunction.Dataset:
    """Build a planted-partition network with the sample's mean degree."""
    return build_minimal_dataset(
        generate_planted_network(protein_count, 8 * protein_count, np.random.default_rng(0))
    )


def build_star_dataset(protein_count: int) -> cofunction.Dataset:
    leaves = np.arange(1, protein_count)
    return build_minimal_dataset(
        build_numbered_network(protein_count, 0 * leaves, leaves, np.ones(len(leaves)))
    )


def build_loose_pairs_dataset(protein_count: int) -> cofunction.Dataset:
    sources = np.arange(0, protein_count, 2)
    return build_minimal_dataset(
        build_numbered_network(protein_count, sources, sources + 1, np.ones(len(sources)))
    )


def build_replicated_dataset(copy_count: int) -> cofunction.Dataset:
    """Replicate the sample, redirecting `CROSS_EDGE_FRACTION` of the edges to a random copy."""
    sample, rng = cofunction.load(), np.random.default_rng(0)
    protein_count, annotations = len(sample.network), sample.require_annotations()
    sources, targets, weights = (
        np.tile(column, copy_count) for column in sample.network.get_edges()
    )
    source_copies = np.repeat(np.arange(copy_count), sample.network.edge_count)
    is_cross_edge = rng.random(len(source_copies)) < CROSS_EDGE_FRACTION
    target_copies = np.where(
        is_cross_edge, rng.integers(copy_count, size=len(source_copies)), source_copies
    )
    proteins = pd.concat([sample.proteins] * copy_count, ignore_index=True)
    proteins["protein"] = proteins["symbol"] = "P" + proteins.index.astype(str)
    rows = [
        annotations.rows.assign(protein=annotations.rows["protein"] + copy_index * protein_count)
        for copy_index in range(copy_count)
    ]
    return cofunction.Dataset(
        "Enlarged sample",
        Network.from_pairs(
            pd.Index(proteins["protein"]),
            sources + source_copies * protein_count,
            targets + target_copies * protein_count,
            weights,
        ),
        proteins,
        sample.ontology,
        replace(annotations, protein_count=len(proteins), rows=pd.concat(rows, ignore_index=True)),
    )


def build_dense_dataset(extra_edge_count: int, protein_count: int = 20_000) -> cofunction.Dataset:
    """Take the first `protein_count` proteins of two sample copies and add weak random edges."""
    base_dataset, rng = build_replicated_dataset(2), np.random.default_rng(0)
    annotations, base_network = (
        base_dataset.require_annotations(),
        base_dataset.network.extract_subnetwork(np.arange(protein_count)),
    )
    weak_edges = (
        *rng.integers(protein_count, size=(2, extra_edge_count)),
        rng.uniform(0.15, 0.4, extra_edge_count),
    )
    edges = map(np.concatenate, zip(base_network.get_edges(), weak_edges, strict=True))
    rows = annotations.rows[annotations.rows["protein"] < protein_count].reset_index(drop=True)
    return replace(
        base_dataset,
        network=Network.from_pairs(base_network.proteins, *edges),
        proteins=base_dataset.proteins[:protein_count],
        annotations=replace(annotations, protein_count=protein_count, rows=rows),
    )


def _predict_from_positives(dataset: cofunction.Dataset, parent: None) -> cofunction.Result:
    return cofunction.predict(
        dataset, positives=list(dataset.network.proteins[1:][:POSITIVE_COUNT])
    )


def _warm_up() -> None:
    """Trigger JIT compilation on a copy of the sample, so that no per-network cache is filled."""
    sample = replace(cofunction.load())
    cofunction.predict(sample, EXAMPLE_TARGET, parent=EXAMPLE_PARENT)
    cofunction.find_complexes(sample, parent=EXAMPLE_PARENT)


def _measure_in_subprocess(
    job: JobFunction, build_dataset: Callable[[], Any], parent: str | None
) -> tuple[Any, ...]:
    """Return the `SpeedRow` fields after the title. A new process isolates the peak memory."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        seconds, note = pool.submit(_measure_job, job, build_dataset, parent).result()
    return seconds, "", None, note


def _measure_job(
    job: JobFunction, build_dataset: Callable[[], Any], parent: str | None
) -> tuple[float, str]:
    _warm_up()
    dataset = build_dataset()
    with ThreadPoolExecutor(1) as pool:
        future = pool.submit(measure_time, partial(job, dataset, parent=parent))
        peak_bytes = poll_peak_memory(psutil.Process(), future.done)
    seconds, result = future.result()
    size_text = f"{result.summary['proteins']:,} proteins, {result.summary['edges']:,} edges"
    convergence_note = "; not converged" if result.summary.get("converged") is False else ""
    return seconds, f"{size_text}; {_format_memory(peak_bytes)}{convergence_note}"


def _measure_command(cli_arguments: list[str]) -> tuple[float, str]:
    with TemporaryDirectory() as output_directory:
        start_time = time.perf_counter()
        command = [sys.executable, "-m", "cofunction", *cli_arguments, "--out", output_directory]
        with psutil.Popen(command, stdout=subprocess.DEVNULL) as process:
            peak_bytes = poll_peak_memory(process, lambda: process.poll() is not None)
        seconds = time.perf_counter() - start_time
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    return seconds, _format_memory(peak_bytes)


def _format_memory(peak_bytes: int) -> str:
    return f"peak {peak_bytes / 1e6:,.0f} MB"
