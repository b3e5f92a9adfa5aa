"""Refit the recommended method's score, and print the values for constants.py.

Training uses only Collins, Krogan core and BioGRID, with derived copies that simulate other network
types: pull-downs, an unweighted network, and one weighted by the sources of each edge.
"""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from scipy import sparse
from sklearn.linear_model import LogisticRegression

from benchmarks.common import build_parser
from benchmarks.complexes_data import (
    TRAINING_NETWORKS,
    YEAST_REFERENCES,
    load_network_and_references,
    load_reference,
    simulate_pull_down,
)
from cofunction.engine.complexes.constants import MIN_MATCH_JACCARD
from cofunction.engine.complexes.evaluation import compute_max_jaccard
from cofunction.engine.complexes.groups import count_members
from cofunction.engine.complexes.methods.recommended import (
    generate_candidates,
    grow_candidates,
    select_candidates,
)
from cofunction.engine.complexes.scoring import NormalisedNetwork, compute_features
from cofunction.engine.data.network import Layer, Network, combine_layers

# (network name, bait_fraction, detection_rate, noise_ratio) for `simulate_pull_down`.
PULL_DOWN_DESIGNS = (
    ("Collins", 0.4, 0.8, 0.7),
    ("BioGRID", 0.3, 0.8, 0.0),
    ("BioGRID", 0.7, 0.5, 0.0),
)
SOURCE_WEIGHTS = {"Collins": 0.8, "Krogan core": 0.8, "BioGRID": 0.3}


def main() -> None:
    data_directory = build_parser(__doc__).parse_args().data
    networks, examples = [], []
    for network in iter_training_networks(data_directory):
        normalised_network = NormalisedNetwork.from_network(network)
        reference = [
            load_reference(data_directory, reference_name, network.proteins)
            for reference_name in YEAST_REFERENCES
        ]
        reference = sparse.vstack(reference, format="csr")
        networks.append((normalised_network, reference))
        # The coefficients are fitted on the clipped weighting and reused for the sharpened one.
        clipped_network = normalised_network.weightings[0]
        groups = grow_candidates(clipped_network)
        examples.append(
            (
                groups,
                compute_features(groups, clipped_network),
                compute_max_jaccard(groups, reference),
            )
        )
    all_groups, all_features, all_jaccard = zip(*examples, strict=True)

    # Cubing the Jaccard index favours exact matches. Each network has equal total weight, and large
    # groups, which have many near-duplicates, are down-weighted.
    sample_weights = [
        1 / count_members(groups) / np.sum(1 / count_members(groups)) for groups in all_groups
    ]
    _, *weights = fit_logistic(
        np.vstack(all_features),
        np.concatenate(all_jaccard) ** 3,
        np.concatenate(sample_weights),
    )
    print("DENSITY_WEIGHT, BOUNDARY_WEIGHT, SPARSITY_WEIGHT =", ", ".join(map(str, weights)))

    scores, match_labels = [], []
    for normalised_network, reference in networks:
        groups = generate_candidates(normalised_network)
        group_scores = np.max(
            [
                compute_features(groups, weighting) @ weights
                for weighting in normalised_network.weightings
            ],
            axis=0,
        )
        rows = select_candidates(groups, group_scores)
        scores.extend(group_scores[rows])
        match_labels.extend(compute_max_jaccard(groups[rows], reference) >= MIN_MATCH_JACCARD)
    calibration = fit_logistic(
        np.c_[scores], np.array(match_labels, dtype=float), np.ones(len(scores))
    )
    print("MATCH_INTERCEPT, MATCH_SLOPE =", ", ".join(map(str, calibration)))


def iter_training_networks(data_directory: Path) -> Iterator[Network]:
    networks = {
        name: load_network_and_references(data_directory, name)[0] for name in TRAINING_NETWORKS
    }
    yield from networks.values()
    yield networks["Krogan core"].replace_weights(1.0)
    rng = np.random.default_rng(0)
    for name, *design in PULL_DOWN_DESIGNS:
        pairs = simulate_pull_down(networks[name], rng, *design)
        network = Network.from_pairs(networks[name].proteins, pairs["bait"], pairs["prey"])
        yield network.extract_subnetwork(np.flatnonzero(network.degree))
    proteins = networks["BioGRID"].proteins
    for network in networks.values():
        proteins = proteins.union(network.proteins)
    layers = []
    for name, network in networks.items():
        sources, targets, weights = network.get_edges()
        protein_indices = proteins.get_indexer(network.proteins)
        weights = weights * SOURCE_WEIGHTS[name]
        layers.append(
            Layer(
                name,
                Network.from_pairs(
                    proteins, protein_indices[sources], protein_indices[targets], weights
                ),
            )
        )
    yield combine_layers(layers)


def fit_logistic(
    features: np.ndarray, targets: np.ndarray, sample_weights: np.ndarray
) -> list[float]:
    """Return the intercept and coefficients of a logistic regression on soft targets in [0, 1]."""
    weights = (
        np.concatenate([targets * sample_weights, (1 - targets) * sample_weights])
        / sample_weights.mean()
    )
    outcomes = np.repeat([1, 0], len(targets))
    model = LogisticRegression(alpha=1e-3, tol=1e-8).fit(
        np.vstack([features] * 2), outcomes, weights
    )
    return np.round([*model.intercept_, *model.coef_[0]], 2).tolist()


if __name__ == "__main__":
    main()
