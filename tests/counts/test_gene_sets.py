"""Gene sets, against limma's `camera` and a naive twin."""

import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats

import fastfs
from fastfs import FastfsWarning, InputError
from fastfs.io.gmt import read_gmt

SAMPLES, GENES = 24, 300
SETS = {f"set{start}": range(start, start + 20) for start in range(0, 200, 15)}
SHEET = pd.DataFrame(
    {
        "group": np.tile([0, 1], 12),
        "arm": np.tile(list("abc"), 8),
        "site": np.repeat(list("xyz"), 8),
        "pair": np.tile(np.repeat(list("pqrstu"), 2), 2) + np.repeat(["1", "2"], 12),
        "age": np.random.default_rng(1).uniform(20, 70, SAMPLES),
    }
)
GROUP, AGE = SHEET["group"].to_numpy(), SHEET["age"].to_numpy()
ARMS, SITES, PAIRS = (pd.get_dummies(SHEET[name]).to_numpy() for name in ("arm", "site", "pair"))
#: Options, and the columns that span their model.
DESIGNS = {
    "plain": ({"y": "group"}, [GROUP]),
    "slope": ({"y": "age"}, [AGE]),
    "covariates": ({"y": "group", "covariates": ["site", "age"]}, [GROUP, SITES, AGE]),
    "pairs": ({"y": "group", "pairs": "pair"}, [GROUP, PAIRS]),
    "contrast": ({"y": "arm", "contrast": "(a + b) / 2 - c"}, [ARMS]),
    "formula": ({"design": "~ group * age"}, [GROUP, AGE, GROUP * AGE]),
}


