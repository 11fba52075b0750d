import html
import json
import os
import re
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest

import fastfs

pytestmark = pytest.mark.filterwarnings("ignore::fastfs.FastfsWarning")

MARKUP = "</script><!--<img src=x onerror=\"document.title='ran'\">$title"

# Uses the table as a reader would, and leaves what it saw in the page.
READER = """<script>
const column = (n) => [...document.querySelectorAll("tbody tr")].map((r) => r.cells[n].textContent);
const headings = [...document.querySelectorAll("th")];
const click = (title) => headings.find((h) => h.textContent === title).firstChild.click();
const box = document.querySelector("input");
const type = (text) => { box.value = text; box.dispatchEvent(new Event("input")); };
const seen = { first: column(1) };
document.getElementById("next").click(); seen.second = column(1);
click("t"); seen.lowest = column(1);
click("t"); seen.highest = column(1);
type("GENE5999"); seen.found = column(1);
type("no such name"); seen.none = column(1);
type(""); click("feature"); click("feature"); seen.last = column(1);
onload = () => {
  seen.drawn = [...document.images].map((image) => image.naturalWidth > 0);
  seen.title = document.title;
  document.body.innerHTML = "<pre></pre>";
  document.body.firstChild.textContent = JSON.stringify(seen);
};
</script>"""


def read_in_browser(page):
    browser = next(filter(None, map(shutil.which, ["chromium", "google-chrome"])), None)
    if browser is None:
        pytest.skip("Chromium is not on PATH")
    page.write_text(page.read_text("utf-8").replace("</body>", READER + "</body>"), "utf-8")
    flags = [
        "--headless",
        "--disable-gpu",
        "--disable-quic",
        "--no-first-run",
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-sync",
        "--dump-dom",
    ]
    flags += ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command = [browser, *flags, f"--user-data-dir={page.parent / 'profile'}", page.as_uri()]
    dom = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    return json.loads(html.unescape(re.search("<pre>(.*)</pre>", dom)[1]))


@pytest.mark.slow
def test_the_table_sorts_searches_and_keeps_names_as_text(tmp_path):
    y = np.arange(20) % 2
    data = pd.DataFrame(np.random.default_rng(0).normal(size=(20, 60_000))).add_prefix("gene")
    data["gene0"], data["gene1"] = y, np.nan
    data = data.rename(columns={"gene0": MARKUP})
    ranking = fastfs.rank(data, np.where(y, MARKUP, "a"), positive=MARKUP)
    fastfs.write_report(ranking, tmp_path / "report.html", data)

    seen = read_in_browser(tmp_path / "report.html")
    table = ranking.to_frame()
    by_t = list(table["t"].dropna().sort_values().index)
    assert seen["first"][0] == MARKUP
    assert seen["first"] + seen["second"] == list(table.index[:50])
    assert seen["lowest"] == by_t[:25]
    assert seen["highest"] == by_t[::-1][:25]
    assert seen["found"] == [name for name in by_t[::-1] if "gene5999" in name]
    assert seen["none"] == []
    assert seen["last"][:2] == ["gene59999", "gene59998"]
    assert seen["drawn"] == [True] * 6
    assert seen["title"] == "Feature ranking"


WIDE = ["Heat map", "The best features"]


@pytest.mark.parametrize(
    ("label", "scores", "with_data", "expected"),
    [
        ("level", None, True, ["P-values", "Principal components", *WIDE]),
        (
            "dose",
            None,
            True,
            ["Effect and evidence", "P-values", "Principal components", "Best scores", *WIDE],
        ),
        ("arm", None, False, ["Effect and evidence", "P-values"]),
        ("arm", ["mi"], False, ["P-values", "Best scores"]),
    ],
)
@pytest.mark.slow
def test_the_page_stands_alone_with_the_plots_that_apply(
    tmp_path, study, label, scores, with_data, expected
):
    data, labels = study
    ranking = fastfs.rank(data, labels[label], scores=scores, bins=3)
    path = tmp_path / "report.html"
    fastfs.write_report(ranking, path, data if with_data else None, details={"lab": "<b>"})
    page = path.read_text("utf-8")
    assert re.findall('<img alt="([^",]*)', page) == expected
    assert set(re.findall(r'(?:src|href)="(.{5})', page)) == {"data:"}
    assert html.escape(ranking.target.describe()) in page
    assert "<dt>bins</dt><dd>3</dd>" in page
    assert "<dt>lab</dt><dd>&lt;b&gt;</dd>" in page


def test_added_columns_may_hold_text(tmp_path):
    ranking = fastfs.rank([[1, 5], [2, 3], [3, 4], [6, 4], [8, 6]], [0, 0, 0, 1, 1], scores="t")
    ranking.add_column("symbol", ["A", "B"])
    ranking.add_column("pathway", {ranking.names[0]: MARKUP})
    ranking.add_column("known", [True, False])
    fastfs.write_report(ranking, tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text("utf-8")
    table = json.loads(re.search('id="columns"[^>]*>(.*?)</script>', page, re.DOTALL)[1])
    assert table["symbols"] == ["A", "B"]
    assert table["texts"] == [["pathway", [MARKUP, ""]]]
    assert dict(table["numbers"])["known"] == "1,0"
