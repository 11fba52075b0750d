"""Slow, obvious versions of every score, one feature at a time, on SciPy and scikit-learn."""

import warnings

import numpy as np
from scipy import stats
from sklearn.metrics import mutual_info_score

NAN = float("nan")

#: The columns that `rank` adds, and `markers` does not.
RANK_ALONE = {"n_positive", "n_reference", "only_in"}
RANK_ALONE |= {"mean_diff_se", "mean_diff_low", "mean_diff_high"}


def assert_close(actual, expected, what="", rtol=1e-9):
    np.testing.assert_allclose(actual, expected, rtol=rtol, atol=1e-12, err_msg=str(what))


def binned(x, bins="auto", binning="quantile"):
    n, distinct = len(x), np.unique(x)
    count = bins
    if bins == "auto":
        count = min(32, max(2, next(c for c in range(n + 1) if c**3 >= n)))
    if len(distinct) <= count and (bins != "auto" or (distinct == np.floor(distinct)).all()):
        return np.searchsorted(distinct, x)
    if binning == "width":
        finite = x[np.isfinite(x)]
        place = (x - finite.min()) * count / (finite.max() - finite.min())
        return np.clip(np.nan_to_num(place), 0, count - 1).astype(int)
    smaller, up_to = stats.rankdata(x, "min") - 1, stats.rankdata(x, "max")
    return (count * (smaller + up_to) // (2 * n)).astype(int)


def groups_of(x, y):
    return [x[y == label] for label in np.unique(y)]


def t_test(x, y, *, equal):
    low, high = x[y == 0], x[y == 1]
    if min(len(low), len(high)) < (1 if equal else 2) or len(x) < 3 or np.ptp(x) == 0:
        return NAN, NAN
    if np.ptp(low) == np.ptp(high) == 0:
        return np.sign(high[0] - low[0]) * np.inf, 0.0
    spreads = [part.std(ddof=1) if len(part) > 1 else 0.0 for part in (high, low)]
    return stats.ttest_ind_from_stats(
        high.mean(), spreads[0], len(high), low.mean(), spreads[1], len(low), equal_var=equal
    )


def anova(x, y):
    groups = groups_of(x, y)
    if len(groups) < 2 or len(x) <= len(groups) or np.ptp(x) == 0:
        return NAN, NAN
    if all(np.ptp(group) == 0 for group in groups):
        return np.inf, 0.0
    between = sum(len(group) * (group.mean() - x.mean()) ** 2 for group in groups)
    within = sum(((group - group.mean()) ** 2).sum() for group in groups)
    dfs = len(groups) - 1, len(x) - len(groups)
    f = between / dfs[0] / (within / dfs[1])
    return f, stats.f.sf(f, *dfs)


def snr(x, y):
    low, high = x[y == 0], x[y == 1]
    if min(len(low), len(high)) < 2 or np.ptp(x) == 0:
        return NAN
    spread = sum(part.std(ddof=1) if np.ptp(part) else 0.0 for part in (low, high))
    return (high.mean() - low.mean()) / np.float64(spread)


def correlation(x, y):
    if len(x) < 3 or np.ptp(x) == 0 or np.ptp(y) == 0:
        return NAN, NAN
    r, p = stats.pearsonr(x, y)
    return r, 0.0 if abs(r) > 1 - 1e-14 else p


def auc(x, y):
    low, high = x[y == 0], x[y == 1]
    if not len(low) or not len(high):
        return NAN, NAN
    if (x == x[0]).all():
        return 0.5, 1.0
    u, p = stats.mannwhitneyu(high, low, method="asymptotic", use_continuity=False)
    return u / (len(low) * len(high)), p


def kruskal(x, y):
    if len(np.unique(y)) < 2 or (x == x[0]).all():
        return NAN, NAN
    ranks, n = stats.rankdata(x), len(x)
    between = sum(len(group) * (group.mean() - (n + 1) / 2) ** 2 for group in groups_of(ranks, y))
    h = between / ranks.var(ddof=1)
    return h, stats.chi2.sf(h, len(np.unique(y)) - 1)


def stump(x, y, *, balanced):
    if len(np.unique(y)) < 2:
        return NAN
    errors = []
    for threshold in np.unique(x):
        wrong = (x >= threshold) != y
        errors.append(
            (wrong[y == 0].mean() + wrong[y == 1].mean()) / 2 if balanced else wrong.mean()
        )
    return min(*errors, *(1 - error for error in errors))


def chi2(x, y):
    table = stats.contingency.crosstab(x != 0, y).count
    if table.shape[1] < 2:
        return NAN, NAN
    return stats.chi2_contingency(table, correction=False)[:2]


def information(table):
    return mutual_info_score(None, None, contingency=table)


def presence_contrast(x, y, scale):
    if len(np.unique(y)) < 2:
        return NAN
    low, high = (scale(np.count_nonzero(part), len(part)) for part in groups_of(x, y))
    return high - low


TWINS = {
    "t": lambda x, y: t_test(x, y, equal=True),
    "welch": lambda x, y: t_test(x, y, equal=False),
    "f": anova,
    "snr": snr,
    "r": correlation,
    "spearman": lambda x, y: correlation(stats.rankdata(x), stats.rankdata(y)),
    "auc": auc,
    "kruskal": kruskal,
    "stump": lambda x, y: stump(x, y, balanced=False),
    "balanced_stump": lambda x, y: stump(x, y, balanced=True),
    "chi2": chi2,
    "info_gain": lambda x, y: information(stats.contingency.crosstab(x != 0, y).count),
    "bns": lambda x, y: presence_contrast(
        x, y, lambda found, n: stats.norm.ppf(np.clip(found / n, 0.0005, 0.9995))
    ),
    "log_odds": lambda x, y: presence_contrast(
        x, y, lambda found, n: np.log((found + 0.5) / (n - found + 0.5))
    ),
}
TWO_GROUP_SCORES = [*TWINS, "mi"]
CLASS_SCORES = ["f", "kruskal", "mi", "chi2", "info_gain"]
CONTINUOUS_SCORES = ["r", "spearman", "mi"]


def expected_columns(X, y, scores, *, continuous=False, **binning):
    """The columns that `rank` should give. Two groups must be coded 0 and 1."""

    def mi(x, y):
        x, y = binned(x, **binning), binned(y, **binning) if continuous else y
        table = stats.contingency.crosstab(x, y).count
        g_test = stats.chi2_contingency(table, correction=False, lambda_="log-likelihood")
        return information(table), g_test.pvalue

    columns = {"n": np.count_nonzero(X == X, axis=0)}
    with warnings.catch_warnings(action="ignore"):
        for name in scores:
            twin = mi if name == "mi" else TWINS[name]
            results = np.full((X.shape[1], 2), NAN)
            has_p = False
            for j, x in enumerate(np.asarray(X, np.float64).T):
                if columns["n"][j]:
                    result = twin(x[x == x], y[x == x])
                    results[j], has_p = result, np.ndim(result) > 0
            columns[name] = results[:, 0]
            if has_p:
                columns[f"{name}_p"] = results[:, 1]
    return columns


def assert_matches(ranking, columns, rtol=1e-9):
    for name, expected in columns.items():
        # Near p = 1, the root in F's and chi-squared's tails magnifies the oracle's rounding.
        settled = ~(expected > 1 - 1e-6) if name.endswith("_p") else slice(None)
        assert_close(ranking[name][settled], expected[settled], name, rtol)
        if name.endswith("_p"):
            assert (ranking[name][~settled] > 1 - 2e-6).all(), name


def awkward_matrix(seed, samples, features, dtype=np.float64, missing=0.0):
    """Columns of many kinds: continuous, signed, sparse, counts, rounded, constant, far from 0."""
    random = np.random.default_rng(seed)
    kinds = [
        lambda: random.normal(8, 1, samples),
        lambda: random.normal(0, 3, samples),
        lambda: random.normal(0, 1, samples) * (random.random(samples) < 0.3),
        lambda: random.poisson(0.7, samples),
        lambda: random.integers(-2, 3, samples),
        lambda: random.normal(0, 1, samples).round(1),
        lambda: np.full(samples, random.choice([0, 0.1])),
        lambda: 1000 + random.integers(0, 40, samples) / 4,
        lambda: random.lognormal(0, 6, samples),
        lambda: random.choice([0, 0.5, 1.5], samples),
    ]
    X = np.column_stack([kinds[j % len(kinds)]() for j in range(features)]).astype(dtype)
    if missing:
        X[random.random(X.shape) < missing * random.integers(0, 3, features)] = NAN
    return X


def shuffled_labels(seed, samples, classes=2):
    return np.random.default_rng(seed).permutation(np.arange(samples) % classes)
