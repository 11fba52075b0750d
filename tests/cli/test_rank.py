import h5py
import numpy as np
import pandas as pd
import pytest
from scipy import stats

import fastfs

STUDY = "rank genes.tsv --samples sheet.csv --label group --positive case"


def test_golub_from_gzip_hdf5(fastfs_cli, real_data):
    folder = real_data / "reference/golub"
    genes = pd.read_csv(folder / "expression.tsv.gz", sep="\t", index_col=0)
    with h5py.File("golub.h5", "w") as file:
        file.create_dataset("X", data=genes.T, chunks=(16, 500), compression="gzip")
        file["feature_names"] = list(genes.index)
        file["class"] = list(pd.read_csv(folder / "samples.tsv", sep="\t")["class"])
    table = fastfs_cli("rank golub.h5 --label class --positive AML").table
    assert list(table.index[:3]) == ["M27891_at", "D88422_at", "X95735_at"]
    assert (len(table), (table["t_q"] < 0.05).sum()) == (3051, 681)


def test_bcr_abl_has_limmas_183_genes(fastfs_cli, real_data, monkeypatch):
    monkeypatch.chdir(real_data / "reference/all")
    result = fastfs_cli(
        "rank expression.tsv.gz --samples samples.tsv --label mol.biol --where lineage=B "
        "--positive BCR/ABL --reference NEG --scores moderated_t"
    )
    assert (result.table["moderated_t_q"] < 0.05).sum() == 183
    assert "BCR/ABL (37) against NEG (42)" in result.stderr
    assert "raw counts" not in result.stderr


def test_a_pipe_gets_every_feature_best_first(fastfs_cli, study):
    genes, sheet = study
    table = fastfs_cli(STUDY).table
    t = stats.ttest_ind(genes[sheet["group"] == "case"], genes[sheet["group"] != "case"]).statistic
    assert list(table.index) == list(genes.columns[np.argsort(-abs(t))])
    np.testing.assert_allclose(table["t"][genes.columns], t, rtol=1e-9)
    pd.testing.assert_frame_equal(fastfs_cli(STUDY, "--top", 3).table, table[:3])


@pytest.mark.parametrize(
    ("line", "options"),
    [
        ("--scores mi,auc --by auc_p", {"scores": ["mi", "auc"], "by": "auc_p"}),
        ("--bins 4 --binning width --threads 1 --memory 50MB", {"bins": 4, "binning": "width"}),
        ("--scores moderated_t --trend", {"scores": "moderated_t", "trend": True}),
        ("--covariates site,age", {"covariates": ["site", "age"]}),
        ("--covariates site --covariates age", {"covariates": ["site", "age"]}),
        ("--pairs patient", {"pairs": "patient"}),
        ("--replicate patient", {"replicate": "patient"}),
        ("--min-nonzero 25", {"min_nonzero": 25}),
    ],
)
def test_options_mean_what_they_do_in_python(fastfs_cli, study, line, options):
    data = fastfs.open("genes.tsv", samples="sheet.csv")
    expected = fastfs.rank(data, "group", positive="case", **options).to_frame()
    table = fastfs_cli(f"{STUDY} {line}").table
    pd.testing.assert_frame_equal(table, expected, check_index_type=False, rtol=1e-9)


def test_where_takes_any_value_of_a_column_and_all_columns(fastfs_cli, study):
    line = "rank genes.tsv --samples sheet.csv --label age --where site=x --where site=z"
    assert set(fastfs_cli(line).table["n"]) == {16}
    assert set(fastfs_cli(line, "--where", "group=case").table["n"]) == {8}
    kept = len(study[1].query("site != 'y' and age >= 40"))
    assert set(fastfs_cli(line, "--where", "age>=40", "--where", "site!=y").table["n"]) == {kept}


def test_label_and_covariate_in_the_table_are_not_features(fastfs_cli, study):
    genes, sheet = study
    genes.assign(sick=(sheet["group"] == "case") * 1, age=sheet["age"]).to_csv("all.csv")
    table = fastfs_cli("rank all.csv --label sick --covariates age --report r.html").table
    assert sorted(table.index) == sorted(genes.columns)


