"""Every layout of a table of domains gives the same proteins the same domains."""

import networkx as nx
import pytest

import cofunction
from cofunction.engine.data.importing.inspection import inspect_file
from cofunction.engine.data.importing.options import ImportOptions
from cofunction.engine.data.storage import decode_dataset, encode_dataset

NETWORK = nx.cycle_graph(["CDK1", "CDK2", "MCM2", "MCM3", "TP53"])
KINASE, MCM = ("IPR000719", "Protein kinase domain"), ("IPR001208", "MCM domain")
PAIRS = [("CDK1", *KINASE), ("CDK2", *KINASE), ("MCM2", *MCM), ("MCM3", *MCM), ("MCM3", *KINASE)]
EXPECTED = {(gene, domain) for gene, domain, _ in PAIRS}
SCAN_COLUMNS = f"{'0a' * 16}\t297\tPfam\tPF00069\tKinase\t4\t287\t1.2E-70\tT\t01-02-2024"
LAYOUTS = {
    "plain": "protein,domain\n" + "".join(f"{gene},{domain}\n" for gene, domain, _ in PAIRS),
    "headerless": "".join(f"{gene}\t{domain}\n" for gene, domain, _ in PAIRS),
    "interproscan": "".join(f"{g}\t{SCAN_COLUMNS}\t{d}\t{n}\n" for g, d, n in PAIRS + PAIRS[:1])
    + f"TP53\t{'1b' * 16}\t393\tCoils\tCoil\tCoil\t1\t30\t-\tT\t01-02-2024\t-\t-\n",
    "uniprot": "Entry\tGene Names\tLength\tPfam\tInterPro\n"
    "P06493\tCDK1 CDC2\t297\tPF00069;\tIPR000719;\nP24941\tCDK2 CDKN2\t298\tPF00069;\tIPR000719;\n"
    "P49736\tMCM2 BM28\t904\tPF00493;\tIPR001208;\nP04637\tTP53 P53\t393\t\t\n"
    "P25205\tMCM3\t808\tPF00493;\tIPR001208;IPR000719;\n",
    "string": "#string_protein_id\tcategory\tterm\tdescription\n"
    "9606.TP53\tBiological Process (Gene Ontology)\tGO:0006281\tDNA repair\n"
    "9606.TP53\tAnnotated Keywords (UniProt)\tKW-0539\tNucleus\n"
    + "".join(
        f"9606.{g}\tProtein Domains and Features (InterPro)\t{d}\t{n}\n" for g, d, n in PAIRS
    ),
}


def get_pairs(dataset):
    proteins = dataset.network.proteins[dataset.domains["protein"]]
    return set(zip(proteins, dataset.domains["domain"], strict=True))


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layout_gives_the_expected_domains(tmp_path, layout):
    (path := tmp_path / "domains.txt").write_text(LAYOUTS[layout])
    dataset = cofunction.load(NETWORK, domains=path)
    assert get_pairs(dataset) == EXPECTED and len(dataset.domains) == len(EXPECTED)
    names = {KINASE[1], MCM[1]} if layout in ("interproscan", "string") else {""}
    assert set(dataset.domains["name"]) == names
    if layout != "string":
        assert inspect_file(path, ImportOptions()).kind == "domains"


def test_domains_without_accessions_are_stored_and_kept_under_a_new_layer():
    domains = {"CDK1": ["Pkinase", "Zinc finger, ring type"], "CDK2": "Pkinase", "MCM2": "52540"}
    expected = {("CDK1", "Pkinase"), ("CDK1", "Zinc finger, ring type"), ("CDK2", "Pkinase")}
    dataset = cofunction.load(NETWORK, domains=domains)
    assert get_pairs(dataset) == expected | {("MCM2", "52540")}
    assert decode_dataset(encode_dataset(dataset).__getitem__).domains.equals(dataset.domains)
    with pytest.warns(UserWarning, match="AAAS"):
        layered = cofunction.load(nx.path_graph(["AAAS", "CDK1", "MCM2"]), base=dataset)
    assert get_pairs(layered) == get_pairs(dataset)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("protein\tdomain\nYAL001C\tIPR000719\nYAL002W\tIPR000719\n", "shares no protein"),
        (
            "gene\tlength\tmass\nCDK1\t297\t34.1\nCDK2\t298\t33.9\n",
            "Which column holds the domains",
        ),
    ],
)
def test_unusable_table_raises(tmp_path, text, message):
    (path := tmp_path / "domains.tsv").write_text(text)
    with pytest.raises(cofunction.InputError, match=message):
        cofunction.load(NETWORK, domains=path)
