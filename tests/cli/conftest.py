import io

import numpy as np
import pandas as pd
import pytest
import typer
from typer.testing import CliRunner

from fastfs.cli.app import app

COMMAND = typer.main.get_command(app)


@pytest.fixture
def fastfs_cli(tmp_path, monkeypatch):
    """Run a command in this process, in a folder of its own, and check its exit status."""
    monkeypatch.chdir(tmp_path)
    # The runner would build all the commands for each call, which takes longer than most calls.
    monkeypatch.setattr("typer.testing._get_command", lambda _: COMMAND)

    def run(line, *more, status=0):
        result = CliRunner().invoke(app, [*line.split(), *map(str, more)], catch_exceptions=False)
        assert result.exit_code == status, result.stderr
        if result.stdout.startswith("feature\t"):
            text = io.StringIO(result.stdout)
            result.table = pd.read_csv(text, sep="\t", index_col=0, float_precision="round_trip")
        return result

    return run


@pytest.fixture
def study(tmp_path):
    """24 samples × 30 genes in genes.tsv, with their annotations in sheet.csv."""
    random = np.random.default_rng(0)
    names = pd.Index([f"s{number}" for number in range(24)], name="sample")
    sheet = pd.DataFrame(
        {
            "group": np.tile(["case", "control"], 12),
            "site": np.repeat(["x", "y", "z"], 8),
            "patient": np.repeat([f"p{number}" for number in range(12)], 2),
            "age": random.uniform(20, 70, 24).round(1),
        },
        names,
    )
    genes = pd.DataFrame(random.normal(8, 1, (24, 30)).round(4), names).add_prefix("g")
    genes.loc[sheet["group"] == "case", "g7"] += 3
    genes.T.to_csv(tmp_path / "genes.tsv", sep="\t", index_label="gene")
    sheet[::-1].to_csv(tmp_path / "sheet.csv")
    return genes, sheet
