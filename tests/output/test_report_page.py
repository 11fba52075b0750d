"""The report in Chromium, used as a reader would use it."""

import re

import numpy as np
import pandas as pd
import pytest
import scipy.stats

import fastfs
from fastfs.report import content
from tests.output.browser import chromium

pytestmark = pytest.mark.slow

MARKUP = "</script><!--<img src=x onerror=\"document.title='ran'\">$x$ &amp; $title"
NAMES = "#features td:nth-child(2)"

#: Text that reaches beyond its picture, its card or the page. Tables may scroll.
CUT_OFF = """(() => {
  const holder = e.closest("svg, figure, .card, body").getBoundingClientRect();
  const range = document.createRange();
  range.selectNodeContents(e);
  const own = range.getBoundingClientRect();
  const beyond = [holder.left - own.left, own.right - holder.right, holder.top - own.top,
    own.bottom - holder.bottom, own.right - innerWidth];
  return own.width && !e.closest("table") && Math.max(...beyond) > 1 ? e.textContent : "";
})()"""


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    with chromium(tmp_path_factory.mktemp("profile")) as started:
        yield started


@pytest.fixture
def show(browser, tmp_path):
    def write_and_open(ranking, data=None, **options):
        fastfs.write_report(ranking, tmp_path / "report.html", data, **options)
        browser.open(tmp_path / "report.html")
        return tmp_path / "report.html"

    return write_and_open


def counts_in_tissues():
    """Four donors before and after, in two tissues. Genes 0 to 9 rise in gut, 10 to 19 in skin."""
    random = np.random.default_rng(0)
    sheet = pd.MultiIndex.from_product(
        [["gut", "skin"], list("abcd"), ["before", "after"]], names=["tissue", "donor", "time"]
    ).to_frame(index=False)
    sheet.index = sheet.agg("_".join, axis=1)
    means = np.tile(random.uniform(100, 900, 300), (16, 1))
    means[1:8:2, :10] *= 6
    means[9::2, 10:20] *= 6
    counts = pd.DataFrame(random.poisson(means * random.gamma(50, 0.02, means.shape)), sheet.index)
    return counts.add_prefix("gene"), sheet


def on_axis(browser, figure, anchor):
    """From a value to its pixel in the window, by the numbers that are printed along an axis."""
    middle = "r.x + r.width / 2" if anchor == "middle" else "r.y + r.height / 2"
    marks = browser.each(
        f"{figure} text[text-anchor={anchor}]:not(.name)",
        f"((r) => [+e.textContent, {middle}])(e.getBoundingClientRect())",
    )
    return np.polynomial.Polynomial.fit(*np.array(marks).T, 1)


def middles(browser, selector):
    return browser.each(selector, "((r) => r.y + r.height / 2)(e.getBoundingClientRect())")


def test_the_table_sorts_and_searches_all_features(browser, show):
    y = np.arange(20) % 2
    data = pd.DataFrame(np.random.default_rng(0).normal(size=(20, 60_000))).add_prefix("gene")
    data["gene0"], data["gene1"] = y, np.nan
    with pytest.warns(fastfs.FastfsWarning):
        ranking = fastfs.rank(data, y, scores="t")
    show(ranking)
    table = ranking.to_frame()
    by_t = list(table["t"].dropna().sort_values().index)
    assert browser.texts(NAMES) == list(table.index[:20])
    browser.click("#next")
    assert browser.texts(NAMES) == list(table.index[20:40])
    browser.click("th button", "t")
    assert browser.texts(NAMES) == by_t[:20]
    browser.click("th button", "t")
    assert browser.texts(NAMES) == by_t[::-1][:20]
    browser.search("GENE5999, gene77777")
    longer = [name for name in by_t[::-1] if re.fullmatch(r"gene5999\d", name)]
    assert browser.texts(NAMES) == ["gene5999", *longer]
    browser.search("no such name")
    assert browser.texts(NAMES) == []
    browser.search("")
    browser.click("th button", "feature")
    browser.click("th button", "feature")
    assert browser.texts(NAMES)[:2] == ["gene59999", "gene59998"]


