import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fastfs

SETS = {"first": [f"g{n}" for n in range(10)], "last": [f"g{n}" for n in range(20, 30)]}
OPTIONS = "--samples sheet.csv --label group --positive case --gene-sets sets.gmt"


@pytest.fixture
def counts(fastfs_cli, study):
    Path("sets.gmt").write_text("".join("\t".join([n, "", *g]) + "\n" for n, g in SETS.items()))
    counts = (2 ** study[0]).round().astype(int)
    counts.T.to_csv("counts.tsv", sep="\t", index_label="gene")
    return counts


@pytest.mark.parametrize(
    ("output", "beside"), [("a.b.csv", "a.b.sets.csv"), ("a.rnk", "a.sets.tsv")]
)
def test_the_table_goes_beside_the_output(fastfs_cli, study, counts, output, beside):
    fastfs_cli(f"rank genes.tsv {OPTIONS} --top 30 -o {output}")
    genes, sheet = study
    expected = fastfs.gene_sets(fastfs.rank(genes, sheet["group"], positive="case"), genes, SETS)
    found = pd.read_csv(beside, sep="[,\t]", engine="python", index_col=0)
    pd.testing.assert_frame_equal(found, expected)
    assert Path(output).exists()


def test_a_pipe_gets_the_sets_of_each_comparison(fastfs_cli, study, counts):
    result = fastfs_cli(f"de counts.tsv {OPTIONS} --within site")
    found = pd.read_csv(io.StringIO(result.stdout), sep="\t", index_col=0)
    own = counts[study[1]["site"] == "y"]
    ranking = fastfs.differential_expression(own, study[1]["group"][own.index], positive="case")
    expected = fastfs.gene_sets(ranking, own, SETS)["p"]
    np.testing.assert_allclose(found.query("comparison == 'y'")["p"], expected)
    assert len(found) == 6 and "of 6 gene sets with q < 0.05" in result.stderr


def test_no_input_is_overwritten(fastfs_cli, counts):
    Path("sets.gmt").rename("a.sets.tsv")
    for output in ("a.tsv", "a.sets.tsv"):
        result = fastfs_cli(f"de counts.tsv {OPTIONS[:-8]} a.sets.tsv -o {output}", status=2)
        assert "would overwrite" in result.stderr
