"""`differential_expression` on cells, which `replicate` sums by donor."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import fastfs
from fastfs import FastfsWarning, InputError, differential_expression
from fastfs.io.inputs import as_dataset
from tests.counts.test_differential import assert_same


def cells_of(random, donors=8, cells=60, genes=600, types=("B",)):
    """Donors differ, and the condition, which half of them have, does nothing."""
    frames, counts, base = [], [], random.lognormal(0, 1, genes)
    for kind in types:
        means = base * random.lognormal(0, 0.3, (donors, genes))
        donor = np.arange(donors).repeat(cells)
        counts.append(random.poisson(means[donor] * random.lognormal(0, 0.3, (len(donor), 1))))
        frames.append(pd.DataFrame({"donor": donor, "ill": donor % 2, "type": kind}))
    order = random.permutation(len(types) * donors * cells)
    sheet = pd.concat(frames, ignore_index=True).iloc[order].reset_index(drop=True)
    return as_dataset(sparse.csr_array(np.vstack(counts)[order])).with_annotations(sheet)


def test_pseudobulk_holds_the_false_discovery_rate_where_cells_do_not():
    random, false, small = np.random.default_rng(0), 0, []
    for _ in range(20):
        cells = cells_of(random)
        found = differential_expression(cells, "ill", replicate="donor")
        false += (found["moderated_t_q"] < 0.05).any()
        small.append((found["moderated_t_p"] < 0.05).mean())
    assert false <= 3 and np.mean(small) == pytest.approx(0.05, abs=0.01)
    with pytest.raises(InputError, match="look like single cells"):
        differential_expression(cells, "ill", min_count=1)
    found = differential_expression(cells, "ill", min_count=1, replicate=np.arange(cells.shape[0]))
    assert (found["moderated_t_q"] < 0.05).mean() > 0.25


def test_pseudobulk_is_the_test_of_the_sums_however_it_is_asked_for():
    cells = cells_of(np.random.default_rng(1))
    sheet, counts = cells.samples.reset_index(drop=True), cells.read().toarray()
    sheet["site"], sheet["age"] = sheet["donor"] // 3, sheet["donor"] ** 2
    cells, sums = cells.with_annotations(sheet), pd.DataFrame(counts).groupby(sheet["donor"]).sum()
    donors = np.arange(8)
    covariates = {"site": (donors // 3).astype(str), "age": donors**2}
    expected = differential_expression(sums.to_numpy(), donors % 2, covariates=covariates)
    by_arrays = {"site": sheet["site"].map("site {}".format), "age": sheet["age"].to_numpy()}
    for found in (
        differential_expression(cells, "ill", covariates=["C(site)", "age"], replicate="donor"),
        differential_expression(
            counts, sheet["ill"].tolist(), covariates=by_arrays, replicate=sheet["donor"].to_numpy()
        ),
    ):
        assert_same(found, expected)
    slope = differential_expression(
        cells, design="~ C(site) + age + ill", replicate=["donor", "site"]
    )
    for column in slope:  # A slope has no groups' means.
        np.testing.assert_allclose(slope[column], expected[column], rtol=1e-9, atol=1e-11)
    with pytest.raises(InputError, match="'depth' varies among the samples that share"):
        differential_expression(
            cells, "ill", covariates={"depth": counts.sum(1)}, replicate="donor"
        )


def test_donors_in_both_classes_are_summed_apart_and_can_be_paired():
    cells = cells_of(np.random.default_rng(2))
    sheet = cells.samples.assign(donor=lambda frame: frame["donor"] // 2)
    cells = cells.with_annotations(sheet)
    mixed = differential_expression(cells, "ill", replicate="donor")
    assert len(mixed.libraries) == 8 and "random intercept for donor" in mixed.model
    sums = fastfs.prepare.aggregate(cells, ["donor", "ill"])
    paired = differential_expression(cells, "ill", replicate="donor", pairs="donor")
    assert_same(paired, differential_expression(sums, "ill", covariates="C(donor)"))
    assert "random" not in paired.model
    options = {"replicate": "donor", "method": "deseq2"}
    fixed = differential_expression(cells, "ill", **options)
    assert_same(fixed, differential_expression(cells, "ill", pairs="donor", **options))
    assert "Adjusted for donor as a factor" in fixed.model


def test_a_time_course_within_donors_and_arms_between_them():
    random, (donor, time) = np.random.default_rng(0), np.divmod(np.arange(18), 3)
    means = random.lognormal(5, 1, 3000) * random.lognormal(0, 0.3, (6, 3000))[donor]
    means[donor % 2 == 1, :30] *= 5
    means[time == 2, 30:60] *= 2.5
    sheet = pd.DataFrame({"donor": donor, "arm": donor % 2, "time": time.astype(str)})
    study = as_dataset(random.negative_binomial(40, 40 / (40 + means))).with_annotations(sheet)
    for label, other, real in (("arm", "time", slice(30)), ("time", "arm", slice(30, 60))):
        found = differential_expression(study, label, covariates=other, replicate="donor")
        assert len(found.libraries) == 18 and (found[f"{found.by}_q"][real] < 0.05).sum() >= 27
        assert np.nanmean(found[f"{found.by}_p"][60:] < 0.05) == pytest.approx(0.05, abs=0.015)
    with pytest.raises(InputError, match="DESeq2's model has no random intercept"):
        differential_expression(study, "arm", covariates="time", replicate="donor", method="deseq2")
    with pytest.raises(InputError, match="Gene sets cannot"):
        fastfs.gene_sets(found, None, {"a": range(9)})


def test_each_cell_type_from_one_scan(tmp_path, monkeypatch):
    cells = cells_of(np.random.default_rng(3), cells=30, types=("B", "NK", "T"))
    sheet = cells.samples
    rare = (sheet["type"] == "NK") & (sheet["donor"] > 2) & (np.arange(len(sheet)) % 8 > 0)
    cells = cells.take_samples(~rare.to_numpy())
    rows, read = [], type(cells.matrix).read
    with monkeypatch.context() as patch, pytest.warns(FastfsWarning) as said:
        patch.setattr(type(cells.matrix), "read", lambda m, r, c: rows.append(r) or read(m, r, c))
        found = differential_expression(
            cells, "ill", replicate="donor", within="type", min_cells=10
        )
    assert sum(run.stop - run.start for run in rows) < 1.2 * len(sheet)
    assert [str(warning.message) for warning in said] == found.notes[-1:]
    assert list(found) == ["B", "T"] and found.skipped == {"NK": "1 donor in '1'."}
    for kind in found:
        alone = differential_expression(cells.where("type", kind), "ill", replicate="donor")
        assert_same(found[kind], alone)
    found.save(tmp_path / "types.tsv")
    table = pd.read_table(tmp_path / "types.tsv")
    assert table["type"].value_counts().to_dict() == {kind: len(found[kind]) for kind in found}
    with pytest.raises(InputError, match="Unknown"):
        differential_expression(cells, "ill", positive=7, replicate="donor", within="type")


def test_a_cell_type_with_too_few_cells_in_every_donor_is_named():
    cells = cells_of(np.random.default_rng(3), cells=30, types=("B", "NK"))
    rare = (cells.samples["type"] == "NK").to_numpy() & (np.arange(cells.shape[0]) % 8 > 0)
    with pytest.warns(FastfsWarning, match="Skipped 1 of 2 values of type"):
        found = differential_expression(
            cells.take_samples(~rare), "ill", replicate="donor", within="type", min_cells=10
        )
    assert (list(found), list(found.skipped)) == (["B"], ["NK"])