def test_a_row_a_dot_or_a_key_shows_a_features_values(browser, show, study):
    data, labels = study
    ranking = fastfs.rank(data, labels["arm"], scores="t")
    show(ranking, data)
    best = ranking.top(10)

    def shows(name):
        assert browser.texts("#chosen h2") == [name]
        means = on_axis(browser, "#chosen", "end")(data[name].groupby(labels["arm"]).mean())
        np.testing.assert_allclose(middles(browser, "#chosen .mean"), means, atol=2)

    shows(best.index[0])
    browser.click(f"{NAMES} button", best.index[4])
    shows(best.index[4])
    browser.press("ArrowDown")
    shows(best.index[5])
    browser.press("Tab")
    browser.press("Enter")
    shows(best.index[6])
    browser.search("gene29")
    browser.press("Enter")
    shows("gene29")

    browser.centre("#volcano svg")
    x, y = (on_axis(browser, "#volcano", anchor) for anchor in ("middle", "end"))
    browser.click_at(x(best["mean_diff"].iloc[2]), y(-best["t_log10p"].iloc[2]))
    shows(best.index[2])


def test_comparisons_switch_and_keep_the_chosen_gene(browser, show):
    counts, sheet = counts_in_tissues()
    data = fastfs.open(counts, samples=sheet)
    found = fastfs.differential_expression(
        data, "time", positive="after", pairs="donor", within="tissue"
    )
    sets = {"first": counts.columns[:10], "second": counts.columns[10:20]}
    tested = {t: fastfs.gene_sets(r, data.where("tissue", t), sets) for t, r in found.items()}
    path = show(found, data, gene_sets=pd.concat(tested, names=["comparison"]).reset_index(0))
    gene = found["gut"].top(2).index[1]
    browser.click(f"{NAMES} button", gene)
    for tissue, best_set in (("gut", "first"), ("skin", "second")):
        browser.click(".overview button", tissue)
        assert browser.texts("h2.name") == [tissue]
        assert browser.texts(NAMES) == list(found[tissue].top(20).index)
        assert browser.texts(".sets td")[0] == best_set
        assert browser.texts("#chosen h2") == [gene]
        own = counts[sheet["tissue"] == tissue]
        logs = np.log2((own[gene] + 0.5) / (found[tissue].libraries["size"] + 1) * 1e6)
        means = on_axis(browser, "#chosen", "end")([logs[0::2].mean(), logs[1::2].mean()])
        np.testing.assert_allclose(middles(browser, "#chosen .mean"), means, atol=2)
        assert "Lines join" in browser.texts("#chosen .aside")[0]
    browser.ask("document.querySelector('select').focus()")
    browser.press("ArrowUp")
    assert browser.texts("h2.name") == ["gut"]
    assert browser.texts(".audit") == []

    browser.open(path, scripts=False)
    assert browser.texts("h2.name") == ["gut", "skin"]
    listed = [name for each in found.values() for name in each.top(25).index]
    assert browser.texts(".best td:first-child") == listed


def test_a_doubtful_sample_is_named_first_and_ringed(browser, show):
    counts, sheet = counts_in_tissues()
    counts.loc["skin_c_after"] //= 100
    with pytest.warns(fastfs.FastfsWarning, match="looks failed"):
        ranking = fastfs.differential_expression(counts, sheet["time"], positive="after")
    show(ranking, counts)
    (evidence,) = ranking.audit["evidence"]
    assert browser.texts("header + .audit li") == [f"skin_c_after looks failed. {evidence}"]
    assert evidence not in "".join(browser.texts(".notes"))
    browser.click("#chosen .flagged")
    assert browser.texts("#chosen .tip")[0].startswith("skin_c_after (after): ")


def test_survival_curves_are_kaplan_and_meiers(browser, show, study):
    data, labels = study
    random = np.random.default_rng(0)
    months, seen = np.ceil(random.exponential(5 * np.exp(labels["dose"]))), random.random(60) < 0.7
    ranking = fastfs.rank(data, months, event=seen)
    show(ranking, data)
    values = data[ranking.top(1).index[0]]
    # The first level is 1, and the lowest line of the grid 0.
    paths = browser.each("#chosen path:first-of-type, #chosen .curve", "e.getAttribute('d')")
    zero, *curves = (np.array(re.findall(r" ([\d.]+)", path), float) for path in paths)
    for curve, half in zip(
        curves, [values <= values.median(), values > values.median()], strict=True
    ):
        times = scipy.stats.CensoredData.right_censored(months[half], ~seen[half])
        expected = scipy.stats.ecdf(times).sf.probabilities
        levels = (zero[0] - curve) / (zero[0] - curve[0])
        assert np.abs(levels[:, None] - expected).min(axis=0).max() < 1e-9
        assert levels[-1] == pytest.approx(expected[-1])


