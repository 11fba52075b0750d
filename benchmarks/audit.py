"""How often the sample audit speaks on real studies, clean and with a fault planted.

FASTFS_TEST_DATA=FOLDER python -m benchmarks.audit [SEED]
"""

import os
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd

import fastfs
from fastfs.engine.resources import Resources
from fastfs.errors import muted
from fastfs.ranking.audit.procedure import audit_values

TRIALS = 40
FAULTS = {
    "Two labels traded": "swapped",
    "One label wrong": "swapped",
    "Failed": "failed",
    "Copied": "duplicated",
}


def studies(folder):
    """Each study's name, values, labels, and its pairs or covariate."""

    def read(values, samples=None):
        with muted(), fastfs.open(folder / values, samples=samples and folder / samples) as data:
            return data.read(), data.samples.reset_index(drop=True)

    def reference(name, values="/expression", samples="/samples"):
        return read(f"reference/{name}{values}.tsv.gz", f"reference/{name}{samples}.tsv")

    X, sheet = reference("counts/airway", "_counts", "_samples")
    yield "airway, counts", X.astype(int), sheet["dex"], {"pairs": sheet["cell"]}
    X, sheet = reference("counts/pasilla", "_counts", "_samples")
    yield "pasilla, counts", X.astype(int), sheet["condition"], {"covariates": sheet["type"]}
    X = read("formats/featurecounts/hbr_uhr_chr22_featureCounts.txt")[0]
    yield "Brain and reference RNA, counts", X.astype(int), pd.Series(list("aaabbb")), {}
    X = read("formats/geo/GSE42872_series_matrix.txt.gz")[0]
    yield "Melanoma cells", X, pd.Series(list("aaabbb")), {}
    X, sheet = reference("paired")
    both = sheet["patient"].duplicated(keep=False)
    yield "Kidney, paired", X[both], sheet["tissue"][both], {"pairs": sheet["patient"][both]}
    X, sheet = reference("golub")
    yield "Golub", X, sheet["class"], {}
    X, sheet = reference("all")
    yield "ALL, lineage", X, sheet["lineage"], {}
    some = (sheet["lineage"] == "B") & sheet["mol.biol"].isin(["BCR/ABL", "NEG"])
    yield "ALL, BCR/ABL", X[some], sheet["mol.biol"][some], {}
    X, sheet = reference("repeated")
    yield "Influenza", X, sheet["outcome"], {}
    for name, path in {
        "Colon": "alon_colon/derived_colon",
        "SRBCT": "khan_srbct/derived_srbct",
    }.items():
        X, sheet = read(f"benchmarks/{path}.csv")
        yield name, np.log2(X), sheet["class"], {}


def audit(X, y, design):
    """Each flagged sample's finding, or None if the design cannot be fitted."""
    try:
        with muted():
            if X.dtype.kind == "i":
                ranking = fastfs.differential_expression(X, y, **design)
            else:
                ranking = fastfs.rank(X, y, scores="f", p_values="textbook", **design)
                audit_values(ranking, fastfs.open(X), Resources.of())
    except fastfs.InputError:
        return None
    return {int(sample): finding for sample, finding, _ in ranking.findings}


def subset(y, design, random, least):
    """From `least` to 12 samples of each class, or as many whole pairs."""

    def some(items):
        size = random.integers(min(least, len(items)), min(len(items), 12) + 1)
        return random.choice(items, size, replace=False)

    if "pairs" in design:
        return np.flatnonzero(np.isin(design["pairs"], some(np.unique(design["pairs"]))))
    return np.sort(np.concatenate([some(np.flatnonzero(y == each)) for each in np.unique(y)]))


def planted(fault, X, y, random):
    """The values with a fault, and the samples that have it."""
    X, one = X.copy(), random.integers(len(X))
    other = random.choice(np.flatnonzero(y != y[one]))
    counts, noise = X.dtype.kind == "i", random.normal(size=X.shape[1])
    if fault == "Two labels traded":
        X[[one, other]] = X[[other, one]]
        return X, y, {one, other}
    if fault == "One label wrong":
        return X, np.where(np.arange(len(y)) == one, y[other], y), {one}
    if fault == "Copied":  # Counts exactly, and arrays as if they were scanned again.
        other = random.choice(np.delete(np.flatnonzero(y == y[one]), np.sum(y[:one] == y[one])))
        X[one] = X[other] + (0 if counts else noise * 0.2 * X[y == y[one]].std(axis=0))
        return X, y, {one, other}
    if counts and random.random() < 0.5:  # 1% of the reads
        X[one] = random.binomial(X[one], 0.01)
    elif counts:  # Amplified from too little RNA
        X[one] = random.poisson(X[one] * 2**noise)
    else:  # Half the signal is noise.
        X[one] = (X[one] + random.permutation(X[one])) / 2
    return X, y, {one}


def row(X, y, design, random):
    y, design = y.to_numpy(), {name: values.to_numpy() for name, values in design.items()}
    whole, hits, trials = audit(X, y, design), Counter(), Counter()
    for _ in range(TRIALS):
        if len(same := np.flatnonzero(y == random.choice(y))) >= 7:
            rows = random.choice(same, 2 * random.integers(3, min(len(same), 24) // 2 + 1), False)
            trials["No effect"] += 1
            hits["No effect"] += "swapped" in audit(X[rows], np.arange(len(rows)) % 2, {}).values()
        for fault in ["Clean", *FAULTS]:
            rows = subset(y, design, random, 2 if fault == "Clean" else 3)
            values, labels, culprits = X[rows], y[rows], set()
            if fault != "Clean":
                values, labels, culprits = planted(fault, values, labels, random)
            own = {name: each[rows] for name, each in design.items()}
            if "pairs" in own and fault == "One label wrong":  # The design refuses such a pair.
                continue
            if (found := audit(values, labels, own)) is not None:
                trials[fault] += 1
                named = all(found.get(sample) == FAULTS[fault] for sample in culprits)
                hits[fault] += named if culprits else bool(found)
    rates = [
        f"{hits[f]} of {trials[f]}" if trials[f] else "" for f in ["Clean", "No effect", *FAULTS]
    ]
    return [f"{len(whole)} of {len(X)}", *rates]


if __name__ == "__main__":
    random = np.random.default_rng(int(sys.argv[1]) if sys.argv[1:] else 0)
    print(
        "| Study | Samples named | Clean subsets flagged | Swaps in random halves |",
        " | ".join(FAULTS),
        "|",
    )
    for name, *study in studies(Path(os.environ["FASTFS_TEST_DATA"])):
        print(f"| {name} |", " | ".join(row(*study, random)), "|", flush=True)