def test_corrections_effect_sizes_and_permutations_add_columns(fastfs_cli, study):
    genes, sheet = study
    extras = "--adjust bonferroni,by --effect-sizes --permutations 500 --seed 3"
    table = fastfs_cli(f"{STUDY} {extras}").table.loc[genes.columns]
    np.testing.assert_allclose(table["t_bonferroni"], np.minimum(30 * table["t_p"], 1))
    by = stats.false_discovery_control(table["auc_p"], method="by")
    np.testing.assert_allclose(table["auc_by"], by)
    test = stats.ttest_ind(genes[sheet["group"] == "case"], genes[sheet["group"] != "case"])
    np.testing.assert_allclose(table["mean_diff_low"], test.confidence_interval().low)
    assert {"cohens_d", "auc_se", "nonzero_positive"} <= set(table)
    expected = fastfs.permutation_test(
        genes, sheet["group"], positive="case", score="t", permutations=500, seed=3
    )
    np.testing.assert_array_equal(table["maxt_p"], expected["maxt_p"])


@pytest.mark.parametrize(
    ("line", "options"),
    [
        ("--scores mi --bins 5", {"score": "mi", "bins": 5}),
        ("--scores moderated_t --trend", {"score": "moderated_t", "trend": True}),
        ("--scores moderated_t --trend --by auc_p", {"score": "auc"}),
        ("--pairs patient", {"pairs": "patient"}),
    ],
)
def test_permutations_test_the_score_as_it_was_asked_for(fastfs_cli, study, line, options):
    data = fastfs.open("genes.tsv", samples="sheet.csv")
    expected = fastfs.permutation_test(data, "group", positive="case", permutations=30, **options)
    table = fastfs_cli(f"{STUDY} --permutations 30 {line}").table
    np.testing.assert_array_equal(table["perm_p"][expected.names], expected["perm_p"])


def test_counts_get_advice_until_they_are_transformed(fastfs_cli, study):
    genes, sheet = study
    means = np.geomspace(0.1, 3000, 30)
    counts = pd.DataFrame(np.random.default_rng(0).poisson(means, (24, 30)), genes.index)
    counts = counts.add_prefix("g")
    counts.T.to_csv("genes.tsv", sep="\t", index_label="gene")
    assert "--transform log-cpm, with a filter" in fastfs_cli(STUDY).stderr

    result = fastfs_cli(f"{STUDY} --transform log-cpm --min-value 10 --min-samples 12")
    assert "raw counts" not in result.stderr
    logged = np.log2(1 + 1e6 * counts.div(counts.sum(axis=1), axis=0))
    kept = logged.loc[:, (counts >= 10).sum() >= 12]
    t = stats.ttest_ind(kept[sheet["group"] == "case"], kept[sheet["group"] != "case"]).statistic
    assert len(result.table) == kept.shape[1] < 30
    np.testing.assert_allclose(result.table["t"][kept.columns], t, rtol=1e-9)


def test_text_options_reach_open_text(fastfs_cli, tmp_path):
    lines = ["spam\tWin the prize now", "ham\tsee the cat", "spam\tWin the prize", "ham\tcat nap"]
    (tmp_path / "sms.txt").write_text("\n".join(lines))
    line = "rank sms.txt --text --scores chi2 --stop-words english --ngrams 2 --min-df"
    assert set(fastfs_cli(line, 2).table.index) == {"win", "prize", "win prize", "cat"}
    assert "Win prize" in fastfs_cli(line, 0.5, "--no-lowercase").table.index
    found = fastfs_cli("rank sms.txt --text --scores chi2 --analyzer char --ngrams 4,5 --min-df 3")
    assert set(found.table.index) == {" the", "the ", " the "}


def test_files_hold_the_table_and_the_notes(fastfs_cli, study, tmp_path):
    study[1][:-2].to_csv("sheet.csv")
    result = fastfs_cli(f"{STUDY} -o out.tsv --report out.html")
    assert result.stdout == ""
    assert (tmp_path / "out.tsv").read_text() == fastfs_cli(STUDY).stdout
    assert result.stderr.count("'s22'") == 1
    assert "s22" in (tmp_path / "out.html").read_text("utf-8").partition("<h2>Notes")[2][:500]


