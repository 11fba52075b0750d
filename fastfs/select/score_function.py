"""fastfs's scores inside scikit-learn's own selectors."""

from dataclasses import dataclass
from typing import Any

from fastfs.data.inputs import opened
from fastfs.engine.resources import Resources
from fastfs.estimators import paired_by_position
from fastfs.learners.training_set import TrainingSet
from fastfs.ranking.choice import Choice, split_column
from fastfs.scores.statistic import Settings
from fastfs.types import Array


@dataclass(frozen=True, repr=False, eq=False)
class ScoreFunction:
    name: str
    compared: dict[str, Any]
    settings: Settings
    running: dict[str, Any]

    def __call__(self, X: Any, y: Any) -> Array | tuple[Array, Array]:
        score = split_column(self.name)[0]
        choice = Choice.of([score], self.name)
        with opened(X, y) as dataset:
            dataset = paired_by_position(dataset, X, y=y)
            data = TrainingSet.of(
                dataset, y, correlating=choice.correlating, survival=True, **self.compared
            )
            ranking = data.rank(choice, self.settings, Resources.of(**self.running))
        strength: Array = ranking.strength()
        return (strength, ranking[f"{score}_p"]) if f"{score}_p" in ranking else strength

    def __repr__(self) -> str:
        return f"score_func({self.name!r})"


def score_func(
    name: str,
    *,
    positive: Any = None,
    reference: Any = None,
    target: str = "auto",
    min_nonzero: int = 0,
    bins: int | str = "auto",
    binning: str = "quantile",
    threads: int | None = None,
    memory: str | float = "1GB",
) -> ScoreFunction:
    """A picklable score function for `SelectKBest` and its kin, with the options of `rank`.

    It returns each feature's strength, so that higher is always better, and then the p-values if
    the score has them.
    """
    Choice.of(None, str(name))  # Refuses an unknown name now, not in the middle of a search.
    compared = {"positive": positive, "reference": reference, "target": target}
    running = {"threads": threads, "memory": memory}
    return ScoreFunction(name, compared, Settings(min_nonzero, bins, binning), running)
