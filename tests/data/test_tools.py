"""Tests of the output formats of third-party tools, with synthetic values."""

import pytest

from cofunction.engine.data.importing.inspection import preview_files
from cofunction.engine.data.importing.options import DataFile, ImportOptions
from cofunction.engine.data.importing.protein_lists import read_protein_list
from cofunction.engine.errors import InputError
from tests.data.files import (
    EDGES,
    GENES,
    SYMBOLS,
    build_network_text,
    format_rows,
    get_symbol_edges,
    import_dataset,
    write_file,
)

HITS = GENES[1:5]
EXPECTED_IDS = tuple(gene[1] for gene in HITS)
# Per tool: a header and a row template, whose fields are a gene's identifiers and row index n.
LIST_TEMPLATES = {
    "MaxQuant": (
        "Protein IDs\tMajority protein IDs\tPeptide counts (all)\tProtein names\tGene names\t"
        "Fasta headers\tNumber of proteins\tPeptides\tLFQ intensity A\tReverse\tid\tPeptide IDs",
        "{acc};A0A0{n}4R4E5\t{acc}\t7;2\tRepair protein {n}\t{symbol};{symbol}P1\t"
        "sp|{acc}|X_HUMAN Repair protein OS=Homo sapiens\t2\t7\t1200{n}\t\t{n}\t2;3;5;7",
    ),
    "Perseus": (
        "LFQ A\tLFQ B\tSignificant\t-Log p\tDifference\tProtein IDs\tGene names\tid\n"
        "#!{Type}E\tE\tC\tN\tN\tT\tT\tT\n#!{C:Group}bait\tcontrol",
        "2{n}.5\tNaN\t+\t3.1\t2.60\t{acc}\t{symbol}\t7",
    ),
    "FragPipe": (
        "Protein\tProtein ID\tEntry Name\tGene\tProtein Length\tOrganism\tDescription\t"
        "Protein Probability\tA_1 Spectral Count\tB_1 Spectral Count\tIndistinguishable Proteins",
        "sp|{acc}|{symbol}_HUMAN\t{acc}\t{symbol}_HUMAN\t{symbol}\t60\tHomo sapiens\t"
        "Repair protein\t1.0\t7\t{n}\tsp|P10345|RAD51_HUMAN",
    ),
    "DIA-NN": (
        "Protein.Group\tProtein.Ids\tProtein.Names\tGenes\tFirst.Protein.Description\tD:\\a.raw",
        "{acc}\tP10345;{acc}\t{symbol}_HUMAN\t{symbol}\tRepair protein\t1.5e+06",
    ),
    "Proteome Discoverer": (
        '"Checked"\t"Protein FDR Confidence: Combined"\t"Master"\t"Accession"\t"Description"\t'
        '"# Peptides"\t"# PSMs"\t"Abundance Ratio: (F1, 127N) / (F1, 126)"',
        '"False"\t"High"\t"IsMasterProtein"\t"{acc}-2"\t"A protein"\t"7"\t"60"\t"2.6"',
    ),
    "DESeq2": (
        '"","baseMean","log2FoldChange","lfcSE","stat","pvalue","padj"',
        '"{ensembl}.{n}",60.5,-1.2,0.3,4.1,1e-05,NA',
    ),
    "limma": ('"logFC"\t"AveExpr"\t"t"\t"P.Value"\t"B"', '"{symbol}"\t-4.4\t6.7\t-37.4\t8e-11\t2'),
    "limma, unquoted": ("logFC AveExpr t P.Value B", "{symbol} -4.4 6.7 -37.4 8e-11 2"),
    "MAGeCK": (
        "id\tnum\tneg|score\tneg|p-value\tneg|fdr\tneg|rank\tneg|goodsgrna\tneg|lfc\tpos|rank",
        "{symbol}\t5\t5.9e-10\t2.5e-07\t0.0007\t{n}\t3\t-3.6\t60",
    ),
}
# Template fields: the two partners' symbols (a, b) and Ensembl ids (ea, eb), and row index n.
NETWORK_TEMPLATES = {
    "CompPASS": (
        "Experiment.ID\tBait\tPrey\tAvePSM\tZ\tWD\tEntropy",
        "10{a}\t{a}\t{b}\t7\t3.2\t0.{n}5\t0.9",
        {"weight_column": "WD"},
    ),
    "MiST": (
        "Bait\tPrey\tAbundance\tReproducibility\tSpecificity\tMIST\tIp",
        "{a}\t{b}\t0.01\t0.9\t0.8\t0.{n}5\tIP{n},IP9",
        {},
    ),
    "HuRI": ("", "{ea}\t{eb}", {}),
    "WGCNA": (
        "fromNode\ttoNode\tweight\tdirection\tfromAltName\ttoAltName",
        "{ea}\t{eb}\t0.{n}5\tundirected\tNA\tNA",
        {},
    ),
    "WGCNA, by probe": (
        "fromNode\ttoNode\tweight\tdirection\tfromAltName\ttoAltName",
        "{a}_at\t{b}_at\t0.{n}5\tundirected\t{a}\t{b}",
        {},
    ),
}


