"""Inputs of the complex benchmarks: public data, synthetic networks and a wrapper for C mcl."""

import gzip
import subprocess
import tempfile
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.common import NETWORKS as STRING_NETWORKS
from cofunction.engine.complexes.groups import (
    Groups,
    build_groups,
    deduplicate_groups,
    get_final_groups,
)
from cofunction.engine.complexes.methods.dispatch import run_detector
from cofunction.engine.complexes.pipeline import find_complexes
from cofunction.engine.complexes.settings import ComplexSettings
from cofunction.engine.data.dataset import Dataset
from cofunction.engine.data.importing.loading import DataFiles, load_dataset
from cofunction.engine.data.network import Layer, Network, combine_layers
from cofunction.engine.job import Snapshot
from cofunction.engine.runs.monitoring import throttle_snapshots

NETWORK_PATHS = {
    "Collins": "yeast/complex_networks/collins2007.txt.gz",
    "Krogan core": "yeast/complex_networks/krogan2006_core.txt.gz",
    "BioGRID": "yeast/complex_networks/biogrid_physical_clusterone.txt.gz",
    "Gavin": "yeast/complex_networks/gavin2006_socioaffinities_rescaled.txt.gz",
    "Krogan extended": "yeast/complex_networks/krogan2006_extended.txt.gz",
    "DIP": "yeast/complex_networks/dip_17201.txt.gz",
    "MIPS": "yeast/complex_networks/mips_ppi.txt.gz",
    "STRING physical": STRING_NETWORKS["physical"],
    "Michaelis": "yeast/complex_networks/michaelis2023.DERIVED.tsv.gz",
    "Hein": "human/Hein-2015.txt.gz",
    "hu.MAP": "human/humap1_network.tsv.gz",
}
# The score was fitted on these networks, and --quick uses no others.
TRAINING_NETWORKS = ("Collins", "Krogan core", "BioGRID")
REFERENCE_PATHS = {
    "CYC2008": "yeast/complexes/cyc2008_complexes.txt.gz",
    "SGD": "yeast/complexes/sgd_complexes.txt.gz",
    "MIPS": "yeast/complexes/mips_complexes.txt.gz",
    "NewMIPS": "yeast/complexes/newmips_size3plus.tab.txt.gz",
    "CORUM by symbol": "human/corum_4.1_symbols.DERIVED.txt.gz",
    "CORUM by id": "human/corum_4.1_entrez.DERIVED.txt.gz",
    "IntAct": "yeast/complexes/intact_bionic.DERIVED.txt.gz",
}
YEAST_REFERENCES = ("CYC2008", "SGD", "MIPS")
HUMAN_REFERENCES = {"Hein": ("CORUM by symbol",), "hu.MAP": ("CORUM by id",)}


def load_complex_dataset(
    data_directory: Path, network_name: str, reference_name: str = "CYC2008"
) -> Dataset:
    files = DataFiles(
        network=data_directory / NETWORK_PATHS[network_name],
        known_complexes=data_directory / REFERENCE_PATHS[reference_name],
    )
    return load_dataset(files, network_name)


def load_network_and_references(data_directory: Path, name: str) -> tuple[Network, list[Groups]]:
    """Load the network `name` and its reference sets, restricted to its proteins."""
    network = load_dataset(DataFiles(network=data_directory / NETWORK_PATHS[name]), name).network
    reference_names = HUMAN_REFERENCES.get(name, YEAST_REFERENCES)
    return network, [
        load_reference(data_directory, reference_name, network.proteins)
        for reference_name in reference_names
    ]


def load_reference(data_directory: Path, reference_name: str, proteins: pd.Index) -> Groups:
    with gzip.open(data_directory / REFERENCE_PATHS[reference_name], "rt") as lines:
        members = pd.Series([line.upper().split() for line in lines]).explode()
    protein_indices = proteins.str.upper().str.removeprefix("4932.").get_indexer(members)
    shape = members.index.max() + 1, len(proteins)
    return deduplicate_groups(
        build_groups(
            members.index[protein_indices >= 0], protein_indices[protein_indices >= 0], shape
        ),
        3,
    )


def compute_groups(method: str, network: Network, **settings: object) -> Groups:
    return get_final_groups(
        run_detector(method, network, ComplexSettings.validate_values(**settings))
    )


def run_until_q_values(dataset: Dataset, **settings: object) -> Snapshot:
    """Return the first snapshot that has all q-values, skipping the stability test."""
    validated_settings = ComplexSettings.validate_values(**settings)
    return next(
        snapshot
        for snapshot in throttle_snapshots(find_complexes(dataset, validated_settings))
        if sum(counts.confident is not None for counts in snapshot.summary.methods.values())
        == len(validated_settings.methods)
    )


def extract_groups(tables: dict[str, pd.DataFrame], proteins: pd.Index) -> Groups:
    members, shape = tables["members"], (len(tables["complexes"]), len(proteins))
    return build_groups(members["complex"] - 1, proteins.get_indexer(members["protein"]), shape)


def to_labels(partition: Groups) -> np.ndarray:
    return partition.tocsc().indices


def build_numbered_network(
    protein_count: int, sources: np.ndarray, targets: np.ndarray, weights: object = 1.0
) -> Network:
    proteins = pd.Index([f"P{index}" for index in range(protein_count)])
    return Network.from_pairs(proteins, sources, targets, weights)


