"""Files as counting tools, R, Weka and MaxQuant write them, and the options for tables."""

import csv

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import fastfs
from fastfs.data.scale import Scale

GENES, COUNTS = ["A1", "B2", "C3"], {"s1": [5, 0, 70], "s2": [9, 1, 30]}
#: For each tool: a sample's file, the lines above and below its genes, and a gene's line.
TOOLS = {
    "htseq": ("{}.htseq.txt", "", "__no_feature\t900\n__ambiguous\t7\n", "{}\t{}\n"),
    "star": ("{}_ReadsPerGene.out.tab", "N_unmapped\t8\t8\t8\n", "", "{}\t{}\t3\t3\n"),
    "galaxy": ("{}.tabular", "Geneid\tsample\n", "", "{}\t{}\n"),
    "galaxy, no header": ("{}.tabular", "", "", "{}\t{}\n"),
    "galaxy, with lengths": ("{}.tabular", "Geneid\t7\tLength\n", "", "{}\t{}\t900\n"),
    "salmon": (
        "{}/quant.sf",
        "Name\tLength\tEffectiveLength\tTPM\tNumReads\n",
        "",
        "{}\t900\t750.5\t1.5\t{}.000\n",
    ),
    "kallisto": (
        "{}/abundance.tsv",
        "target_id\tlength\teff_length\test_counts\ttpm\n",
        "",
        "{}\t900\t750.5\t{}\t1.5\n",
    ),
    "rsem": (
        "{}.genes.results",
        "gene_id\ttranscript_id(s)\tlength\teffective_length\texpected_count\tTPM\tFPKM\n",
        "",
        "{}\tt1,t2\t900\t750.5\t{}.00\t1.5\t2.5\n",
    ),
}


def as_frame(data):
    values = data.read()
    values = values.toarray() if sparse.issparse(values) else values
    return pd.DataFrame(values, list(data.sample_names), list(data.feature_names))


def assert_the_counts(data):
    assert as_frame(data).T.to_dict("list") == COUNTS
    assert list(data.feature_names) == GENES


@pytest.mark.parametrize("tool", TOOLS)
def test_a_folder_of_counts(tool, tmp_path):
    name, above, below, line = TOOLS[tool]
    for step, (sample, counts) in zip((1, -1), COUNTS.items(), strict=True):
        path = tmp_path / name.format(sample)
        path.parent.mkdir(exist_ok=True)
        path.write_text(above + "".join(list(map(line.format, GENES, counts))[::step]) + below)
    assert_the_counts(fastfs.open(tmp_path))
    assert fastfs.open(tmp_path).scale == Scale("counts")


def test_the_other_outputs_of_galaxy_are_no_samples(tmp_path):
    for sample, counts in {**COUNTS, "Length": [900] * len(GENES)}.items():
        lines = "".join(map("{}\t{}\n".format, GENES, counts))
        (tmp_path / f"{sample}.tabular").write_text(f"Geneid\t{sample}\n{lines}")
    (tmp_path / "summary.tabular").write_text("Status\ts1\nAssigned\t9\nUnassigned_Unmapped\t1\n")
    with pytest.warns(fastfs.FastfsWarning, match="'Length.tabular', 'summary.tabular'"):
        assert_the_counts(fastfs.open(tmp_path))


def star_folder(folder, shares, header=""):
    """Returns each sample's unstranded, forward and reverse counts."""
    reads = np.array([1000, 200, 4000])
    counts = np.array([[reads + 1, reads * share, reads - reads * share] for share in shares])
    tallies = "N_unmapped\t9\t9\t9\nN_noFeature\t5\t90000\t90000\n"
    for sample, columns in enumerate(counts.round().astype(int)):
        lines = "".join(map("{}\t{}\t{}\t{}\n".format, GENES, *columns))
        (folder / f"s{sample}_ReadsPerGene.out.tab").write_text(header + tallies + lines)
    return counts.round()


@pytest.mark.parametrize("header", ["", "gene_id\tunstranded\tstranded_first\tstranded_second\n"])
@pytest.mark.parametrize(
    ("shares", "column"), [([0.5, 0.45, 0.55], 0), ([0.95, 0.9, 0.75], 1), ([0.05, 0.1, 0], 2)]
)
def test_star_is_read_on_the_strand_of_its_libraries(tmp_path, shares, column, header):
    counts, data = star_folder(tmp_path, shares, header), fastfs.open(tmp_path)
    np.testing.assert_array_equal(data.read(), counts[:, column])
    assert any("are stranded" in note for note in data.notes) == bool(column)
    np.testing.assert_array_equal(fastfs.open(tmp_path, key="unstranded").read(), counts[:, 0])


