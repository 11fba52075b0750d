"""What a Dask cluster reads of a gzipped CSR h5ad file: python -m benchmarks.cluster

It counts bytes, requests and processor time, which hold on a machine with fewer cores than
workers. What the workers write is the exchange, which they read back once. It needs Linux.
"""

import tempfile
import time
from pathlib import Path

import numpy as np
import psutil
from distributed import Client

import fastfs
from benchmarks import cells, workloads
from benchmarks.harness import hardware
from tests.servers import HttpServer

CLASSES, DONORS, MEMORY, FLOOR = 10, 20, "250MB", 3.5
#: Cells, genes and reads a cell. The tall file has long features, as a band of a vast atlas does.
SHAPES = {
    "warm-up": (1_000, 1_000, 3_000),
    "small": (10_000, 20_000, 3_000),
    "large": (40_000, 20_000, 3_000),
    "large logs": (40_000, 20_000, 3_000),
    "tall": (1_000_000, 400, 40),
}
RUNS = {
    1: [("markers", "small", "URL")],
    2: [
        ("markers", "small", "URL"),
        ("markers", "small", "path"),
        ("markers", "large", "path"),
        ("markers", "large logs", "path"),
    ],
    4: [
        ("markers", "small", "URL"),
        ("markers", "large", "URL"),
        ("markers", "tall", "URL"),
        ("pseudobulk", "large", "URL"),
    ],
}


def markers(data, **options):
    found = fastfs.markers(data, "g", **options).values()
    return [each[column] for each in found for column in ("auc", "auc_p", "welch_p")]


def pseudobulk(data, **options):
    return fastfs.prepare.aggregate(data, ["donor", "g"], **options).read()


JOBS = {"markers": markers, "pseudobulk": pseudobulk}


def write(name, path):
    X = cells.counts(*SHAPES[name])
    data = cells.annotated(
        cells.normalised(X) if "logs" in name else X, workloads.labels(X.shape[0], CLASSES)
    )
    data.obs["donor"] = np.arange(X.shape[0]) * DONORS // X.shape[0]
    data.write_h5ad(path, compression="gzip")
    return X.nnz


def used():
    """What this process has read from files, written to them, and computed."""
    counters = psutil.Process().io_counters()
    return np.array([counters.read_chars, counters.write_chars, time.process_time()])


def measured(job, path, source, client, server):
    server.reset()
    before = np.array([used(), sum(client.run(used).values())])
    found = job(path if source == "path" else server.url(path), client=client, memory=MEMORY)
    here, there = np.array([used(), sum(client.run(used).values())]) - before
    read = here[0] + there[0] if source == "path" else server.bytes
    return found, read, there[1], there[2], here[2]


def main():
    print(f"{hardware()}\n")
    print(
        "| Job | Cells × genes | Values | File | From | Workers | Requests | File read "
        "| Exchange read | In all | Floor | CPU of workers | CPU of caller |\n"
        "|---|--:|--:|--:|---|--:|--:|--:|--:|--:|--:|--:|--:|"
    )
    local = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with (
        tempfile.TemporaryDirectory() as folder,
        HttpServer(Path(folder)) as server,
        Client(n_workers=1, **local) as client,
    ):
        paths = {name: Path(folder, f"{number}.h5ad") for number, name in enumerate(SHAPES)}
        stored, expected = {name: write(name, path) for name, path in paths.items()}, {}
        for workers, runs in RUNS.items():
            client.cluster.scale(workers)
            client.wait_for_workers(workers)
            for job in JOBS.values():
                job(server.url(paths["warm-up"]), client=client, memory="20MB")
            for job, name, source in runs:
                path, size = paths[name], paths[name].stat().st_size
                if (job, name) not in expected:
                    expected[job, name] = JOBS[job](path)
                found, read, spilled, *seconds = measured(JOBS[job], path, source, client, server)
                np.testing.assert_allclose(found, expected[job, name], rtol=1e-9)
                total = (read + spilled) / size
                row = (
                    job + " of logarithms" * ("logs" in name),
                    "{:,} × {:,}".format(*SHAPES[name]),
                    f"{stored[name] / 1e6:.0f} M | {size / 1e6:.0f} MB | {source} | {workers}",
                    f"{server.requests or ''} | {read / size:.2f}× | {spilled / size:.2f}×",
                    f"{total:.2f}×" + " (misses the floor)" * int(total > FLOOR),
                    f"{FLOOR}×" * (job == "markers"),
                    *(f"{each:.1f} s" for each in seconds),
                )
                print(f"| {' | '.join(row)} |", flush=True)


if __name__ == "__main__":
    main()