def logs(seed=0, effect=1.0, genes=GENES):
    """Runs of 20 genes share a factor, which gives them a correlation of 0.26."""
    random = np.random.default_rng(seed)
    shared = random.normal(0, 0.6, (SAMPLES, genes // 20)).repeat(20, axis=1)
    values = random.normal(size=(SAMPLES, genes)) + shared
    values[GROUP == 1, :20] += effect
    return values * random.uniform(0.2, 0.5, genes) + random.uniform(4, 9, genes)


def counts(seed=0):
    depths = np.linspace(0.3, 3, SAMPLES)[:, None]
    return np.random.default_rng(seed).poisson(depths * 2 ** logs(seed))


def study(values):
    return fastfs.open(values).with_annotations(SHEET)


def camera(ranking, values, columns, weights=1.0):
    """One gene and one set at a time."""
    model = np.column_stack([np.ones(SAMPLES), *columns])
    roots, residuals = np.sqrt(weights * np.ones(values.shape)), np.zeros(values.shape)
    for gene in range(values.shape[1]):
        seen = ~np.isnan(values[:, gene])
        x, y = (model * roots[:, [gene]])[seen], (values * roots)[seen, gene]
        residuals[seen, gene] = y - x @ np.linalg.lstsq(x, y)[0]
    residuals /= np.linalg.norm(residuals, axis=0)
    z = np.sign(ranking["moderated_t"]) * stats.norm.isf(ranking["moderated_t_p"] / 2)
    rows = {}
    for name, genes in SETS.items():
        m, rest = len(genes), np.delete(z, genes)
        rho = (residuals[:, genes].T @ residuals[:, genes])[np.triu_indices(m, 1)].mean()
        t = stats.ttest_ind(z[genes], rest).statistic
        t /= np.sqrt(1 + (m - 1) * max(rho, 0) * len(rest) / len(z))
        p = 2 * stats.t.sf(abs(t), SAMPLES - np.linalg.matrix_rank(model))
        rows[name] = m, rho, "up" if t > 0 else "down", p
    table = pd.DataFrame(rows.values(), list(rows), ["size", "correlation", "direction", "p"])
    table["q"] = stats.false_discovery_control(table["p"])
    return table.rename_axis("set").sort_values("p")


def assert_same(found, expected):
    pd.testing.assert_frame_equal(found, expected, rtol=1e-9, atol=1e-12)


def test_limma_on_leukaemia(real_data):
    folder = real_data / "reference"
    expected = pd.read_csv(folder / "gene_sets/reference.tsv", sep="\t", index_col=0)
    with fastfs.open(folder / "all/expression.tsv.gz", samples=folder / "all/samples.tsv") as data:
        data = data.where("lineage", "B").where("mol.biol", ["BCR/ABL", "NEG"])
        ranking = fastfs.rank(data, "mol.biol", positive="BCR/ABL", scores="t")
        found = fastfs.gene_sets(ranking, data, folder / "gene_sets/sets.gmt")
    pd.testing.assert_frame_equal(
        found.loc[expected.index, list(expected)], expected, rtol=1e-6, atol=0
    )
    assert (found["q"] < 0.05).sum() == 3


@pytest.mark.parametrize("gaps", [0, 0.05])
@pytest.mark.parametrize("name", DESIGNS)
def test_rank_against_the_twin(name, gaps):
    (options, columns), values = DESIGNS[name], logs()
    values[np.random.default_rng(2).random(values.shape) < gaps] = np.nan
    ranking = fastfs.rank(study(values), scores="moderated_t", p_values="textbook", **options)
    assert_same(fastfs.gene_sets(ranking, values, SETS), camera(ranking, values, columns))


@pytest.mark.parametrize("method", ["voom", "deseq2"])
@pytest.mark.parametrize("name", DESIGNS)
def test_counts_against_the_twin(name, method):
    options, columns = DESIGNS[name][0] | {"method": method}, DESIGNS[name][1]
    ranking = fastfs.differential_expression(study(counts()), min_count=0, **options)
    sizes = ranking.libraries[["size"]].to_numpy()
    log_counts, model = np.log2(counts() + 0.5), np.column_stack([np.ones(SAMPLES), *columns])
    values = log_counts - np.log2((sizes + 1) / 1e6)
    fitted = model @ np.linalg.lstsq(model, values)[0] + log_counts - values
    weights = np.interp(fitted, ranking.trend.knots, ranking.trend.levels) ** -4
    expected = camera(ranking, values, columns, weights)
    assert_same(fastfs.gene_sets(ranking, counts(), SETS), expected)
    strict = fastfs.differential_expression(study(counts()), min_count=0, lfc=0.3, **options)
    assert_same(fastfs.gene_sets(strict, counts(), SETS), expected)


def test_whole_weights_are_repeated_samples():
    times = np.arange(SAMPLES) % 3
    ranking = fastfs.rank(logs(), GROUP, weights=times, scores="t")
    copies = logs().repeat(times, axis=0)
    expected = fastfs.gene_sets(fastfs.rank(copies, GROUP.repeat(times)), copies, SETS)
    assert_same(fastfs.gene_sets(ranking, logs(), SETS), expected)


@pytest.mark.parametrize(
    ("scores", "alone"),
    [("t,auc", {"contrast": "b - a"}), ("welch,r", {"positive": "b", "reference": "a"})],
)
def test_one_of_several_comparisons_has_the_design_of_its_first_score(scores, alone):
    ranking = fastfs.rank(logs(), SHEET["arm"], compare="all", scores=scores)["b vs a"]
    expected = fastfs.gene_sets(fastfs.rank(logs(), SHEET["arm"], **alone), logs(), SETS)
    assert_same(fastfs.gene_sets(ranking, logs(), SETS), expected)


def test_pseudobulk_is_its_sums():
    half = np.random.default_rng(0).binomial(counts(), 0.5)
    cells, donors = np.vstack([half, counts() - half]), np.tile(np.arange(SAMPLES), 2)
    ranking = fastfs.differential_expression(cells, np.tile(GROUP, 2), replicate=donors)
    expected = fastfs.gene_sets(fastfs.differential_expression(counts(), GROUP), counts(), SETS)
    assert_same(fastfs.gene_sets(ranking, None, SETS), expected)


def test_noise_with_correlated_genes_gives_no_calls():
    sets = {start: range(start, start + 20) for start in range(0, 2000, 20)}
    tables, naive = [], 0
    for seed in range(10):
        values = logs(seed, 0, 2000)
        ranking = fastfs.rank(values, GROUP, scores="t")
        tables.append(fastfs.gene_sets(ranking, values, sets))
        blind = stats.ttest_1samp(ranking["t"].reshape(-1, 20), 0, axis=1).pvalue
        naive += (stats.false_discovery_control(blind) < 0.05).sum()
    table = pd.concat(tables)
    assert (table["q"] < 0.05).sum() == 0 and naive > 100
    assert 0.02 < (table["p"] < 0.05).mean() < 0.06


def test_views_layouts_budgets_and_pickles_agree():
    values, options = logs(), {"y": "group", "covariates": "site", "scores": "t"}
    view = study(values).where("arm", ["a", "b"])
    ranking = fastfs.rank(view, **options)
    expected, loaded = fastfs.gene_sets(ranking, view, SETS), view.read()
    ranking = pickle.loads(pickle.dumps(ranking))
    for data in (loaded, sparse.csr_array(loaded), sparse.csc_array(loaded)):
        assert_same(fastfs.gene_sets(ranking, data, SETS, memory="200KB", threads=2), expected)


def test_the_sums_of_many_sets_stay_within_the_budget():
    values = np.random.default_rng(0).normal(size=(4000, 60))
    ranking = fastfs.rank(values, np.arange(4000) % 2, scores="t")
    sets = {number: [number % 60, number % 7] for number in range(400)}  # 13 MB of sums
    expected = fastfs.gene_sets(ranking, values, sets).sort_index()
    tracemalloc.start()
    found = fastfs.gene_sets(ranking, values, sets, memory="4MB").sort_index()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4e6
    assert_same(found, expected)


def test_members_by_name_or_symbol_and_only_those_tested():
    values = logs()
    values[:, 4] = 0
    symbols = pd.DataFrame({"symbol": ["A", "A", "B", None, "C", *[None] * (GENES - 5)]})
    data = fastfs.open(values).with_features(symbols)
    sets = {"none": ["Z"], "symbols": ["A", "0", "B", "C", "Z", ""], "names": [0, 1, 2], "one": [9]}
    found = fastfs.gene_sets(fastfs.rank(data, GROUP), data, sets | {"all": range(GENES)})
    assert found["size"].to_dict() == {"symbols": 3, "names": 3, "one": 1, "none": 0, "all": 299}
    assert found.loc["symbols"].equals(found.loc["names"])
    assert list(found.dropna(subset="p").index) == list(found.index[:3])
    assert found.loc[["none", "all"], ["direction", "q"]].isna().all(axis=None)


def test_refusals():
    values, ranking = logs(), fastfs.rank(logs(), GROUP, scores="t")
    for given, data, sets, message in [
        (fastfs.rank(values, SHEET["arm"]), values, SETS, "F test"),
        (fastfs.differential_expression(counts(), SHEET["arm"]), counts(), SETS, "F test"),
        (fastfs.markers(values, GROUP, top=5)[1], values, SETS, "all genes"),
        (fastfs.markers(values, GROUP), values, SETS, "one result"),
        (ranking, None, SETS, "need the data"),
        (ranking, values[::-1], SETS, "another order"),
        (ranking, values[:, 1:], SETS, "other features"),
        (ranking, values, {"a": ["TP53"]}, "The sets have 'TP53'; the data has '0'"),
        (ranking, values, {"a": "TP53"}, "list of genes"),
        (ranking, values, [[1, 2]], "GMT file"),
    ]:
        with pytest.raises(InputError, match=message):
            fastfs.gene_sets(given, data, sets)
    with pytest.warns(FastfsWarning, match="only 2 of the sets' 50 genes"):
        fastfs.gene_sets(ranking, values, {"a": range(GENES - 2, GENES + 48)})


def test_gmt_as_a_spreadsheet_saves_it(tmp_path):
    path = tmp_path / "sets.gmt"
    path.write_bytes('\ufeff"a, β"\t\tTP53 \t"MYC"\t\t\r\n\t\t\r\nb\tna\tNA\t007\tNA'.encode())
    assert read_gmt(path) == {"a, β": {"TP53", "MYC"}, "b": {"NA", "007"}}
    for text, message in [("a,na,MYC", "Line 1"), ("a\t\tX\na\t\tY", "second"), ("\n", "no gene")]:
        path.write_text(text)
        with pytest.raises(InputError, match=message):
            read_gmt(path)
