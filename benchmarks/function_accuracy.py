"""Accuracy, consistency and false positive rate of the default model on held-out terms.

pairs: cross-validation, and whether the ROC curve and g describe the probabilities.
null: the rate at which random labels are classified as informative.
"""

from collections import deque
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.linear_model import LogisticRegression

from benchmarks.common import NETWORKS, build_parser, load_yeast, print_table
from benchmarks.function_terms import TermPair, format_ratio_of_means, sample_term_pairs
from cofunction.engine.data.dataset import Dataset
from cofunction.engine.function.evaluation.cross_validation import CrossValidation
from cofunction.engine.function.evaluation.permutation_test import (
    TermEvaluator,
    run_permutation_test,
)
from cofunction.engine.function.jobs.predict_term import predict_term
from cofunction.engine.function.settings import MAX_P_VALUE, PredictSettings
from cofunction.engine.function.task import build_prediction_task
from cofunction.engine.job import Snapshot

DEFAULT_METHOD = "Recommended model"
# Selected from 0.1, 1, 10 and 100 on the tuning terms.
INVERSE_PENALTY = {"Logistic, adjacency rows": 1.0, "Logistic, embedding": 10.0}

Row = dict[str, Any]


def run_prediction(dataset: Dataset, **settings: Any) -> Snapshot:
    return deque(predict_term(dataset, PredictSettings(**settings)), 1)[0]


def compute_logistic_ap(
    validation: CrossValidation, features: np.ndarray | sparse.csr_array, inverse_penalty: float
) -> float:
    is_positive, scores = validation.task.is_positive, np.zeros(len(validation.folds))
    for fold in np.unique(validation.folds):
        is_held_out = validation.folds == fold
        training_indices = np.flatnonzero(~is_held_out & validation.task.is_labelled)
        model = LogisticRegression(alpha=1 / inverse_penalty, max_iter=1000)
        model.fit(features[training_indices], is_positive[training_indices])
        scores[is_held_out] = model.decision_function(features[np.flatnonzero(is_held_out)])
    return validation.evaluator.rank_scores(scores).average_precision


def evaluate_pair(dataset: Dataset, pair: TermPair) -> Row:
    result = run_prediction(dataset, **pair._asdict())
    row = result.tables["methods"].set_index("method")["average_precision"].to_dict()
    paper_result = run_prediction(dataset, model="paper", **pair._asdict())
    row["Published model"] = paper_result.summary.average_precision
    settings = PredictSettings(**pair._asdict())
    validation = CrossValidation(build_prediction_task(dataset, settings), settings)
    features = dataset.network.adjacency, validation.task.full_network.embedding
    for (name, inverse_penalty), feature_matrix in zip(
        INVERSE_PENALTY.items(), features, strict=True
    ):
        row[name] = compute_logistic_ap(
            validation, feature_matrix[validation.task.protein_indices], inverse_penalty
        )
    table = result.tables["predictions"]
    non_members = table[table["status"] != "annotated"]
    scopes = {
        "everywhere": non_members,
        "in the parent": non_members.query("scope == 'subnetwork'"),
    }
    for name, rows in scopes.items():
        correlation = rows["probability"].corr(rows["heldout_probability"], method="spearman")
        row[f"Check: rank correlation {name}"] = correlation
    implied_g = non_members["probability"].sum() / table["probability"].sum()
    row["Check: g drawn over g implied"] = result.summary.parameters.g.mean / implied_g
    return row | {"Check: informative": float(result.summary.informative)}


def benchmark_pairs(data_directory: Path, network_name: str, is_quick: bool) -> None:
    dataset = load_yeast(data_directory, NETWORKS[network_name], 2011)
    term_pairs = sample_term_pairs(dataset, "reporting", 3 if is_quick else 40)
    rows = pd.DataFrame([evaluate_pair(dataset, pair) for pair in term_pairs])
    checks = rows.filter(like="Check: ")
    methods = rows.columns.drop(list(checks))
    print_table(
        f"Ten-fold cross-validation, {len(rows)} parent and child pairs, {network_name} network",
        (
            {
                "Method": method,
                "Mean average precision": rows[method].mean(),
                "Ours over it": format_ratio_of_means(rows[DEFAULT_METHOD], rows[method]),
            }
            for method in methods
        ),
    )
    summary = checks.agg(["min", "mean", "max"]).T.reset_index(names="Quantity")
    print_table(f"The same runs, {network_name} network", summary)


