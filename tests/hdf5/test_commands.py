import anndata
import h5py
import numpy as np
from typer.testing import CliRunner

import fastfs
from fastfs.cli.app import app

TABLE = "id,kind,dose,g1,g2\na,case,0.5,1,2\nb,case,,3,4\nc,control,2.5,5,7\n"


def run(*arguments, status=0):
    result = CliRunner().invoke(app, list(map(str, arguments)))
    assert result.exit_code == status, result.output
    return " ".join(result.output.split())


def test_convert_then_info(tmp_path):
    source, destination = tmp_path / "x.csv", tmp_path / "x.h5ad"
    source.write_text(TABLE)
    assert "3 samples × 2 features" in run("convert", source, destination, "--label", "dose")
    np.testing.assert_array_equal(anndata.read_h5ad(destination).X, [[1, 2], [3, 4], [5, 7]])
    shown = run("info", destination)
    for fact in (
        "format h5ad",
        "3 samples × 2 features",
        "chunks of 3 × 2",
        "label dose",
        "kind case (2), control (1)",
        "dose 0.5000 (1), 2.500 (1); 1 missing",
    ):
        assert fact in shown
    assert "overwrite the input" in run("convert", destination, destination, status=2)


def test_convert_some_samples_and_text(tmp_path):
    (tmp_path / "x.csv").write_text(TABLE)
    run("convert", tmp_path / "x.csv", tmp_path / "x.h5ad", "--where", "kind=case")
    assert list(anndata.read_h5ad(tmp_path / "x.h5ad").obs_names) == ["a", "b"]
    (tmp_path / "mail.txt").write_text("spam\tfree money\nham\tlunch money\n")
    run("convert", tmp_path / "mail.txt", tmp_path / "x.h5ad", "--text")
    with fastfs.open(tmp_path / "x.h5ad") as data:
        assert list(data.annotation(data.label)) == ["spam", "ham"]
        assert data.read(["money"]).sum() == 2


def test_info_lists_keys_and_shows_text_as_text(tmp_path):
    with h5py.File(tmp_path / "x.h5", "w") as file:
        file.update({"a": np.eye(2), "b": np.ones((2, 3)), "y\x1b[2J": ["[red]", "\x1b[0m"]})
    assert "keys a (2 × 2), b (2 × 3)" in run("info", tmp_path / "x.h5")
    assert r"y\x1b[2J \x1b[0m (1), [red] (1)" in run("info", tmp_path / "x.h5", "--key", "b")
    assert "No such file" in run("info", tmp_path / "none.h5", status=2)