def build_minimal_dataset(network: Network) -> Dataset:
    names = pd.DataFrame({"protein": network.proteins, "symbol": network.proteins})
    return Dataset("Made up", network, names.assign(description=""))


def simulate_pull_down(
    network: Network,
    rng: np.random.Generator,
    bait_fraction: float,
    detection_rate: float,
    noise_ratio: float = 0.0,
) -> pd.DataFrame:
    """Sample (bait, prey) pairs: `bait_fraction` of proteins, `detection_rate` of their edges.

    `noise_ratio` false pairs per true pair are added, with log-normal bait and prey propensities.
    """
    sources, targets, _ = network.get_edges()
    baits, preys = np.concatenate([sources, targets]), np.concatenate([targets, sources])
    bait_indices = np.flatnonzero(rng.random(len(network)) < bait_fraction)
    is_detected = np.isin(baits, bait_indices) & (rng.random(len(baits)) < detection_rate)

    def sample_contaminants(proteins: np.ndarray) -> np.ndarray:
        propensities = rng.lognormal(size=len(proteins))
        return rng.choice(
            proteins, int(noise_ratio * is_detected.sum()), p=propensities / propensities.sum()
        )

    baits = np.concatenate([baits[is_detected], sample_contaminants(bait_indices)])
    preys = np.concatenate([preys[is_detected], sample_contaminants(np.arange(len(network)))])
    return pd.DataFrame({"bait": baits, "prey": preys}).query("bait != prey").drop_duplicates()


def build_pull_down_layer(proteins: pd.Index, pairs: pd.DataFrame) -> Layer:
    network = Network.from_pairs(proteins, pairs["bait"], pairs["prey"])
    return Layer("Pull-down", network, "physical", own=True, pull_down=pairs)


def build_layered_dataset(*layers: Layer) -> Dataset:
    return replace(build_minimal_dataset(combine_layers(layers)), layers=layers)


def generate_random_network(
    protein_count: int,
    edge_count: int,
    rng: np.random.Generator,
    *,
    heavy_tailed: bool,
    weighted: bool,
) -> Network:
    """Sample independent edges. With `heavy_tailed`, degrees follow a power law, exponent 2.5."""
    propensities = np.arange(1, protein_count + 1) ** (-2 / 3 if heavy_tailed else 0.0)
    sources, targets = rng.choice(
        protein_count, (2, edge_count), p=propensities / propensities.sum()
    )
    weights = 0.15 + 0.85 * rng.beta(0.6, 1.5, edge_count) if weighted else 1.0
    return build_numbered_network(protein_count, sources, targets, weights)


def iter_random_networks(
    network_count: int, rng: np.random.Generator
) -> Iterator[tuple[str, Network]]:
    """Cycle through the four network types, with 50 to 2,000 proteins and mean degree 3 to 40."""
    for index in range(network_count):
        heavy_tailed, weighted = bool(index & 1), bool(index & 2)
        protein_count, degree = np.exp(rng.uniform(np.log([50, 3]), np.log([2_000, 40])))
        kind = ("heavy-tailed" if heavy_tailed else "uniform") + ", weighted" * weighted
        edge_count = int(protein_count * degree / 2)
        yield (
            kind,
            generate_random_network(
                int(protein_count), edge_count, rng, heavy_tailed=heavy_tailed, weighted=weighted
            ),
        )


def generate_planted_network(
    protein_count: int, edge_count: int, rng: np.random.Generator
) -> Network:
    """Plant weighted complexes of consecutive proteins; about half of the edges are random."""
    complex_size = max(edge_count // protein_count, 8) * 2
    sources, random_targets = rng.integers(protein_count, size=(2, 2 * edge_count))
    internal_targets = np.minimum(
        sources // complex_size * complex_size + rng.integers(complex_size, size=2 * edge_count),
        protein_count - 1,
    )
    targets = np.where(rng.random(2 * edge_count) < 0.55, internal_targets, random_targets)
    pairs = pd.unique(
        (np.minimum(sources, targets) * protein_count + np.maximum(sources, targets))[
            sources != targets
        ]
    )
    sources, targets = np.divmod(pairs[:edge_count], protein_count)
    return build_numbered_network(
        protein_count, sources, targets, rng.uniform(0.3, 1, len(sources))
    )


def run_c_mcl(
    network: Network, inflation: float, thread_count: int = 1
) -> tuple[float, np.ndarray]:
    """Run the C program mcl and return its wall time in seconds, including I/O, and its labels."""
    with tempfile.TemporaryDirectory() as directory:
        edge_path, cluster_path = Path(directory, "edges.abc"), Path(directory, "clusters.txt")
        pd.DataFrame(dict(enumerate(network.get_edges()))).to_csv(
            edge_path, sep="\t", header=False, index=False
        )
        options = ["--abc", "-I", str(inflation), "-te", str(thread_count), "-o", str(cluster_path)]
        start_time = time.perf_counter()
        subprocess.run(["mcl", str(edge_path), *options], check=True, capture_output=True)
        elapsed_seconds = time.perf_counter() - start_time
        lines = cluster_path.read_text().splitlines()
    # Isolated proteins are absent from the edge list, so each keeps a unique label.
    labels = len(lines) + np.arange(len(network))
    for label, line in enumerate(lines):
        labels[list(map(int, line.split()))] = label
    return elapsed_seconds, labels
