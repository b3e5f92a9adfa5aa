"""Reproduction of sections 4.2 to 4.5 of Jiang, Gold and Kolaczyk (2011).

Their 2006 and 2007 files are unavailable, so this uses 2005 and 2011 annotations and newer STRING.
As in the paper, only a subnetwork's largest component is used, and τ² is fixed at their values.
"""

from collections import deque
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse.csgraph import connected_components

from benchmarks.common import ANNOTATIONS, NETWORKS, build_parser, load_yeast, print_table
from cofunction.engine.data.dataset import Dataset
from cofunction.engine.function.evaluation.cross_validation import CrossValidation
from cofunction.engine.function.features.network import NEIGHBOUR_SOURCE
from cofunction.engine.function.models.baselines import fit_kernel_logistic, vote_by_neighbours
from cofunction.engine.function.models.mcmc import McmcFit, summarise_parameters
from cofunction.engine.function.models.sampler_fit import SamplerFit
from cofunction.engine.function.settings import PredictSettings
from cofunction.engine.function.task import build_prediction_task


class PaperCase(NamedTuple):
    parent: str
    target: str
    tau2: float


CASES = {
    "CC": PaperCase("GO:0007154", "GO:0007242", 0.3),
    "OOB": PaperCase("GO:0006996", "GO:0051276", 1.0),
}
ALTERNATIVE_PARENT_CASE = PaperCase("GO:0050794", "GO:0007242", 0.3)

# The published value of each quantity, for the CC and OOB networks.
PUBLISHED_VALUES = {
    "Proteins": ("211", "975"),
    "Annotated": ("120", "393"),
    "Largest eigenvalue of B": ("312.9", "4,297.8"),
    "β as a share of its maximum": ("0.53 (0.47 to 0.59)", "0.63 (0.54 to 0.73)"),
    "AUC, auto-probit, weighted": ("0.832", "0.884"),
    "AUC, auto-probit, binary": ("0.782", "0.640"),
    "AUC, kernel logistic": ("0.837", "0.844"),
    "AUC, neighbour voting": ("0.802", "0.850"),
    "Wilcoxon p, auto-probit, binary": ("0.064", "0.0035"),
    "Wilcoxon p, kernel logistic": ("0.734", "0.455"),
    "Wilcoxon p, neighbour voting": ("0.623", "0.264"),
    "AUC over repeated cross-validation": ("reproducible", ""),
    "g": ("0.114", "0.419"),
    "Proteins that gained the term": ("16", "38"),
    "Old labels, AUC, subnetwork, with g": ("0.753", "0.726"),
    "Old labels, AUC, subnetwork, without g": ("0.665", "0.662"),
    "Wilcoxon p, with against without g": ("0.032", "0.160"),
    "Old labels, AUC, whole network, with g": ("0.806", "0.654"),
    "Old labels, AUC, whole network, without g": ("0.777", "0.642"),
    "Gained proteins whose probability g raises": ("12 of 16", "23 of 38"),
    "Sign changes of μ at or beside a gained protein": ("nearly all", "most"),
    "Under another parent, AUC with and without g": ("0.650, 0.586", ""),
}

Metrics = Iterator[tuple[str, Any]]


def build_validation(
    dataset: Dataset, case: PaperCase, folds: np.ndarray | None = None, **overrides: Any
) -> CrossValidation:
    values = case._asdict() | {"model": "paper", "tau2": (case.tau2,) * 2, "g_mode": "none"}
    settings = PredictSettings(**values | overrides)
    task = build_prediction_task(dataset, settings)
    _, component_labels = connected_components(task.network.adjacency)
    largest_component = task.protein_indices[
        component_labels == np.bincount(component_labels).argmax()
    ]
    return CrossValidation(replace(task, protein_indices=largest_component), settings, folds)


def run_fit(fit: McmcFit) -> McmcFit:
    deque(fit.iter_steps(), 0)
    return fit


def format_estimate(fit: McmcFit, name: str) -> str:
    return "{mean:.2f} ({lower:.2f} to {upper:.2f})".format(
        **summarise_parameters(fit).model_dump()[name]
    )


def iter_estimation_metrics(dataset: Dataset, case: PaperCase) -> Metrics:
    validation = build_validation(dataset, case)
    yield "Proteins", len(validation.task.protein_indices)
    yield "Annotated", validation.task.is_positive.sum()
    yield "Largest eigenvalue of B", 1 / validation.structure.beta_max
    yield (
        "β as a share of its maximum",
        format_estimate(run_fit(validation.create_full_fit()), "beta"),
    )
    yield (
        "g",
        format_estimate(
            run_fit(build_validation(dataset, case, g_mode="learned").create_full_fit()), "g"
        ),
    )


