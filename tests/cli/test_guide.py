"""The gene-expression guide, followed on the real files, gives the figures that it prints."""

import os
import re
import shutil
import subprocess
import sysconfig
from pathlib import Path

import pandas as pd
import pytest

GUIDE = Path(__file__).parents[2] / "docs/gene-expression.md"


def test_the_guide_holds_on_the_real_files(real_data, tmp_path, monkeypatch):
    shutil.copy(real_data / "formats/geo/GSE42872_series_matrix.txt.gz", tmp_path)
    for path in (real_data / "formats/counts").glob("pasilla_*"):
        shutil.copy(path, tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", sysconfig.get_path("scripts"), prepend=os.pathsep)

    blocks = re.findall(r"^```(\w+).*?\n(.*?)^```", GUIDE.read_text("utf-8"), re.M | re.S)
    said, checked, names = "", 0, {}
    for language, code in blocks:
        if language == "sh":
            done = subprocess.run(["sh", "-ec", code], capture_output=True, text=True)
            assert done.returncode == 0, done.stderr
            said = done.stderr
        elif language == "text":
            assert code.splitlines()[-1] in said
            checked += 1
        else:
            exec(code, names)
    assert checked == 3

    best = pd.read_excel("genes.xlsx", dtype={"feature": str}).iloc[0]
    assert (best["feature"], round(best["moderated_t"], 2)) == ("8133876", 69.07)
    listed = pd.read_csv("pasilla.rnk", sep="\t", header=None, index_col=0)[1]
    in_python = names["ranking"].to_frame()["moderated_t"]
    assert len(listed) == 7908
    assert list(listed[in_python.index]) == pytest.approx(list(in_python))
