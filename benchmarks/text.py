"""Counting terms beside `CountVectorizer`, and the whole job from a corpus to a saved table.

The corpus is Reuters R8 eight times over where the real data is at hand, and else simulated.
"""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.feature_extraction.text import CountVectorizer

import fastfs
from benchmarks.harness import THREADS, Row, best_time, best_times, print_rows
from benchmarks.startup import python
from benchmarks.text_scale import expected_chi2, write_corpus
from benchmarks.workloads import real_data

SCRIPT = """
import sys
import pandas as pd
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.feature_selection import chi2

corpus = pd.read_csv(sys.argv[1], sep="\\t", names=["label", "text"], quoting=3)
counter = CountVectorizer(binary=True)
scores, p = chi2(counter.fit_transform(corpus["text"]), corpus["label"])
table = pd.DataFrame({"chi2": scores, "p": p}, index=counter.get_feature_names_out())
table.sort_values("chi2", ascending=False).to_csv(sys.argv[2], sep="\\t")
"""


def write(path):
    """Returns what the corpus is called."""
    if real_data() is None:
        write_corpus(path, 44_000)
        return "simulated corpus"
    path.write_bytes(8 * (real_data() / "text/reuters_r8/r8-train-all-terms.txt").read_bytes())
    return "Reuters corpus"


def rows():
    with tempfile.TemporaryDirectory() as folder:
        path, table = Path(folder, "corpus.txt"), Path(folder, "words.tsv")
        name = write(path)
        labels, texts = zip(
            *(row.split("\t") for row in path.read_text().splitlines()), strict=True
        )
        eighth = texts[: len(texts) // 8]  # Characters take the peer that much longer.
        for analyzer, ngrams, source, terms in (
            ("char", (2, 4), eighth, "2 to 4 characters"),
            ("char_wb", (2, 4), eighth, "2 to 4 characters within words"),
            ("word", (1, 2), path, "with bigrams"),
            ("word", (1, 1), path, "words"),
        ):
            count = partial(
                fastfs.open_text, source, analyzer=analyzer, ngrams=ngrams, threads=THREADS
            )
            documents = texts if source is path else source
            peer = CountVectorizer(analyzer=analyzer, ngram_range=ngrams)
            expected, counted = peer.fit_transform(documents), count()
            assert list(counted.feature_names) == list(peer.get_feature_names_out())
            assert (counted.read() != expected).nnz == 0
            job = f"`open_text`, {name}, {terms}"
            ours, theirs = best_times(count, partial(peer.fit_transform, documents))
            yield Row(job, ours, "`CountVectorizer`", theirs, 6)

        command = ["-m", "fastfs", "rank", path, "--text", "--scores", "chi2", "-o", table]
        ours = best_time(lambda: python(*command, "--threads", THREADS), budget=3)
        best = pd.read_csv(table, sep="\t", nrows=1).iloc[0]
        codes = np.unique(labels, return_inverse=True)[1]
        exact = expected_chi2(expected, peer.vocabulary_[best["feature"]], codes)
        np.testing.assert_allclose(best["chi2"], exact, rtol=1e-9)
        theirs = best_time(lambda: python("-c", SCRIPT, path, table), budget=3, warm=False)
        yield Row(f"`fastfs rank`, {name} to table", ours, "a scikit-learn script", theirs)


if __name__ == "__main__":
    print_rows(rows())