@pytest.mark.parametrize(
    ("label", "scores", "with_data", "expected"),
    [
        ("level", None, True, "*, Principal components, P-values, Heat map"),
        (
            "dose",
            None,
            True,
            "Effect and evidence, *, Principal components, P-values, Heat map",
        ),
        ("arm", "stump", True, "*, Principal components, ROC curves, Heat map"),
        ("arm", None, False, "Effect and evidence, *, P-values"),
        (None, "variance", True, "*, Principal components, Heat map"),
    ],
)
def test_the_plots_that_apply_are_drawn(browser, show, study, label, scores, with_data, expected):
    data, labels = study
    ranking = fastfs.rank(data, labels.get(label), scores=scores)
    show(ranking, data if with_data else None)
    best = ranking.top(1).index[0]
    assert ", ".join(browser.texts("figure h2")) == expected.replace("*", best)


def test_limits_are_stated(browser, show, study, monkeypatch):
    monkeypatch.setattr(content, "MOST_ROWS", 100)
    monkeypatch.setattr(content, "MOST_VALUES", 60 * 5)
    monkeypatch.setattr("fastfs.report.samples.MOST_SAMPLES", 30)
    show(fastfs.rank(study[0], study[1]["arm"]), study[0])
    assert browser.texts("#features h2") == ["The best 100 of 300 features"]
    assert "30 of the 60 samples" in browser.texts("#chosen .aside")[0]
    browser.click("#features tbody tr:nth-child(11) button")
    assert browser.texts("#chosen svg") == []
    assert "values for the best 10 features" in browser.texts("#chosen .aside")[0]


@pytest.mark.parametrize("width", [1366, 360])
def test_names_stay_text_and_whole(browser, show, width):
    counts, sheet = counts_in_tissues()
    counts = counts.add_suffix(MARKUP).rename(lambda name: f"{name}_of_a_long_series{MARKUP}")
    sheet = (sheet + MARKUP).set_axis(counts.index).add_suffix(MARKUP)
    found = fastfs.differential_expression(
        fastfs.open(counts, samples=sheet),
        f"time{MARKUP}",
        positive=f"after{MARKUP}",
        within=f"tissue{MARKUP}",
    )
    path = show(found, fastfs.open(counts, samples=sheet), title=MARKUP, details={MARKUP: MARKUP})
    browser.open(path, width)
    best = found[f"gut{MARKUP}"].top(1).index[0]
    assert browser.ask("[document.title, document.images.length]") == [MARKUP, 0]
    assert browser.texts("#chosen h2") == browser.texts(NAMES)[:1] == [best]
    assert browser.texts("#chosen .columns span") == [f"before{MARKUP} (4)", f"after{MARKUP} (4)"]
    assert browser.texts(".overview button") == [f"gut{MARKUP}", f"skin{MARKUP}"]
    assert set(browser.each("text, span, p, li, h1, h2, dt, dd, button", CUT_OFF)) == {""}
    assert browser.ask("document.documentElement.scrollWidth") <= width


def test_the_dot_plot_leads_from_class_to_class(browser, show):
    kinds = np.resize([MARKUP, "B", "T", "plain"], 120)
    counts = np.random.default_rng(0).poisson(0.3 + 5 * (kinds[:, None] == kinds[:3]))
    cells = pd.DataFrame(np.log1p(counts), columns=[f"gene {MARKUP}", "CD19", "CD3E"])
    show(fastfs.markers(cells, kinds, min_log2fc=1), cells)
    assert browser.texts(".dots [data-row]") == list(cells)
    browser.click(".dots [data-row]", "CD3E")
    assert browser.texts("h2.name") == ["T"] and browser.texts("#chosen h2") == ["CD3E"]
    assert "B (30)" in browser.texts("#chosen .columns span")
    browser.click(".dots .text .link", "plain")  # Nothing passes its filter.
    assert browser.texts("h2.name") == ["plain"] and not browser.texts(f"{NAMES}, #chosen")
    browser.click(".dots .text .link", MARKUP)
    assert browser.texts(NAMES) == [f"gene {MARKUP}"]
    assert browser.ask("document.title") == "Markers" and not browser.ask("document.images.length")
