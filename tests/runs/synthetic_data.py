"""A small synthetic data set: a network of planted modules, most of which have a GO term."""

from pathlib import Path

import numpy as np

MODULE_COUNT, MODULE_SIZE = 6, 20
PROTEINS = [f"P{index:03}" for index in range(MODULE_COUNT * MODULE_SIZE)]
ROOT, PARENT, NOISE_TERM = "GO:0008150", "GO:9000100", "GO:9000200"
TERMS = [f"GO:900000{index}" for index in range(4)]
# Number of proteins at the end of each module whose annotation is withheld, to be predicted.
HELD_OUT_COUNT = 3


def write_synthetic_files(directory: Path) -> dict[str, Path]:
    rng = np.random.default_rng(0)
    contents = {
        "network": ("network.tsv", _generate_network(rng)),
        "ontology": ("ontology.obo", _generate_ontology()),
        "annotations": ("annotations.gaf", _generate_annotations(rng)),
    }
    for name, text in contents.values():
        (directory / name).write_text(text, encoding="utf-8")
    return {input_type: directory / name for input_type, (name, _) in contents.items()}


def get_module_proteins(index):
    return PROTEINS[index * MODULE_SIZE : (index + 1) * MODULE_SIZE]


def _generate_network(rng):
    lines = ["protein1\tprotein2\tweight"]
    for i, j in zip(*np.triu_indices(len(PROTEINS), 1), strict=True):
        is_same_module = i // MODULE_SIZE == j // MODULE_SIZE
        if rng.random() < (0.6 if is_same_module else 0.015):
            lines.append(f"{PROTEINS[i]}\t{PROTEINS[j]}\t{rng.uniform(0.5, 1):.2f}")
    return "\n".join(lines) + "\n"


def _generate_ontology():
    terms = [
        (ROOT, "biological_process", None),
        (PARENT, "first two processes", ROOT),
        (NOISE_TERM, "scattered process", ROOT),
        ("GO:9000300", "housekeeping", ROOT),
        *(
            (term, f"process {index}", PARENT if index < 2 else ROOT)
            for index, term in enumerate(TERMS)
        ),
    ]
    stanzas = [
        f"[Term]\nid: {term}\nname: {name}\nnamespace: biological_process\n"
        + (f"is_a: {parent}\n" if parent else "")
        for term, name, parent in terms
    ]
    return "\n".join(["format-version: 1.2\ndata-version: releases/2020-01-01\n", *stanzas])


def _generate_annotations(rng):
    pairs = [
        (protein, term)
        for index, term in enumerate(TERMS)
        for protein in get_module_proteins(index)[:-HELD_OUT_COUNT]
    ]
    pairs += [(protein, NOISE_TERM) for protein in rng.choice(PROTEINS, 18, replace=False)]
    pairs += [(protein, "GO:9000300") for protein in PROTEINS]
    rows = [
        f"DB\t{protein}\t{protein}\t\t{term}\tREF:1\tIDA\t\tP\t\t\tprotein\ttaxon:1\t20200101\tDB\t\t"
        for protein, term in pairs
    ]
    return "\n".join(["!gaf-version: 2.1", *rows]) + "\n"
