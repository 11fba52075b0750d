"""How far a word's keyness stands out from its scatter among the documents.

A document's x is its count less its length times the word's rate. Their sum over a class is the
word's excess there, and has a tail under shuffled labels. Documents of about one length are a
*stratum*, so that all those which lack the word cost a few terms.
"""

import math

import numpy as np

from fastfs_kernels.jit import Array, helper, kernel
from fastfs_kernels.models.saddlepoint import indicator, log_p
from fastfs_kernels.models.shuffles import _binned

#: A stratum's documents, and the sum of their lengths and of the squares of those.
DOCUMENTS, WORDS, SQUARES = range(3)
#: If the documents without a word have less of its scatter, they are one tie.
_SLIGHT = 0.1


@helper
def _add_absent(entries: Array, used: int, absent: Array, rate: float, scatter: float) -> int:
    """`entries` has x, and a count of 1, for the `used` documents. Return its new length."""
    documents = words = squares = 0.0
    for at in range(absent.shape[1]):
        documents, words = documents + absent[DOCUMENTS, at], words + absent[WORDS, at]
        squares += absent[SQUARES, at]
    # A rare word's excess moves in whole steps, which the tail allows for only beside a tie.
    tied = rate**2 * (squares - words**2 / documents) < _SLIGHT * scatter
    for at in range(absent.shape[1]):
        if absent[DOCUMENTS, at]:
            length = words / documents if tied else absent[WORDS, at] / absent[DOCUMENTS, at]
            entries[0, used], entries[1, used] = -rate * length, absent[DOCUMENTS, at]
            used += 1
    return used


@kernel
def document_tails(
    block: tuple[Array, Array, Array],
    documents: tuple[Array, Array, Array],
    tests: tuple[Array, Array, Array],
    reference: int,
    counts: Array,
    significant: float,
    chi2: Array,
    floor: Array,
    excess_variance: Array,
) -> None:
    """Lower each `chi2` to the documents' own, and give the logarithm of p if still `significant`.

    The block is CSC, and `documents` has each row's class, length and stratum. Test t compares
    class t with the `reference` class; if that is -1, every test has all the classes. `tests` has
    `[test, field, stratum]`, the groups' `[test, field, group]`, and `[test, group, stratum]`: the
    variance of a label among the documents of that length. `counts` is `[group, test,
    feature]`, and the results are `[test, feature]`. `excess_variance` is that of the last group.
    """
    (values, rows, offsets), (codes, lengths, stratum_of) = block, documents
    (strata, groups, variances), n_strata = tests, tests[0].shape[2]
    entries, absent = np.empty((2, len(codes) + n_strata)), np.empty((3, n_strata))
    tested = len(counts) - (len(counts) == 2)  # The second of two groups mirrors the first.
    squares, r, shares = np.empty(n_strata), np.empty(len(counts)), np.empty(len(counts))
    labels, bounds = np.empty((2, 2 * tested)), np.arange(0, 2 * tested + 1, 2)
    x, has_atoms, used = entries[:, :0], False, 0
    n = words = rate = lone = scatter = 0.0
    for feature in range(counts.shape[2]):
        for test in range(len(strata)):
            if test == 0 or reference >= 0:
                n = total = words = 0.0
                for group in range(len(counts)):
                    n += groups[test, DOCUMENTS, group]
                    words += groups[test, WORDS, group]
                    total += counts[group, test, feature]
                has_atoms, used, rate, lone = False, 0, total / words, 0.0
                for at in range(n_strata):
                    squares[at] = 0.0
                    for field in range(3):
                        absent[field, at] = strata[test, field, at]
                for entry in range(offsets[feature], offsets[feature + 1]):
                    row, count = rows[entry], values[entry]
                    code, length, at = codes[row], lengths[row], stratum_of[row]
                    if count and code >= 0 and (reference < 0 or code in (test, reference)):
                        entries[0, used], entries[1, used] = count - rate * length, 1.0
                        # The scatter of lone uses falls to a group by its share of the words.
                        # That of bursts goes with the lengths at which they are seen.
                        lone += min(count, count**2)
                        squares[at] += entries[0, used] ** 2 - min(count, count**2)
                        used += 1
                        absent[DOCUMENTS, at] -= 1
                        absent[WORDS, at] -= length
                        absent[SQUARES, at] -= length**2
                scatter = lone * (1 + 1e-9)  # Lest rounding pass for an excess.
                for at in range(n_strata):
                    squares[at] += rate**2 * absent[SQUARES, at] if absent[DOCUMENTS, at] else 0.0
                    scatter += squares[at]
            own = 0.0
            for group in range(len(counts)):
                share, own_words = groups[test, DOCUMENTS, group] / n, groups[test, WORDS, group]
                weighted = lone * own_words * (words - own_words) / words**2
                for at in range(n_strata):
                    weighted += squares[at] * variances[test, group, at]
                excess = counts[group, test, feature] - rate * own_words
                variance = max(share * (1 - share), weighted / scatter)
                r[group] = excess / math.sqrt(n * scatter * variance)
                excess_variance[test, feature] = n / (n - 1) * scatter * variance
                own += (n - 1) * (1 - share) * r[group] ** 2
                # The tail is that of a label with this variance, on the same side of a half.
                shares[group] = 0.5 + math.copysign(math.sqrt(max(0.25 - variance, 0)), share - 0.5)
            if own < chi2[test, feature]:
                chi2[test, feature] = own
            if chi2[test, feature] > significant:
                if not has_atoms:
                    end = _add_absent(entries, used, absent, rate, scatter)
                    x, has_atoms = _binned(entries[0, :end], entries[1, :end])[0], True
                for group in range(tested):
                    indicator(shares[group], labels[:, 2 * group :])
                floor[test, feature] = log_p(x, labels, bounds, n, r[:tested], own, len(r) - 1)