def test_a_dask_scheduler_gives_the_same_table(fastfs_cli, study):
    from distributed import LocalCluster

    options = {"protocol": "tcp", "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=1, processes=False, **options) as cluster:
        table = fastfs_cli(STUDY, "--scheduler", cluster.scheduler_address).table
        assert cluster.scheduler.n_tasks > 0
    pd.testing.assert_frame_equal(table, fastfs_cli(STUDY).table, rtol=1e-9)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("rank absent.tsv --label y", "absent.tsv"),
        ("rank genes.tsv --samples sheet.csv", "'group', 'site'"),
        ("rank genes.tsv --samples sheet.csv --label gruop", "Did you mean 'group'"),
        (f"{STUDY} --where site", "COLUMN=VALUE"),
        (f"{STUDY} --where site=w", "'x', 'y', 'z'"),
        (f"{STUDY} --bins many", "whole number"),
        (f"{STUDY} --scores info_gain --adjust holm", "no p-values"),
        (f"{STUDY} --transform sqrt", "'log-cpm'"),
        (f"{STUDY} --prior-count 2", "--transform"),
        (f"{STUDY} --ngrams 2", "--text"),
        (f"{STUDY} -o ./genes.tsv", "overwrite"),
        (f"{STUDY} -o sheet.csv", "overwrite"),
        (f"{STUDY} -o link.csv", "overwrite"),
        # The data is absent, so these are refused before it is read.
        ("rank absent.tsv --scores tee", "Unknown score"),
        ("rank absent.tsv --adjust sidak", "'holm'"),
        ("rank absent.tsv --memory lots", "512MB"),
        ("rank absent.tsv -o out.doc", ".parquet"),
        ("rank absent.tsv -o no/folder.tsv", "no folder"),
        ("rank absent.tsv -o .", "not a regular file"),
        ("rank absent.tsv --report out.pdf", ".html"),
        ("markers absent.tsv -o out.rnk", ".parquet"),
        ("demo --save genes.tsv", "new .h5"),
    ],
)
def test_bad_input_is_one_message_and_changes_nothing(fastfs_cli, study, tmp_path, line, cause):
    (tmp_path / "link.csv").symlink_to("sheet.csv")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    result = fastfs_cli(line, status=2)
    (message,) = [line for line in result.stderr.splitlines() if not line.startswith("note:")]
    assert message.startswith("error: ")
    assert cause in message
    assert result.stdout == ""
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


@pytest.mark.parametrize(
    "command",
    ["select -k 2", "select --method interactions", "extract", "evaluate --ks 2 --cv 2 --no-tune"],
)
def test_columns_of_text_that_are_left_out_are_named(fastfs_cli, study, command):
    study[0].join(study[1][["group", "site"]]).to_csv("table.csv")
    said = fastfs_cli(f"{command} table.csv --label group").stderr
    assert "the columns 'site'. To score them too" in said


def test_the_moderated_tests_ask_for_logarithms(fastfs_cli, study):
    (np.exp2(3 * study[0] - 16) + 0.5).T.to_csv("raw.tsv", sep="\t", index_label="gene")
    line = "rank raw.tsv --samples sheet.csv --label group --positive case --scores moderated_t"
    assert "need logarithms" in fastfs_cli(line).stderr
    assert "need logarithms" not in fastfs_cli(f"{line} --transform log2").stderr
    assert "GSEA needs all genes" in fastfs_cli(f"{line} --top 3 -o best.rnk").stderr


def test_verbose_names_the_routes_and_changes_no_result(fastfs_cli, study):
    loud, quiet = fastfs_cli(f"{STUDY} --verbose"), fastfs_cli(STUDY)
    assert "debug: Route for " in loud.stderr and "debug" not in quiet.stderr
    assert loud.stdout == quiet.stdout


def test_wildcards_that_the_shell_left_are_expanded(fastfs_cli, study):
    table = study[0].assign(group=study[1]["group"])
    table[:10].to_csv("part[a]1.csv")
    table[10:].to_csv("part[a]2.csv")
    named = fastfs_cli("rank part[a]1.csv part[a]2.csv --label group")
    assert fastfs_cli("rank part[a]*.csv --label group").stdout == named.stdout
    assert "none?.csv" in fastfs_cli("rank none?.csv --label group", status=2).stderr


def test_rank_audits_the_samples(fastfs_cli):
    values = np.random.default_rng(0).normal(8, 1, (200, 8))
    values[:, 5] = values[:, 1]
    table = pd.DataFrame(values, columns=list("abcdefgh")).rename("g{}".format)
    table.to_csv("genes.csv", index_label="gene")
    pd.DataFrame({"sample": list(table), "group": [0, 1] * 4}).to_csv("sheet.csv", index=False)
    said = fastfs_cli("rank genes.csv --samples sheet.csv --label group").stderr
    assert said.count("Sample 'b' looks duplicated. Its distance from 'f' is 0%") == 1
