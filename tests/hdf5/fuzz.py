"""Damage small HDF5 files and read them: python -m tests.hdf5.fuzz FOLDER FIRST_SEED LAST_SEED

Each case runs in a forked child with a cap on memory and time. It must give a result or an
`InputError`. Every other outcome is printed with its seed.
"""

import os
import resource
import signal
import sys
import traceback
import warnings
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
from scipy import sparse

import fastfs

MEMORY, SECONDS = 4 << 30, 10
VALUES = np.random.default_rng(0).poisson(1, (12, 9)).astype("f4")
CELLS, GENES, LABELS = [f"c{n}" for n in range(12)], [f"g{n}" for n in range(9)], list("ab" * 6)
TEXT = {"CellID": np.array(CELLS, "S"), "id": CELLS, "geo_accession": CELLS, "y": LABELS}


def under(group, members):
    return {f"{group}/{name}": values for name, values in members.items()}


def write_sound_files(folder):
    csr = sparse.csr_array(VALUES)
    parts = {"data": csr.data, "indices": csr.indices, "indptr": csr.indptr}
    plain = {"X": VALUES, "y": LABELS, "feature_names": GENES}
    records = np.rec.fromarrays([TEXT["CellID"], np.arange(12) % 2], names="index,y")
    contents = [
        plain,
        under("X", parts | {"shape": [12, 9]}) | {"y": LABELS},
        under("matrix", parts | {"shape": [9, 12], "barcodes": CELLS, "features/name": GENES})
        | {"matrix/features/genome": ["hg"] * 9},
        {"matrix": VALUES.T, "row_attrs/Gene": GENES, "layers/a": VALUES.T}
        | under("col_attrs", TEXT),
        {"0/DATA/0/matrix": VALUES, "0/META/ROW/id": GENES} | under("0/META/COL", TEXT),
        {"data/expression": VALUES.T, "meta/genes/genes": GENES} | under("meta/samples", TEXT),
        {"X": VALUES, "obs": records, "var": records[:9], "uns/y_categories": ["a", "b"]},
    ]
    storages = [
        {},
        {"chunks": (5, 4)},
        {"compression": "gzip", "shuffle": True, "fletcher32": True},
    ]
    for number, members in enumerate(contents):
        for kind, storage in enumerate(storages[: 3 if members is plain else 1]):
            with h5py.File(folder / f"sound{number}{kind}.h5", "w") as file:
                for name, values in members.items():
                    file.create_dataset(name, data=values, **storage if name == "X" else {})
    obs = pd.DataFrame({"y": LABELS, "n": pd.array([1, None] * 6, "Int64")}, index=CELLS)
    for name, values in (("dense", VALUES), ("sparse", csr)):
        data = fastfs.open(values, sample_names=CELLS, samples=obs)
        fastfs.convert(data, folder / f"sound-{name}.h5ad", y="y", compression="gzip")
    return sorted(folder.glob("sound*"))


def damage_bytes(path, random):
    content = np.fromfile(path, np.uint8)
    for place in random.choice(np.flatnonzero(content), random.integers(1, 4)):
        content[min(place + random.integers(4), len(content) - 1)] = random.integers(256)
    content.tofile(path)


def damage_structure(path, random):
    """Replace one member or attribute with something else that HDF5 can hold."""
    with h5py.File(path, "r+") as file:
        names = []
        file.visit(names.append)
        name = random.choice(names)
        old = np.asarray(file[name][()] if isinstance(file[name], h5py.Dataset) else [1])
        odd = [
            3,
            "text",
            [],
            [-1] * old.size,
            [np.nan] * old.size,
            ["a"] * old.size,
            h5py.Empty("f"),
        ]
        odd += [
            np.ones((2, 2)),
            np.ones(old.size, complex),
            np.zeros(old.size, "i4,f4"),
            [2**62, 9],
        ]
        value = odd[random.integers(len(odd))]
        action, attributes = random.integers(8), [*file[name].attrs, "categories", "shape"]
        if action < 2:
            file[name].attrs[random.choice(attributes)] = value
            return
        del file[name]
        if action == 2:
            file.create_group(name)
        elif action == 3:
            file[name] = h5py.SoftLink(random.choice(["/nowhere", "/", f"/{name}"]))
        elif action == 4:
            shape = (10 ** random.integers(8, 13),) * random.integers(1, 3)
            file.create_dataset(name, shape[:1] + (9,) * len(shape[1:]), "i8", chunks=True)
        elif action < 7:
            file[name] = value


def read(path):
    with fastfs.open(path) as data:
        data.matrix.describe()
        if max(data.shape) < 10**6:  # Naming a vast but legal axis outlasts the cap.
            data.feature_names, data.samples  # noqa: B018
        fastfs.rank(data, "y" if "y" in data.annotation_names else LABELS, scores=["t", "auc"])


def outcome(path):
    """None if the file gives a result or an `InputError`; else what happened."""
    child = os.fork()
    if not child:
        status = 0
        try:
            resource.setrlimit(resource.RLIMIT_DATA, (MEMORY, MEMORY))
            signal.alarm(SECONDS)
            read(path)
        except fastfs.InputError:
            pass
        except Exception:
            status = 1
            traceback.print_exc(-3)
        finally:
            os._exit(status)
    code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    return None if code == 0 else "exception" if code > 0 else signal.Signals(-code).name


def main(folder, first, last, damages=(damage_structure, damage_bytes)):
    warnings.simplefilter("ignore")
    sound = write_sound_files(folder)
    for path in sound:
        read(path)  # Which also loads the kernels, once for all children.
    failures = 0
    for seed in range(first, last):
        random, path = np.random.default_rng(seed), folder / f"case{seed}.h5"
        source = sound[random.integers(len(sound))]
        path.write_bytes(source.read_bytes())
        damages[seed % len(damages)](path, random)
        if problem := outcome(path):
            failures += 1
            print(f"{path}, from {source.name}: {problem}", file=sys.stderr, flush=True)
        else:
            path.unlink()
    return failures


if __name__ == "__main__":
    sys.exit(bool(main(Path(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3]))))
