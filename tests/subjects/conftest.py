"""A synthetic data set: 20 planted modules of 12 proteins, background proteins and one hub.

Each module has a known complex and a GO process, both of which omit its last protein.
"""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest

import cofunction

MODULE_COUNT, MODULE_SIZE, BACKGROUND_COUNT = 20, 12, 360


def list_module_proteins(module_index):
    return [f"M{module_index}P{index}" for index in range(MODULE_SIZE)]


def get_process_id(module_index):
    return f"GO:{9_000_100 + module_index}"


def _build_ontology_text():
    """Return OBO text with a root, one broad process per four modules, and one per module."""
    terms = [("GO:0008150", "biological_process", None)]
    terms += [(f"GO:{9_000_010 + n}", f"broad {n}", "GO:0008150") for n in range(MODULE_COUNT // 4)]
    terms += [
        (get_process_id(n), f"process {n}", f"GO:{9_000_010 + n // 4}") for n in range(MODULE_COUNT)
    ]
    stanzas = [
        f"[Term]\nid: {term_id}\nname: {name}\nnamespace: biological_process\n"
        + (f"is_a: {parent}\n" if parent else "")
        for term_id, name, parent in terms
    ]
    return "\n".join(["format-version: 1.2\n", *stanzas, "[Typedef]\nid: part_of\n"])


@pytest.fixture(scope="session")
def planted_files(tmp_path_factory):
    rng, directory = np.random.default_rng(0), tmp_path_factory.mktemp("planted")
    names = [name for n in range(MODULE_COUNT) for name in list_module_proteins(n)] + [
        f"L{n}" for n in range(BACKGROUND_COUNT)
    ]
    edges = [
        (*pair, 0.9)
        for n in range(MODULE_COUNT)
        for pair in combinations(list_module_proteins(n), 2)
    ]
    edges += [(name, partner, 0.3) for name in names for partner in rng.choice(names, 2)]
    edges += [("HUB", name, 0.3) for name in names[::2]]
    edges += [
        ("BRIDGE", name, 0.5)
        for name in (*list_module_proteins(0)[:2], *list_module_proteins(5)[:2])
    ]
    edges += [("LONER", "L0", 0.2)]
    texts = {
        "network": pd.DataFrame(edges, columns=["source", "target", "weight"]).to_csv(index=False),
        "ontology": _build_ontology_text(),
        "annotations": "".join(
            f"{name}\t{get_process_id(n)}\n"
            for n in range(MODULE_COUNT)
            for name in list_module_proteins(n)[:-1]
        ),
        "known_complexes": "".join(
            "\t".join([f"machine {n}", "na", *list_module_proteins(n)[:-1]]) + "\n"
            for n in range(MODULE_COUNT)
        ),
    }
    suffixes = {"network": "csv", "ontology": "obo", "annotations": "tsv", "known_complexes": "gmt"}
    files = {name: directory / f"{name}.{suffix}" for name, suffix in suffixes.items()}
    for input_type, text in texts.items():
        files[input_type].write_text(text)
    return files


@pytest.fixture(scope="session")
def planted_dataset(planted_files):
    return cofunction.load(**planted_files)


@pytest.fixture(scope="session")
def two_module_result(planted_dataset):
    """A hit analysis of most of modules 0 and 5, unannotated M0P11 and 3 background proteins."""
    return cofunction.hits(
        planted_dataset,
        [*list_module_proteins(0)[:8], "M0P11", *list_module_proteins(5)[:8], "L1", "L2", "L3"],
    )