@pytest.mark.parametrize("shares", [[0.05, 0.05, 0.5], [0.05, 0.05, 0.95]])
def test_star_libraries_of_several_kinds_are_read_unstranded(tmp_path, shares):
    counts = star_folder(tmp_path, shares)
    with pytest.warns(fastfs.FastfsWarning, match="not made alike"):
        np.testing.assert_array_equal(fastfs.open(tmp_path).read(), counts[:, 0])


def test_what_the_source_says_of_its_scale(saved):
    def kind(*arguments, **options):
        scale = fastfs.open(*arguments, **options).scale
        return scale and scale.kind

    counted = "Geneid\tChr\tStart\tEnd\tStrand\tLength\ta\tb\ng\tX\t1\t9\t+\t9\t4\t5\n"
    assert kind(saved(counted)) == "counts"
    assert kind(saved("id,a,b\nx,3,4\ny,5,6\n")) is None
    assert kind(saved("id,a,b\nx,3,4\n__no_feature,5,6\n"), features_in="rows") == "counts"
    assert kind(saved("id,a,b\nx,3.5,4\n__no_feature,5,6\n"), features_in="rows") is None
    salmon = saved("Name\tTPM\tNumReads\nx\t1.5\t2.5\ny\t2\t3\n", "salmon/a/quant.sf").parents[1]
    assert (kind(salmon), kind(salmon, key="TPM")) == ("counts", None)
    saved("A\nB\n", "10x/barcodes.tsv"), saved("g\tG\n", "10x/genes.tsv")
    for value, expected in ("3", "counts"), ("0.5", None):
        text = f"%%MatrixMarket matrix coordinate real general\n1 2 1\n1 2 {value}\n"
        assert kind(saved(text, "10x/matrix.mtx")) == expected


def test_files_of_counts_must_list_the_same_genes(tmp_path):
    (tmp_path / "s1.txt").write_text("A1\t5\nB2\t0\n")
    (tmp_path / "s2.txt").write_text("A1\t9\nC3\t1\n")
    with pytest.raises(fastfs.InputError, match="do not list the same features"):
        fastfs.open(tmp_path)


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("id^A1^B2^C3\ns1^5^0^70\ns2^9^1^30\n", {"sep": "^"}),
        ("id\tA1\tB2\tC3\ns1\t5,000\t0\t70\ns2\t9,000\t1\t30\n", {"decimal": ","}),
        ("'id','A1','B2','C3'\n's1',5,0,70\n's2',9,1,30\n", {"quotechar": "'"}),
        ("x,1,2,3\nid,A1,B2,C3\ns1,5,0,70\ns2,9,1,30\n", {"header": 1}),
        ("x,1,2,3\nid,A1,B2,C3\ns1,5,0,70\ns2,9,1,30\n", {"skiprows": 1}),
        ("id,A1,B2,C3\nunit,1,1,1\ns1,5,0,70\ns2,9,1,30\n", {"skiprows": [1]}),
        ("sample,gene,value\ns1,A1,5\ns1,B2,0\ns2,A1,9\ns2,C3,30\ns1,C3,70\ns2,B2,1\n", {}),
    ],
)
def test_options_and_long_tables(text, options, tmp_path):
    (tmp_path / "table.txt").write_text(text)
    assert_the_counts(fastfs.open(tmp_path / "table.txt", **options))


@pytest.mark.parametrize(
    "rows", ["5,0,70,yes\n9,1,30,'not so'", "{0 5, 2 70}\n{0 9,1 1,2 30,3 'not so'}"]
)
def test_arff(rows, tmp_path):
    attributes = "".join(f"@ATTRIBUTE {gene} numeric\n" for gene in GENES)
    text = f"% note\n@relation r\n{attributes}@attribute ill {{yes,'not so'}}\n@data\n{rows}\n"
    (tmp_path / "data.arff").write_text(text)
    data = fastfs.open(tmp_path / "data.arff", sample_names=list(COUNTS))
    assert_the_counts(data)
    assert list(data.annotation(data.label)) == ["yes", "not so"]


