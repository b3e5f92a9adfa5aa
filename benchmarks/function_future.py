"""Temporal validation: predict from older data, and evaluate on annotations added later.

Both releases use the same ontology, so changes to its structure have no effect. A (protein, term)
pair is evaluated only if the older release lacks it under every evidence code.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

import cofunction
from benchmarks.common import ANNOTATIONS, ONTOLOGIES, build_parser, print_table
from benchmarks.function_genemania import build_domain_layer, compute_genemania_scores
from benchmarks.function_terms import (
    TermPartition,
    format_ratio_of_means,
    get_partition,
    shuffle_terms,
)
from cofunction.engine.data.dataset import Dataset
from cofunction.engine.data.sample import SAMPLE_FILES
from cofunction.engine.function.evaluation.metrics import RankingCurve

YEAST_LAYERS = {
    "complex_networks/biogrid_physical_clusterone.txt.gz": "physical",
    "complex_networks/collins2007.txt.gz": "physical",
    "layers/Krogan-2006.txt.gz": "physical",
    "layers/Costanzo-2016.txt.gz": "genetic",
    "layers/Hu-2007.txt.gz": "co-expression",
    "layers/string_v9.1_database.DERIVED.tsv.gz": "curated",
}
HUMAN_NETWORKS = {
    "human": "human/string_v9.1.links.detailed.DERIVED.txt.gz",
    "hein": "human/Hein-2015.txt.gz",
}
SPLITS = ("yeast", *HUMAN_NETWORKS)
DOMAIN_FILES = {
    "yeast": "yeast/domains_interpro.DERIVED.tsv.gz",
    "human": "human/domains.DERIVED.tsv.gz",
}
EXPERIMENTAL_CODES = ("EXP", "IDA", "IMP", "IGI", "IEP", "HTP", "HDA", "HMP", "HGI", "HEP")
PROBABILITY_BINS = (0.03, 0.1, 0.3, 1.0)
MIN_NEW_MEMBERS = 5
DEFAULT_METHOD = "Cofunction"

type Rows = Iterator[dict[str, Any]]


class TemporalSplit(NamedTuple):
    """The older and newer data sets, the sampled terms, and masks of shape (n_proteins, n_terms).

    `is_uncharacterised` has shape (n_proteins,).
    """

    older: Dataset
    newer: Dataset
    terms: np.ndarray
    is_evaluated: np.ndarray
    is_new_member: np.ndarray
    is_uncharacterised: np.ndarray


def load_releases(data_directory: Path, name: str) -> Dataset:
    if name == "yeast":
        return cofunction.load(
            [
                (data_directory / "yeast" / file, {"layer_kind": kind})
                for file, kind in YEAST_LAYERS.items()
            ],
            annotations=data_directory / ANNOTATIONS[2017],
            older_annotations=data_directory / ANNOTATIONS[2011],
            ontology=data_directory / ONTOLOGIES[2017],
            domains=data_directory / DOMAIN_FILES["yeast"],
        )
    sample_files = SAMPLE_FILES.get_first_paths()
    files = {role: sample_files[role] for role in ("annotations", "older_annotations", "ontology")}
    domains = data_directory / DOMAIN_FILES["human"]
    return cofunction.load(data_directory / HUMAN_NETWORKS[name], domains=domains, **files)


def build_split(
    data_directory: Path, name: str, partition: TermPartition, term_count: int
) -> TemporalSplit:
    """Sample biological processes with 10 to 300 members and `MIN_NEW_MEMBERS` or more new ones."""
    newer = load_releases(data_directory, name)
    older = replace(newer, annotations=newer.older_annotations, older_annotations=None)
    annotations = older.require_annotations()
    excluded = replace(annotations, rows=annotations.excluded_rows.assign(negated=False))
    terms = np.array(shuffle_terms(older, partition, 10, 300))
    is_evaluated = ~(annotations.matrix + excluded.matrix)[:, terms].toarray()
    is_new = is_evaluated & newer.require_annotations().matrix[:, terms].toarray()
    columns = np.flatnonzero(is_new.sum(axis=0) >= MIN_NEW_MEMBERS)[:term_count]
    is_uncharacterised = ~annotations.has_aspect_annotation("biological_process")
    return TemporalSplit(
        older,
        newer,
        terms[columns],
        is_evaluated[:, columns],
        is_new[:, columns],
        is_uncharacterised,
    )


def compute_average_precisions(
    split: TemporalSplit, scores: np.ndarray, mask: np.ndarray | bool
) -> pd.Series:
    """Return the average precision over the pairs in `mask`, of the terms with a new member."""
    columns = zip(scores.T, split.is_new_member.T, (split.is_evaluated & mask).T, strict=True)
    curves = (
        RankingCurve.from_scores(values[rows], labels[rows]) for values, labels, rows in columns
    )
    return pd.Series([curve.average_precision for curve in curves]).dropna()


def compute_probabilities(dataset: Dataset, terms: np.ndarray) -> np.ndarray:
    ids = dataset.require_annotations().ontology.ids[terms]
    return cofunction.probabilities(dataset, ids).to_numpy(float)


def compute_method_scores(split: TemporalSplit) -> dict[str, np.ndarray]:
    dataset, annotations = split.older, split.older.require_annotations()
    assert dataset.domains is not None
    layers = [layer.network.adjacency for layer in dataset.layers]
    layers.append(build_domain_layer(dataset.domains, len(dataset.network)))
    members = annotations.matrix[:, split.terms].toarray()
    all_proteins = np.ones_like(split.is_uncharacterised)
    return {
        DEFAULT_METHOD: compute_probabilities(dataset, split.terms),
        "Cofunction without domains": compute_probabilities(
            replace(dataset, domains=None), split.terms
        ),
        "GeneMANIA": compute_genemania_scores(layers, members, all_proteins),
        "GeneMANIA, the uncharacterised unlabelled": compute_genemania_scores(
            layers, members, ~split.is_uncharacterised
        ),
    }


def iter_accuracy_rows(split: TemporalSplit, scores: dict[str, np.ndarray]) -> Rows:
    newer = split.newer.require_annotations()
    experimental = replace(newer, rows=newer.rows[newer.rows["evidence"].isin(EXPERIMENTAL_CODES)])
    masks: dict[str, Any] = {
        "all": True,
        "uncharacterised": split.is_uncharacterised[:, None],
        # A pair that was added only by phylogeny, similarity or a statement is left out.
        "experimental": ~split.is_new_member | experimental.matrix[:, split.terms].toarray(),
    }
    for group, mask in masks.items():
        precisions = {
            name: compute_average_precisions(split, scores[name], mask) for name in scores
        }
        for method, values in precisions.items():
            yield {
                "Pairs": f"{group} ({len(values)} terms)",
                "Method": method,
                "Average precision": f"{values.mean():.4f}",
                "Ours over it": format_ratio_of_means(precisions[DEFAULT_METHOD], values),
            }


def iter_calibration_rows(split: TemporalSplit, probabilities: np.ndarray) -> Rows:
    masks: dict[str, Any] = {"all": True, "uncharacterised": split.is_uncharacterised[:, None]}
    for group, mask in masks.items():
        for low, high in pairwise(PROBABILITY_BINS):
            cells = split.is_evaluated & mask & (probabilities >= low) & (probabilities < high)
            label = f"{group}, {low:g} to {high:g}"
            yield _compare_counts(label, probabilities[cells], split.is_new_member[cells])


def iter_candidate_rows(
    split: TemporalSplit, result: cofunction.Result, partition: TermPartition
) -> Rows:
    """Evaluate predict-all's candidates for all terms of `partition`, even with no new members."""
    calls, newer = result.tables["functions"].query("candidate"), split.newer.require_annotations()
    calls = calls[calls["term"].map(get_partition) == partition]
    proteins = split.newer.network.proteins.get_indexer(calls["protein"])
    terms = pd.Index(newer.ontology.ids).get_indexer(calls["term"])
    rows = split.older.require_annotations().rows
    row_counts = np.bincount(rows["protein"], minlength=newer.protein_count)
    aspects = newer.ontology.aspects[terms]
    is_best_studied = row_counts[proteins] >= np.quantile(row_counts, 0.9)
    masks = {
        "all": np.ones(len(calls), bool),
        **{aspect: aspects == aspect for aspect in np.unique(aspects)},
        "the best-studied tenth": is_best_studied,
        "the best-studied tenth, processes": is_best_studied & (aspects == "biological_process"),
        "on file already": (calls["on_file"] != "").to_numpy(),
    }
    probabilities, is_confirmed = calls["probability"].to_numpy(), newer.matrix[proteins, terms]
    for label, mask in masks.items():
        yield _compare_counts(label, probabilities[mask], is_confirmed[mask])