def iter_cross_validation_metrics(dataset: Dataset, case: PaperCase, repeat_count: int) -> Metrics:
    validation = build_validation(dataset, case)
    binary_validation = build_validation(dataset, case, validation.folds, binary=True)
    scores = {
        "auto-probit, weighted": run_fit(validation.create_heldout_fit()).compute_heldout_scores(),
        "auto-probit, binary": run_fit(
            binary_validation.create_heldout_fit()
        ).compute_heldout_scores(),
        "kernel logistic": validation.score_baseline(fit_kernel_logistic),
        "neighbour voting": binary_validation.score_baseline(vote_by_neighbours),
    }
    for method, auc, _, p_value in validation.evaluator.compare_methods(scores).itertuples(
        index=False
    ):
        yield f"AUC, {method}", auc
        yield f"Wilcoxon p, {method}", p_value
    validations = (build_validation(dataset, case, seed=seed) for seed in range(repeat_count))
    aucs = [
        repetition.evaluator.rank_scores(
            run_fit(repetition.create_heldout_fit()).compute_heldout_scores()
        ).auc
        for repetition in validations
    ]
    auc_summary = f"{np.mean(aucs):.3f} ({min(aucs):.3f} to {max(aucs):.3f} in {repeat_count})"
    yield "AUC over repeated cross-validation", auc_summary


def build_older_validation(dataset: Dataset, validation: CrossValidation) -> CrossValidation:
    assert dataset.older_annotations is not None
    older_task = validation.task.replace_annotations(dataset.older_annotations)
    return CrossValidation(older_task, validation.settings, validation.folds)


def iter_annotation_uncertainty_metrics(dataset: Dataset, case: PaperCase) -> Metrics:
    newer_validation = build_validation(dataset, case)
    older_validation = build_older_validation(dataset, newer_validation)
    is_new_member = newer_validation.task.is_positive & ~older_validation.task.is_positive
    yield "Proteins that gained the term", is_new_member.sum()
    scores: dict[str, np.ndarray] = {}
    for _, variant_scores in SamplerFit(older_validation).iter_variant_scores():
        scores |= variant_scores
    for variant, values in scores.items():
        yield (
            f"Old labels, AUC, {variant.lower()}",
            newer_validation.evaluator.rank_scores(values).auc,
        )
    scores_with_g, scores_without_g, *_ = scores.values()
    yield (
        "Wilcoxon p, with against without g",
        newer_validation.evaluator.compute_wilcoxon_p(scores_with_g, scores_without_g),
    )
    is_increased = (scores_with_g > scores_without_g)[is_new_member]
    yield (
        "Gained proteins whose probability g raises",
        f"{is_increased.sum()} of {len(is_increased)}",
    )
    has_sign_change = (compute_posterior_mu(older_validation) > 0) != (
        compute_posterior_mu(newer_validation) > 0
    )
    is_near_new_member = is_new_member | (
        newer_validation.task.network.adjacency @ is_new_member > 0
    )
    yield (
        "Sign changes of μ at or beside a gained protein",
        f"{is_near_new_member[has_sign_change].sum()} of {has_sign_change.sum()}",
    )


def compute_posterior_mu(validation: CrossValidation) -> np.ndarray:
    fit = run_fit(validation.create_full_fit())
    return (
        fit.compute_posterior_mean("level")
        + fit.compute_contributions()[NEIGHBOUR_SOURCE] * fit.model.prior_std
    )


def evaluate_alternative_parent(dataset: Dataset) -> str:
    newer_validation = build_validation(dataset, ALTERNATIVE_PARENT_CASE)
    older_validation = build_older_validation(dataset, newer_validation)
    fits = (
        run_fit(older_validation.create_heldout_fit(g_mode=mode)) for mode in ("learned", "none")
    )
    return ", ".join(
        f"{newer_validation.evaluator.rank_scores(fit.compute_heldout_scores()).auc:.3f}"
        for fit in fits
    )


def main() -> None:
    options = build_parser(__doc__).parse_args()
    dataset = load_yeast(
        options.data, NETWORKS["functional"], 2011, older_annotations=ANNOTATIONS[2005]
    )
    for column, (name, case) in enumerate(CASES.items()):
        measured_values = dict(iter_estimation_metrics(dataset, case))
        measured_values |= iter_cross_validation_metrics(dataset, case, 2 if options.quick else 100)
        measured_values |= iter_annotation_uncertainty_metrics(dataset, case)
        if name == "CC":
            measured_values["Under another parent, AUC with and without g"] = (
                evaluate_alternative_parent(dataset)
            )
        print_table(
            f"The paper's {name} network ({case.parent} to {case.target})",
            (
                {
                    "Quantity": quantity,
                    "Paper": published_values[column],
                    "Ours": measured_values[quantity],
                }
                for quantity, published_values in PUBLISHED_VALUES.items()
                if quantity in measured_values
            ),
        )
        if options.quick:
            break


if __name__ == "__main__":
    main()