def test_names_that_r_respelled_find_their_rows(tmp_path):
    (tmp_path / "table.csv").write_text("gene,A.1,X1x,runs/b.bam\ng1,1,2,3\ng2,4,5,6\n")
    sheet = pd.DataFrame({"sample": ["b", "1x", "A-1"], "dose": ["high", "[Not Available]", "low"]})
    sheet.to_csv(tmp_path / "sheet.csv", index=False)
    data = fastfs.open(tmp_path / "table.csv", samples=tmp_path / "sheet.csv")
    assert list(data.samples["dose"].astype(object).fillna("-")) == ["low", "-", "high"]


def test_a_pattern_takes_labels_out_of_names():
    frame = pd.DataFrame(np.eye(3), ["ko_drug_1", "wt_none_1", "ko_none_2"])
    data = fastfs.open(frame, label_pattern=r"(?P<genotype>ko|wt)_(?P<treatment>[a-z]+)")
    assert list(data.annotation(data.label)) == ["ko", "wt", "ko"]
    assert list(data.samples["treatment"]) == ["drug", "none", "none"]


def test_a_table_beyond_the_budget_has_the_same_values(tmp_path):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(1400, 60))).add_prefix("s")
    frame.add_prefix("g", axis=0).to_csv(tmp_path / "table.csv")
    with fastfs.open(tmp_path / "table.csv", features_in="rows", memory="500KB") as data:
        np.testing.assert_array_equal(data.read(), frame.T)


@pytest.mark.parametrize(
    ("suffix", "options"),
    [
        (".RData", {}),
        (".soft.gz", {}),
        (".txt", {"key": "raw"}),
        (".zip", {}),
        (".h5mu", {"key": "rna"}),
    ],
)
def test_real_files_give_their_shapes_and_sums(real_data, suffix, options):
    with (real_data / "more-files.tsv").open() as file:
        (row,) = (r for r in csv.DictReader(file, delimiter="\t") if r["path"].endswith(suffix))
    with fastfs.open(real_data / row["path"], **options) as data:
        # All but 8 rows of the MaxQuant file are blank, and the list counts those too.
        assert data.shape == (int(row["samples"]), 8 if suffix == ".txt" else int(row["features"]))
        total = np.nansum(as_frame(data).to_numpy(np.float64))
    assert total == pytest.approx(float(row["sum"]), rel=1e-6)


def test_a_geo_platform_file_gives_symbols_by_name(saved):
    platform = saved(
        "^Annotation\n!Annotation_platform = GPL1\n!platform_table_begin\n"
        "ID\tGene title\tGene symbol\np2\tsecond\tMYC\np1\tfirst\tTP53\n!platform_table_end\n",
        "GPL1.annot",
    )
    data = fastfs.open(np.eye(2), feature_names=["p1", "p2"], features=platform)
    assert list(data.features["symbol"]) == ["TP53", "MYC"]


def test_protein_groups_without_annotations(saved):
    header = "Protein IDs\tPeptide counts (all)\tLFQ intensity a\tLFQ intensity b\n"
    data = fastfs.open(saved(header + "P1\t3\t10\t20\nP2\t4\t30\t40\n", "proteinGroups.txt"))
    assert as_frame(data).to_dict("list") == {"P1": [10, 20], "P2": [30, 40]}


@pytest.mark.parametrize("names", ["Protein IDs", "Majority protein IDs", "Sequence"])
def test_maxquant_zeros_are_missing_and_flagged_rows_are_no_proteins(saved, names):
    path = saved(
        f"{names},LFQ intensity a,LFQ intensity b,Reverse,Potential contaminant,"
        "Only identified by site\nP1,0,2000,,,\nP2,1,1,+,,\nP3,1,1,,+,\nP4,1,1,,,+\n"
        "REV__P5,1,1,,,\nP6,3000,4000,,,\n"
    )
    data, raw = fastfs.open(path), fastfs.open(path, key="raw")
    np.testing.assert_array_equal(data.read(), [[np.nan, 3000], [2000, 4000]])
    assert (list(data.feature_names), data.scale) == (["P1", "P6"], Scale("linear"))
    assert "1 zero" in data.notes[0]
    assert "4 rows" in data.notes[0]
    assert raw.read()[0].tolist() == [0, 1, 1, 1, 1, 3000]