def sample_null_members(dataset: Dataset, pair: TermPair, kind: str, seed: int) -> tuple[str, ...]:
    """Sample a protein set of the target's size, uniformly or weighted by a power of degree."""
    task, rng = (
        build_prediction_task(dataset, PredictSettings(**pair._asdict())),
        np.random.default_rng(seed),
    )
    degrees = task.network.degree, dataset.network.degree[task.protein_indices]
    weights = (degrees[seed % 2] + 1.0) ** (0 if kind == "shuffled" else 1 + seed // 2 % 2)
    sampled_indices = rng.choice(
        len(weights), task.is_positive.sum(), False, weights / weights.sum()
    )
    return tuple(task.network.proteins[sampled_indices])


def iter_null_prediction_rows(dataset: Dataset, set_count: int) -> Iterator[Row]:
    term_pairs = sample_term_pairs(dataset, "reporting", 40)
    for kind in "shuffled", "degree only":
        informative_count = 0
        for seed in range(set_count):
            pair = term_pairs[seed // 4 % len(term_pairs)]
            members = sample_null_members(dataset, pair, kind, seed)
            settings = PredictSettings(parent=pair.parent, positives=members)
            task = build_prediction_task(dataset, settings)
            informative_count += run_permutation_test(task, settings).informative
        yield {"Labels": kind, "Sets": set_count, "Called informative": informative_count}


def iter_null_term_rows(dataset: Dataset, set_count: int) -> Iterator[Row]:
    """Yield the false positive counts without a parent, on sets of 10 to 300 proteins."""
    rng, is_characterised = (
        np.random.default_rng(0),
        dataset.require_annotations().has_aspect_annotation("biological_process"),
    )
    evaluator, protein_indices = (
        TermEvaluator(dataset, is_characterised, min_weight=0.0),
        np.arange(len(is_characterised)),
    )
    for kind, power in ("shuffled", 0), ("degree only", 1), ("squared degree only", 2):
        weights = is_characterised * (dataset.network.degree + 1.0) ** power
        sizes = np.geomspace(10, 300, set_count).astype(int)
        sets = [rng.choice(protein_indices, size, False, weights / weights.sum()) for size in sizes]
        members = sparse.csc_array(
            np.transpose([np.isin(protein_indices, protein_set) for protein_set in sets])
        )
        p_values = evaluator.evaluate_members(members)["permutation_p"]
        informative_count = int((p_values <= MAX_P_VALUE).sum())
        yield {
            "Labels": f"{kind}, in the whole network",
            "Sets": set_count,
            "Called informative": informative_count,
        }


def benchmark_null_labels(data_directory: Path, network_name: str, is_quick: bool) -> None:
    dataset = load_yeast(data_directory, NETWORKS[network_name], 2011)
    rows = [
        *iter_null_prediction_rows(dataset, 2 if is_quick else 200),
        *iter_null_term_rows(dataset, 1000),
    ]
    print_table(f"Labels without a signal, {network_name} network", rows)


PARTS = {"pairs": benchmark_pairs, "null": benchmark_null_labels}


def main() -> None:
    parser = build_parser(__doc__)
    parser.add_argument("--part", choices=PARTS, help="one part; by default all")
    parser.add_argument("--network", choices=NETWORKS, help="one network; by default both")
    options = parser.parse_args()
    for part in [options.part] if options.part else PARTS:
        for network_name in [options.network] if options.network else NETWORKS:
            PARTS[part](options.data, network_name, options.quick)


if __name__ == "__main__":
    main()
