"""Speed of complex detection against the C program mcl, and its scaling with network size."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from sklearn.metrics import adjusted_rand_score

from benchmarks.common import SpeedRow, measure_time
from benchmarks.complexes_data import (
    NETWORK_PATHS,
    TRAINING_NETWORKS,
    build_minimal_dataset,
    build_numbered_network,
    compute_groups,
    generate_planted_network,
    load_complex_dataset,
    run_c_mcl,
    run_until_q_values,
    to_labels,
)
from cofunction.engine.complexes.pipeline import find_complexes
from cofunction.engine.complexes.settings import ComplexSettings
from cofunction.engine.concurrency import THREAD_COUNT
from cofunction.engine.data.dataset import Dataset
from cofunction.engine.data.sample import load_sample_dataset
from cofunction.engine.runs.monitoring import throttle_snapshots

PAGE_METHODS = ("byy-bmf", "mcl", "recommended")
INFLATION = ComplexSettings().inflation
PEER_NAME = f"C mcl, the quicker of 1 and {THREAD_COUNT} threads"


def run_benchmarks(data_directory: Path, quick: bool) -> Iterator[SpeedRow]:
    # Warm up, to exclude JIT compilation.
    time_stages(load_complex_dataset(data_directory, "Collins"), methods=PAGE_METHODS)
    for name in (
        TRAINING_NETWORKS[:2] if quick else ("Gavin", "Krogan extended", "DIP", "STRING physical")
    ):
        dataset = load_complex_dataset(data_directory, name)
        mcl_row = compare_with_c_mcl(dataset)
        yield mcl_row
    stage_seconds = time_stages(dataset)
    for stage, title in (
        ("members", "before q-values"),
        ("q-values", "with q-values"),
        ("all", "with stability too"),
    ):
        yield SpeedRow(
            f"Default complexes {title}, {dataset.name}",
            stage_seconds[stage],
            PEER_NAME,
            mcl_row.peer_seconds,
        )
    yield SpeedRow(
        f"The whole command with --method mcl, {name}",
        time_command(data_directory / NETWORK_PATHS[name]),
        PEER_NAME,
        mcl_row.peer_seconds,
    )
    yield from benchmark_sample(quick)
    yield from benchmark_scaling(quick)


def time_command(network_path: Path) -> float:
    """Return the wall time of the CLI command, including start-up, q-values and stability."""
    with tempfile.TemporaryDirectory() as directory:
        options = ["--method", "mcl", "--network", str(network_path), "--out", directory]
        command = [sys.executable, "-m", "cofunction", "complexes", *options]
        return measure_time(partial(subprocess.run, command, check=True, capture_output=True), 2)[0]


def compare_with_c_mcl(dataset: Dataset) -> SpeedRow:
    network = dataset.network
    repeat_count = 3 if network.edge_count < 50_000 else 1
    peer_runs = [
        run_c_mcl(network, INFLATION, thread_count)
        for thread_count in sorted({1, THREAD_COUNT}) * repeat_count
    ]
    peer_seconds, peer_labels = min(peer_runs, key=lambda run: run[0])
    seconds, groups = measure_time(partial(compute_groups, "mcl", network), repeat_count)
    rand_index = adjusted_rand_score(peer_labels, to_labels(groups))
    title = f"MCL, {dataset.name} ({network.edge_count:,} edges)"
    return SpeedRow(
        title, seconds, PEER_NAME, peer_seconds, f"adjusted Rand index {rand_index:.3f}"
    )


def time_stages(dataset: Dataset, **settings: object) -> dict[str, float]:
    """Return the seconds until every method has members, until q-values, and until completion."""
    validated_settings = ComplexSettings.validate_values(**settings)
    stage_seconds, start_time = {}, time.perf_counter()
    # Copy the data set, so that no cache entry applies.
    for snapshot in throttle_snapshots(find_complexes(replace(dataset), validated_settings)):
        elapsed_seconds, method_counts = time.perf_counter() - start_time, snapshot.summary.methods
        if len(method_counts) == len(validated_settings.methods):
            stage_seconds.setdefault("members", elapsed_seconds)
            if all(counts.confident is not None for counts in method_counts.values()):
                stage_seconds.setdefault("q-values", elapsed_seconds)
    return {**stage_seconds, "all": elapsed_seconds}


def benchmark_sample(quick: bool) -> Iterator[SpeedRow]:
    sample = load_sample_dataset()
    annotations = sample.require_annotations()
    parent = str(annotations.ontology.ids[np.abs(annotations.member_counts - 1_000).argmin()])
    cases = [
        ("MCL", ("mcl",), parent),
        ("Recommended", ("recommended",), parent),
        ("Three methods", PAGE_METHODS, parent),
        ("Three methods", PAGE_METHODS, None),
    ]
    for title, methods, parent_id in cases[: 2 if quick else None]:
        protein_count = len(sample.select_protein_indices(ComplexSettings(parent=parent_id)))
        stage_seconds = time_stages(sample, methods=methods, parent=parent_id)
        note = f"the whole result in {stage_seconds['all']:.1f} s"
        yield SpeedRow(
            f"{title} to members, {protein_count:,} sample proteins",
            stage_seconds["members"],
            note=note,
        )


def benchmark_scaling(quick: bool) -> Iterator[SpeedRow]:
    rng = np.random.default_rng(7)
    sizes = [(14_000, 110_000), (140_000, 1_100_000), (20_000, 6_000_000)]
    for protein_count, edge_count in [(1_400, 11_000)] if quick else sizes:
        dataset = build_minimal_dataset(generate_planted_network(protein_count, edge_count, rng))
        title = f"Default complexes with q-values, {protein_count:,} proteins, {edge_count:,} edges"
        yield SpeedRow(title, measure_time(partial(run_until_q_values, dataset))[0])
    gene_count = 300 if quick else 2_500
    modules = rng.normal(size=(50, 30))[np.arange(gene_count) % 50]
    correlations = np.abs(np.corrcoef(modules + rng.normal(size=(gene_count, 30))))
    pairs = np.triu_indices(gene_count, 1)
    stage_seconds = time_stages(
        build_minimal_dataset(build_numbered_network(gene_count, *pairs, correlations[pairs]))
    )
    yield SpeedRow(
        f"Default complexes, the whole result, all pairs of {gene_count:,} genes",
        stage_seconds["all"],
    )
