import numpy as np
import pytest
from matplotlib import pyplot
from matplotlib.cbook import is_math_text
from matplotlib.text import Text
from scipy import sparse, stats
from sklearn.metrics import roc_auc_score

import fastfs
from fastfs import plots
from tests import expect


def every_plot(ranking, data):
    for plot in (plots.volcano, plots.p_histogram, plots.top_scores):
        yield lambda plot=plot, **options: plot(ranking, **options)
    for plot in (plots.roc_curves, plots.heatmap, plots.distribution):
        yield lambda plot=plot, **options: plot(ranking, data, **options)


@expect.warnings_of("Taking .* as the positive class")
def test_plots_draw_on_the_given_axes_and_names_stay_text(study):
    (data, labels), figures = study, len(pyplot.get_fignums())
    data = data.rename(columns={"gene0": r"$\bad{$", "gene1": "_hidden\x1b"})
    y = np.where(labels["arm"], r"$\b$", r"$\a$")
    for plot in every_plot(fastfs.rank(data, y, by="r"), data):
        figure, ax = pyplot.subplots()
        assert plot(ax=ax) is ax
        figure.canvas.draw()
        texts = [text.get_text() for text in figure.findobj(Text)]
        assert not any(is_math_text(text) or "\x1b" in text for text in texts)
    assert len(pyplot.get_fignums()) == figures + 6


def test_volcano_shows_scipys_values(study):
    data, labels = study
    high, low = data[labels["arm"] == 1], data[labels["arm"] == 0]
    p, difference = stats.ttest_ind(high, low).pvalue, (high.mean() - low.mean()).to_numpy()
    ax = plots.volcano(fastfs.rank(data, labels["arm"]), top=3)
    higher = next(line for line in ax.lines if line.get_label().startswith("higher"))
    expected = (stats.false_discovery_control(p) < 0.05) & (difference > 0)
    np.testing.assert_allclose(higher.get_xydata(), np.c_[difference, -np.log10(p)][expected])
    assert {text.get_text() for text in ax.texts} == set(data.columns[np.argsort(p)[:3]])


def test_histogram_counts_every_defined_p_value(study):
    data, labels = study
    ax = plots.p_histogram(fastfs.rank(data.assign(flat=1.0), labels["arm"]))
    p = stats.ttest_ind(data[labels["arm"] == 1], data[labels["arm"] == 0]).pvalue
    assert [bar.get_height() for bar in ax.patches] == list(np.histogram(p, 20, (0, 1))[0])


def test_roc_curves_use_only_the_compared_samples(study):
    data, labels = study
    ranking = fastfs.rank(data, labels["level"], positive="low", reference="mid")
    curve = plots.roc_curves(ranking, data, ["gene8"]).lines[-1]
    used = labels["level"] != "top"
    expected = roc_auc_score(labels["level"][used] == "low", data["gene8"][used])
    assert np.trapezoid(curve.get_ydata(), curve.get_xdata()) == pytest.approx(expected)


@pytest.mark.parametrize("label", ["level", "dose"])
def test_heatmap_holds_z_scores_in_the_targets_order(study, label):
    data, labels = study
    table = data.assign(y=labels[label])[["y", *data.columns]]
    ax = plots.heatmap(fastfs.rank(table, "y"), table, ["gene3", "gene1"])
    ordered = data[["gene3", "gene1"]].to_numpy()[np.argsort(labels[label], kind="stable")]
    np.testing.assert_allclose(ax.images[0].get_array(), stats.zscore(ordered).T)


def test_distribution_has_each_classes_values(study):
    data, labels = study
    matrix = sparse.csr_array(data.clip(lower=0).to_numpy())
    ax = plots.distribution(fastfs.rank(matrix, labels["level"]), matrix, 7)
    for dots, name in zip(ax.lines, ["low", "mid", "top"], strict=False):
        expected = matrix.toarray()[labels["level"] == name, 7]
        np.testing.assert_array_equal(np.sort(dots.get_ydata()), np.sort(expected))


@pytest.mark.parametrize("columns", [[0, 1, 2, 3, 4], [1], [2]])
@expect.gaps
@expect.infinities
@expect.no_variation
def test_awkward_features_can_be_drawn(columns):
    y = np.repeat([0, 1], 4)
    data = np.c_[y, np.ones(8), np.full(8, np.nan), np.r_[np.inf, 1:8], np.where(y, 1, np.nan)]
    data = data[:, columns]
    for plot in every_plot(fastfs.rank(data, y), data):
        plot().figure.canvas.draw()


