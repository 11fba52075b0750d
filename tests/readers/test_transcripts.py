"""Lengths and genes of transcripts, against tximport: see ../references/tximport.R."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fastfs

REFERENCES = Path(__file__).parents[1] / "references"
QUANT = pd.read_table(REFERENCES / "tximport_input.tsv")
IN_R = pd.read_table(REFERENCES / "tximport_results.tsv", index_col=0)
TX2GENE = QUANT[["Name", "gene"]].drop_duplicates()


def salmon(folder, quant=QUANT):
    for sample, table in quant.groupby("sample"):
        (folder / sample).mkdir(parents=True)
        table.drop(columns=["sample", "gene"]).to_csv(
            folder / sample / "quant.sf", sep="\t", index=False
        )
    return folder


def assert_as_tximport(data):
    np.testing.assert_allclose(data.read(), IN_R.loc[data.feature_names].T, rtol=1e-8)


def test_transcripts_are_corrected_for_length_unless_the_column_is_named(tmp_path):
    assert_as_tximport(fastfs.open(salmon(tmp_path)))
    np.testing.assert_array_equal(
        fastfs.open(tmp_path, key="NumReads").read().ravel(), QUANT["NumReads"]
    )


@pytest.mark.parametrize("header", [True, False])
@pytest.mark.parametrize(
    "columns", [["Name", "gene", "symbol"], ["gene", "blank", "Name", "symbol"]]
)
def test_a_table_sums_them_to_genes(tmp_path, header, columns):
    table = TX2GENE.assign(Name=TX2GENE["Name"].str[:-2], symbol=TX2GENE["gene"].str.upper())
    table = table.reindex(columns=columns).rename(columns={"blank": ""})
    table.to_csv(tmp_path / "t2g.csv", header=header, index=False)
    data = fastfs.open(salmon(tmp_path / "q"), tx2gene=tmp_path / "t2g.csv")
    assert list(data.feature_names) == list(TX2GENE["gene"].unique())
    assert list(data.symbols) == [name.upper() for name in data.feature_names]
    assert_as_tximport(data)


def test_a_table_that_does_not_fit_is_named(tmp_path):
    salmon(tmp_path)
    with pytest.warns(fastfs.FastfsWarning, match="Left out 1 transcript that tx2gene lacks"):
        fastfs.open(tmp_path, tx2gene=dict(TX2GENE.to_numpy()[1:]))
    with pytest.raises(fastfs.InputError, match="needs a column of transcripts"):
        fastfs.open(tmp_path, tx2gene={"other": "gene"})
    with pytest.raises(fastfs.InputError, match="several genes"):
        fastfs.open(tmp_path, tx2gene=pd.concat([TX2GENE, TX2GENE.assign(gene="x")]))
    with pytest.raises(fastfs.InputError, match="for a folder"):
        fastfs.open(np.ones((2, 2)), tx2gene=TX2GENE)


def test_a_switch_of_isoforms_changes_no_gene(tmp_path):
    random, gene = np.random.default_rng(0), np.arange(600) // 2
    length, level = np.tile([1000, 3000], 300), random.lognormal(5, 0.5, 300)[gene]
    tables = []
    for sample in range(8):
        long = (sample >= 4) & (gene < 30)
        molecules = level * (long == (length > 1000)) * random.lognormal(0, 0.1, 600)
        columns = {"EffectiveLength": length, "NumReads": random.poisson(molecules * length / 1000)}
        names = {"Name": [f"t{n}" for n in range(600)], "gene": gene, "sample": f"s{sample}"}
        tables.append(pd.DataFrame(names | columns))
    salmon(tmp_path, pd.concat(tables))
    for key, calls in ((None, 0), ("NumReads", 30)):
        data = fastfs.open(tmp_path, key=key, tx2gene=tables[0][["Name", "gene"]])
        found = fastfs.differential_expression(data, np.arange(8) >= 4)
        assert np.sum(found["moderated_t_q"][:30] < 0.05) == calls
