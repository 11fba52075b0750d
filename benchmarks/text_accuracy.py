"""Test accuracy on Reuters R8 against the number of words kept, for each score.

    python -m benchmarks.text_accuracy [FOLDER]

The folder holds r8-train-all-terms.txt and r8-test-all-terms.txt. By default it is text/reuters_r8
under FASTFS_TEST_DATA. Words are chosen, and a linear SVM is fitted to their TF-IDF, on the
training documents alone.
"""

import argparse
import warnings
from pathlib import Path

from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer
from sklearn.feature_selection import SelectKBest, chi2
from sklearn.metrics import accuracy_score, f1_score
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

import fastfs
from benchmarks.workloads import real_data
from fastfs.select import Filter

WORDS = (10, 30, 100, 300, 1000, 3000)
SCORES = ("chi2", "info_gain", "bns", "log_odds")


def documents(path):
    labels, texts = zip(*(line.split("\t") for line in path.read_text().splitlines()), strict=True)
    return list(texts), list(labels)


def selectors():
    """Each selector's name, and how to make it for `k` words."""
    yield "scikit-learn's `chi2`", lambda k: SelectKBest(chi2, k=k)
    for multiclass, suffix in (("overall", ""), ("round_robin", ", round robin")):
        for score in SCORES:
            options = {"by": score, "multiclass": multiclass, "min_nonzero": 5}
            yield f"`{score}`{suffix}", lambda k, options=options: Filter(k=k, **options)


def tested(selector, train, test):
    """Accuracy and macro-averaged F1, which counts a rare class as much as a common one."""
    model = make_pipeline(selector, TfidfTransformer(sublinear_tf=True), LinearSVC(random_state=0))
    predicted = model.fit(*train).predict(test[0])
    accuracy, f1 = accuracy_score(test[1], predicted), f1_score(test[1], predicted, average="macro")
    return f"{100 * accuracy:.1f} ({100 * f1:.0f})"


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", nargs="?", type=Path)
    folder = parser.parse_args().folder or (real_data() and real_data() / "text/reuters_r8")
    if not folder:
        parser.error("give the folder of R8, or set FASTFS_TEST_DATA")
    warnings.simplefilter("ignore", fastfs.FastfsWarning)
    parts = [documents(folder / f"r8-{part}-all-terms.txt") for part in ("train", "test")]
    vectorizer = CountVectorizer().fit(parts[0][0])
    train, test = ((vectorizer.transform(texts), labels) for texts, labels in parts)
    print("Test accuracy in per cent, with macro F1 in brackets.\n")
    print(f"| Words kept | {' | '.join(f'{k:,}' for k in WORDS)} |\n|---|{'--:|' * len(WORDS)}")
    for name, make in selectors():
        print(f"| {name} | {' | '.join(tested(make(k), train, test) for k in WORDS)} |", flush=True)
    print(f"\nAll {train[0].shape[1]:,} words: {tested('passthrough', train, test)}.")


if __name__ == "__main__":
    main()
