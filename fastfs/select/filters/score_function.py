"""fastfs's scores inside scikit-learn's own selectors."""

from dataclasses import dataclass
from typing import Any

from fastfs._utils.types import Array, Binning, Bins, Data, Label, PerSample, PValues, TargetKind
from fastfs.depth.scoring import Normalize, opened_for_scoring
from fastfs.engine.resources import Resources
from fastfs.learners.estimators import paired_by_position
from fastfs.learners.training_set import TrainingSet
from fastfs.ranking.score_selection import ScoreSelection, split_column
from fastfs.scores.statistic import Settings


@dataclass(frozen=True, repr=False, eq=False)
class ScoreFunction:
    name: str
    compared: dict[str, Any]
    normalize: Normalize
    settings: Settings
    run_options: dict[str, Any]

    def __call__(self, X: Data, y: "PerSample | None") -> Array | tuple[Array, Array]:
        score = split_column(self.name)[0]
        choice = ScoreSelection.of([score], self.name)
        resources = Resources.of(**self.run_options)
        with opened_for_scoring(X, y, normalize=self.normalize, resources=resources) as dataset:
            dataset = paired_by_position(dataset, X, y=y)
            data = TrainingSet.of(
                dataset, y, correlating=choice.correlating, survival=True, **self.compared
            )
            ranking = data.rank(choice, self.settings, resources)
        strength: Array = ranking.strength()
        return (strength, ranking[f"{score}_p"]) if f"{score}_p" in ranking else strength

    def __repr__(self) -> str:
        return f"score_func({self.name!r})"


def score_func(
    name: str,
    *,
    positive: Label | None = None,
    reference: Label | None = None,
    target: TargetKind = "auto",
    normalize: Normalize = "auto",
    p_values: PValues = "calibrated",
    min_nonzero: int = 0,
    bins: Bins = "auto",
    binning: Binning = "quantile",
    threads: int | None = None,
    memory: str | float = "1GB",
) -> ScoreFunction:
    """A fastfs score as a function for scikit-learn's `SelectKBest` and its kin.

    Parameters
    ----------
    name : str
        The score, such as "t" or "auc".
    positive, reference, target, normalize, p_values, min_nonzero, bins, binning, threads, memory
        As in `fastfs.rank`.

    Returns
    -------
    callable
        ``f(X, y)`` returns each feature's strength, so that higher is always better, and then the
        p-values if the score has them. It pickles.

    Examples
    --------
    >>> import fastfs, numpy as np
    >>> X = np.random.default_rng(0).normal(size=(400, 50))
    >>> y = X[:, 3] + X[:, 7] > 0
    >>> from sklearn.feature_selection import SelectKBest
    >>> SelectKBest(fastfs.score_func("auc"), k=2).fit(X, y).get_support(indices=True)
    array([3, 7])
    """
    ScoreSelection.of(None, str(name))  # Refuses an unknown name now, not in a search.
    compared = {"positive": positive, "reference": reference, "target": target}
    run_options = {"threads": threads, "memory": memory}
    settings = Settings(min_nonzero, bins, binning, p_values=p_values)
    return ScoreFunction(name, compared, normalize, settings, run_options)