def build_hit_table(tool):
    header, row = LIST_TEMPLATES[tool]
    fields = (dict(zip(("symbol", "entrez", "acc", "ensembl"), gene, strict=True)) for gene in HITS)
    return "\n".join([header, *(row.format(n=n, **names) for n, names in enumerate(fields))]) + "\n"


@pytest.mark.parametrize("tool", LIST_TEMPLATES)
def test_tool_output_is_read_as_hit_list(directory, small_dataset, tool):
    protein_list = read_protein_list(build_hit_table(tool), small_dataset)
    assert (protein_list.error, protein_list.proteins) == (None, EXPECTED_IDS)
    assert len(protein_list.values.select_dtypes("number").dropna(how="all")) == len(HITS)
    (preview,) = preview_files(
        [(None, DataFile(path=write_file(directory, "hits.txt", build_hit_table(tool))))]
    )
    assert preview.role == "list"


def test_integer_r_row_names_require_confirmation_as_entrez_ids(small_dataset):
    content = '"","logFC","PValue"\n' + format_rows(
        ((entrez, 1.5, 0.01) for entrez in EXPECTED_IDS), ","
    )
    (choice,) = read_protein_list(content, small_dataset).error.choices
    assert (
        read_protein_list(content, small_dataset, ImportOptions(columns=choice)).proteins
        == EXPECTED_IDS
    )


@pytest.mark.parametrize("tool", NETWORK_TEMPLATES)
def test_tool_output_is_read_as_network(directory, small_dataset, tool):
    header, row, options = NETWORK_TEMPLATES[tool]
    rows = [
        row.format(n=n, a=SYMBOLS[a], b=SYMBOLS[b], ea=GENES[a][3], eb=GENES[b][3])
        for n, (a, b) in enumerate(EDGES)
    ]
    dataset = import_dataset(
        directory, base=small_dataset, network="\n".join([header, *rows]) + "\n", **options
    )
    assert get_symbol_edges(dataset.exclude_layers(("network",))) == get_symbol_edges(small_dataset)
    assert (dataset.layers[1].pull_down is not None) == ("Bait" in header)


@pytest.mark.parametrize(
    "content",
    [
        '"source","term_name","term_id","adjusted_p_value","term_size","intersections"\n'
        '"GO:BP","repair","GO:0000001",0.001,30,"RAD51,ATM"\n"KEGG","x","KEGG:03440",0.01,9,"ATM"\n',
        "Category\tTerm\tCount\tPValue\tGenes\nGOTERM_BP\tGO:0000001~repair\t2\t0.01\tRAD51, ATM\n",
        "ID,Description,p.adjust,geneID,Count\nGO:0000001,repair,0.01,RAD51/ATM,2\n",
        "Term\tOverlap\tP-value\tGenes\nrepair (GO:0000001)\t2/30\t0.01\tRAD51;ATM\n",
    ],
    ids=["g:Profiler", "DAVID", "clusterProfiler", "Enrichr"],
)
def test_enrichment_output_is_rejected_as_annotations_and_as_list(
    directory, small_dataset, content
):
    with pytest.raises(InputError, match="enrichment"):
        import_dataset(directory, base=small_dataset, annotations=content)
    assert "enrichment" in str(read_protein_list(content, small_dataset).error)


@pytest.mark.parametrize(
    "content",
    [
        "complex_id\tcomplex_name\tsynonyms\torganism\tpmid\tcomment_members\tsubunits_uniprot_id\t"
        "subunits_gene_name\tsubunits_gene_name_synonyms\n"
        '1\tOne\tA;B\tHuman\t5\t"Two\nlines"\tP1;P2;P3\tRAD51;RAD52;XRCC2\tATM;PALB2;BRCA2\n'
        "2\tTwo\t\tHuman\t6\t\tP4;P5;P6\tBRCA2;PALB2;ATM\tRAD52;RAD51;XRCC2\n",
        "Cluster,Size,Density,Quality,P-value,Members\n"
        '1,3,1.0,0.7,0.001,"RAD51 RAD52 XRCC2"\n2,3,1.0,0.6,0.01,"BRCA2 PALB2 ATM"\n',
        "nodeName\taltName\tmoduleColor\n"
        + format_rows((symbol, "NA", ["blue", "red"][n // 3]) for n, symbol in enumerate(SYMBOLS)),
    ],
    ids=["CORUM 5", "ClusterONE", "WGCNA modules"],
)
def test_tool_output_is_read_as_complexes(directory, content):
    known_complexes = import_dataset(
        directory, network=build_network_text(0), known_complexes=content
    ).known_complexes
    groups = [
        members.tolist() for _, members in known_complexes.groupby("complex", sort=False)["protein"]
    ]
    assert groups == [SYMBOLS[:3], SYMBOLS[3:]]