def iter_g_rows(split: TemporalSplit, result: cofunction.Result, partition: TermPartition) -> Rows:
    """Compare each term's interval with the fraction of its later members that it lacked."""
    table = result.tables["terms"]
    table = table[table["term"].map(get_partition) == partition]
    older, newer = split.older.require_annotations(), split.newer.require_annotations()
    terms = pd.Index(newer.ontology.ids).get_indexer(table["term"])
    later_counts = newer.member_counts[terms]
    kept_counts = newer.matrix.multiply(older.matrix).sum(axis=0)[terms]
    table = table.assign(actual=1 - kept_counts / later_counts.clip(1))[later_counts > 0]
    for aspect, rows in [("all", table), *table.groupby("aspect")]:
        yield {
            "Terms": f"{aspect} ({len(rows):,})",
            "In the 95% interval": rows["actual"].between(rows["g_lower"], rows["g_upper"]).mean(),
            "Median width": (rows["g_upper"] - rows["g_lower"]).median(),
            "Mean g, stated": rows["g"].mean(),
            "Mean g, actual": rows["actual"].mean(),
            "Rank correlation": rows["g"].corr(rows["actual"], method="spearman"),
        }


def _compare_counts(label: str, probabilities: np.ndarray, is_confirmed: np.ndarray) -> dict:
    expected_count, confirmed_count = float(probabilities.sum()), int(is_confirmed.sum())
    ratio = confirmed_count / expected_count if expected_count else None
    counts = {"Calls": label, "Count": len(probabilities), "Stated": expected_count}
    return counts | {"Confirmed": confirmed_count, "Confirmed over stated": ratio}


def main() -> None:
    parser = build_parser(__doc__)
    parser.add_argument("--split", choices=SPLITS, action="append", help="default: all")
    parser.add_argument("--half", choices=("tuning", "reporting"), default="reporting")
    options = parser.parse_args()
    for name in options.split or SPLITS:
        split = build_split(options.data, name, options.half, 10 if options.quick else 200)
        scores, title = compute_method_scores(split), f"{name}, {options.half} half"
        print_table(f"Accuracy: {title}", iter_accuracy_rows(split, scores))
        print_table(f"Calibration: {title}", iter_calibration_rows(split, scores[DEFAULT_METHOD]))
        result = cofunction.predict_all(split.older)
        print_table(
            f"The list of predict-all: {title}", iter_candidate_rows(split, result, options.half)
        )
        print_table(f"g: {title}", iter_g_rows(split, result, options.half))


if __name__ == "__main__":
    main()