def test_plots_that_do_not_apply_say_why(study):
    data, labels = study
    ranking = fastfs.rank(data, labels["level"])
    with pytest.raises(fastfs.InputError, match="direction"):
        plots.volcano(ranking)
    with pytest.raises(fastfs.InputError, match="two groups"):
        plots.roc_curves(ranking, data)
    with pytest.raises(fastfs.InputError, match="'f', 'mi', 'kruskal'"):
        plots.p_histogram(ranking, "info_gain")
    with pytest.raises(fastfs.InputError, match="same data"):
        plots.heatmap(ranking, data[:30])
    with pytest.raises(fastfs.InputError, match="same data"):
        plots.heatmap(ranking, data.iloc[:, ::-1])


def test_components_colour_the_reference_first_as_other_plots_do():
    X, y = np.random.default_rng(0).normal(size=(8, 30)), ["case", "well"] * 4
    ax = plots.principal_components(fastfs.rank(X, y, scores="t", positive="case"), X)
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["well", "case"]


def test_kaplan_meier_curves_are_scipys():
    random = np.random.default_rng(0)
    X, seen = random.normal(size=(40, 1)), random.random(40) < 0.7
    times = np.ceil(random.exponential(5, 40))
    ax = plots.kaplan_meier(fastfs.rank(X, times, event=seen), X)
    curves = [line for line in ax.lines if line.get_drawstyle() == "steps-post"]
    high = X[:, 0] > np.median(X)
    for curve, half in zip(curves, (~high, high), strict=True):
        expected = stats.ecdf(stats.CensoredData.right_censored(times[half], ~seen[half])).sf
        np.testing.assert_allclose(curve.get_ydata(), expected.evaluate(curve.get_xdata()))


def test_pictures_of_counts_show_the_results_numbers():
    random = np.random.default_rng(0)
    counts = random.poisson(random.lognormal(5, 1, 100) * random.gamma(20, 0.05, (6, 100)))
    genes = fastfs.differential_expression(counts, [0, 1] * 3)

    def dots_of(ax):
        return np.vstack([line.get_xydata() for line in ax.lines if line.get_linestyle() == "None"])

    dots = dots_of(plots.ma(genes))
    assert sorted(map(tuple, dots)) == sorted(zip(genes["mean"], genes["mean_diff"], strict=True))
    ax = plots.library_sizes(genes)
    assert ax.get_ylabel() == "thousands of reads"
    heights = [bar.get_height() for bar in ax.patches]
    np.testing.assert_allclose(np.sort(heights), np.sort(counts[:, genes.kept].sum(1)) / 1e3)
    assert len(dots_of(plots.mean_variance(genes))) == len(genes)


@pytest.mark.parametrize(
    ("label", "options", "column"),
    [
        ("time", {"event": "status"}, "status"),
        ("arm", {"weights": "age"}, "age"),
        ("arm", {"design": "~ age + arm"}, "age"),
        ("arm", {"design": "~ C(status) + arm"}, "status"),
        ("arm", {"covariates": "C(status)"}, "status"),
    ],
)
def test_plots_take_the_table_that_was_ranked(study, label, options, column):
    data, labels = study
    known = {"time": np.exp(labels["dose"]), "arm": labels["arm"], "age": np.arange(1.0, 61)}
    known["status"] = np.minimum(np.arange(60) % 4, 1)
    table = data.assign(**{name: known[name] for name in (label, column)})
    ranking = fastfs.rank(table, None if "design" in options else label, **options)
    plot = plots.kaplan_meier if "event" in options else plots.heatmap
    assert plot(ranking, table).has_data()


def test_the_cox_volcano_shows_log_hazard_ratios(study):
    data, labels = study
    ranking = fastfs.rank(data, np.exp(-labels["dose"]), event=np.arange(60) % 4 > 0)
    ax = plots.volcano(ranking)
    assert ax.get_xlabel() == "log hazard ratio"
    assert ax.get_ylabel() == "-log10 p (Cox model's Wald z)"
    points = np.c_[ranking["log_hazard"], -np.log10(2 * stats.norm.sf(np.abs(ranking["cox"])))]
    for side, sign, gene in (("higher", 1, 0), ("lower", -1, 1)):
        dots = next(line for line in ax.lines if line.get_label().startswith(side))
        expected = (ranking["cox_q"] < 0.05) & (sign * points[:, 0] > 0)
        assert expected[gene]
        np.testing.assert_allclose(dots.get_xydata(), points[expected])


@pytest.mark.parametrize(
    ("effect", "title"),
    [("cohens_d", "Cohen's d"), ("nonzero_share", "difference in non-zero share")],
)
def test_the_volcano_names_its_effect_in_words(study, effect, title):
    data, labels = study
    ranking = fastfs.rank(data.clip(lower=0), labels["arm"], scores=[effect, "chi2"])
    assert plots.volcano(ranking).get_xlabel() == title
