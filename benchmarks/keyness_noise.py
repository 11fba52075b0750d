"""False key words in real corpora whose classes were made up, so that every call is false."""

import numpy as np
from scipy import sparse

import fastfs
from benchmarks.workloads import real_data

RUNS = 20
CORPORA = {
    "SMS Spam": "sms_spam/SMSSpamCollection",
    "Reuters R8": "reuters_r8/r8-train-all-terms.txt",
    "Newsgroups": "newsgroups/mini_newsgroups.tar.gz",
}


def designs(counts, labels, random):
    """Functions that each give counts and labels."""
    n = len(labels)

    def some(share):
        return random.permutation(n) < share * n

    def thinned(share, inside, outside):
        """Each word stays with the chance that its document's class has."""
        y, kept = some(share), counts.copy()
        chances = np.where(y, inside, outside).repeat(np.diff(counts.indptr))
        kept.data = random.binomial(counts.data, chances).astype(counts.dtype)
        return kept, y

    def joined(long, parts):
        owners = np.append(np.arange(long).repeat(parts), np.arange(long, long + n - long * parts))
        sums = sparse.csr_array((np.ones(n, counts.dtype), (owners, random.permutation(n))))
        return sums @ counts, np.arange(sums.shape[0]) < long

    return {
        "The corpus's own classes, shuffled": lambda: (counts, random.permutation(labels)),
        "Two halves": lambda: (counts, some(0.5)),
        "1% against 99%": lambda: (counts, some(0.01)),
        "Halves, one five times as long": lambda: thinned(0.5, 1, 0.2),
        "5% that are five times as long": lambda: thinned(0.05, 1, 0.2),
        "5% that are a fifth as long": lambda: thinned(0.05, 0.2, 1),
        "Five texts of 100 documents each, against the rest": lambda: joined(5, 100),
    }


def main():
    """Each cell: the runs with any q < 0.05, and the textbook's mean number of such words."""
    rows = {}
    for path in CORPORA.values():
        encoding = "latin-1" if path.startswith("newsgroups") else None
        words = fastfs.open_text(real_data() / "text" / path, encoding=encoding)
        counts, labels = sparse.csr_array(words.read()), words.annotation("label").factorize()[0]
        for name, make in designs(counts, labels, np.random.default_rng(0)).items():
            found = np.array(
                [
                    [
                        fastfs.rank(X, y, scores="keyness", p_values=kind).tally()["found"]
                        for kind in ("calibrated", "textbook")
                    ]
                    for X, y in (make() for _ in range(RUNS))
                ]
            )
            cell = f"{np.count_nonzero(found[:, 0])} ({found[:, 1].mean():,.0f})"
            rows.setdefault(name, []).append(cell)
    print(f"| Classes | {' | '.join(CORPORA)} |\n|---|--:|--:|--:|")
    for name, cells in rows.items():
        print(f"| {name} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
