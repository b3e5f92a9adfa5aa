"""Layout speed against networkx's ForceAtlas2, on subnetworks of yeast STRING physical."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import networkx as nx
import numpy as np
from scipy import sparse

from benchmarks.common import NETWORKS, SpeedRow, measure_time
from cofunction.engine.data.importing.loading import DataFiles, load_dataset
from cofunction.engine.layout import compute_layout

PEER_NAME = "networkx ForceAtlas2"
PEER_DEFAULT_ITERATIONS = 100
# Protein count -> ForceAtlas2 iterations to time. A full run on 6,000 proteins takes minutes.
ITERATIONS_BY_SIZE = {1000: PEER_DEFAULT_ITERATIONS, 6000: 3}


def run_benchmarks(data_directory: Path, quick: bool) -> Iterator[SpeedRow]:
    network = load_dataset(DataFiles(network=data_directory / NETWORKS["physical"])).network
    permutation = np.random.default_rng(0).permutation(len(network))
    for protein_count, iteration_count in ({200: 3} if quick else ITERATIONS_BY_SIZE).items():
        subnetwork = network.extract_subnetwork(np.sort(permutation[:protein_count]))
        compute_layout(subnetwork.adjacency[:100][:, :100])
        seconds, _ = measure_time(partial(compute_layout, subnetwork.adjacency), repeat_count=3)
        note = f"{subnetwork.edge_count:,} edges"
        if iteration_count < PEER_DEFAULT_ITERATIONS:
            note += (
                f"; peer's {PEER_DEFAULT_ITERATIONS} iterations estimated from {iteration_count}"
            )
        peer_seconds = _time_forceatlas2(subnetwork.adjacency, iteration_count)
        yield SpeedRow(
            f"Layout, {len(subnetwork):,} proteins", seconds, PEER_NAME, peer_seconds, note
        )


def _time_forceatlas2(adjacency: sparse.csr_array, iteration_count: int) -> float:
    """Extrapolate from `iteration_count` to the default iterations, counting set-up time once."""
    run_layout = partial(
        nx.forceatlas2_layout, nx.from_scipy_sparse_array(adjacency), weight="weight", seed=0
    )
    setup_seconds, _ = measure_time(partial(run_layout, max_iter=0))
    seconds, _ = measure_time(partial(run_layout, max_iter=iteration_count))
    return setup_seconds + (seconds - setup_seconds) * PEER_DEFAULT_ITERATIONS / iteration_count
