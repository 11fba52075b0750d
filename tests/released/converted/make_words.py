"""Wrote words.h5ad: the counts of a corpus, with enough terms to pass for genes."""

from pathlib import Path

import fastfs

SHARED = " ".join(f"word{number}" for number in range(25))
TEXTS = [f"{SHARED} {own}" for own in ("sea sea", "sea ship", "café moor moor", "moor")]
LABELS = ["whale", "whale", "heath", "heath"]

if __name__ == "__main__":
    fastfs.convert(fastfs.open_text(TEXTS), Path(__file__).with_name("words.h5ad"), y=LABELS)
