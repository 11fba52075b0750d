"""`fastfs demo`: a simulated study in which the right answer is known."""

import tempfile
import time
from pathlib import Path
from typing import TYPE_CHECKING

import fastfs
from fastfs._utils.files import replacing
from fastfs.cli import terminal
from fastfs.cli.options.common import ResourceOptions, check_destination, option
from fastfs.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

    from fastfs._utils.types import Array
    from fastfs.ranking.result import Ranking

SAMPLES, GENES, PLANTED = 100, 60_000, 40
_KINDS = ("linear", "non-linear")


def demo(
    resources: ResourceOptions,
    seed: int = option("N", "Seed of the simulation.", 0, min=0),
    save: Path | None = option("FILE", "Keep the simulated data, in a new .h5 file."),
) -> None:
    """Rank a simulated microarray, and see how many planted genes each score finds."""
    if save is not None:
        check_destination(save)
        if save.suffix != ".h5" or save.expanduser().exists():
            raise InputError(f"--save takes the name of a new .h5 file, not {save}.")
    print(
        f"Simulated data (seed {seed}): {SAMPLES} samples × {GENES:,} genes in chunked HDF5.\n"
        f"{PLANTED} planted genes are linear: shifted up or down in the cases.\n"
        f"{PLANTED} are non-linear: high in some cases and low in others, with no shift overall.\n",
        flush=True,
    )
    with tempfile.TemporaryDirectory() as folder:
        path = save or Path(folder, "simulated.h5")
        kinds = _simulate(path, seed)
        for _ in range(2):  # The first run compiles or loads the kernels.
            start = time.perf_counter()
            ranking = fastfs.rank(path, "group", positive="case", **resources.keywords())
            top = ranking.top(10)[["t", "t_q", "r", "mi", "auc"]]
            seconds = time.perf_counter() - start
    terminal.show_table(
        top.assign(planted=kinds[ranking.order[:10]]),
        f"The best genes by t: {ranking.target.describe()}",
        f"Reading the file and computing all four scores took {seconds:.2f} s, warm.",
    )
    print()
    terminal.show_table(
        _found(ranking, kinds), f"Planted genes among each score's best {len(_KINDS) * PLANTED}"
    )


def _simulate(path: Path, seed: int) -> "Array":
    """Write the study, and return what was planted in each gene."""
    import h5py
    import numpy as np

    random = np.random.default_rng(seed)
    is_case = random.permutation(SAMPLES) < SAMPLES // 2
    noise = random.standard_normal((SAMPLES, GENES), np.float32)
    linear, non_linear = random.choice(GENES, (2, PLANTED), replace=False)
    shifts = random.uniform(0.8, 1.6, PLANTED) * random.choice([-1, 1], PLANTED)
    noise[np.ix_(is_case, linear)] += shifts
    swings = np.outer(np.resize([-1, 1], is_case.sum()), random.uniform(1.5, 3, PLANTED))
    noise[np.ix_(is_case, non_linear)] += random.permuted(swings, axis=0)
    values = random.normal(8, 1.5, GENES) + random.uniform(0.3, 0.8, GENES) * noise

    with replacing(path) as draft, h5py.File(draft, "w") as file:
        file.attrs["description"] = f"Simulated by fastfs demo, seed {seed}. Not real data."
        file.create_dataset("X", data=values, dtype=np.float32, chunks=(SAMPLES, 1000))
        file["group"] = np.where(is_case, b"case", b"control")
        file["feature_names"] = np.array([f"SIM{gene:05}" for gene in range(GENES)], bytes)
    kinds = np.full(GENES, "no", dtype=object)
    kinds[linear], kinds[non_linear] = _KINDS
    return kinds


def _found(ranking: "Ranking", kinds: "Array") -> "pd.DataFrame":
    import numpy as np
    import pandas as pd

    rows = []
    for score in ranking.scores:
        best = kinds[np.argsort(-ranking.strength(score), kind="stable")[: len(_KINDS) * PLANTED]]
        rows.append([score, *(f"{np.sum(best == kind)} of {PLANTED}" for kind in _KINDS)])
    return pd.DataFrame(rows, columns=["score", *_KINDS])
