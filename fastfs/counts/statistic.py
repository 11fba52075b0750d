"""`CountTest`: what every test of raw counts has in common."""

from copy import copy
from dataclasses import dataclass, replace
from typing import Self

from fastfs._utils.types import Array
from fastfs.counts.libraries import CountOptions, Libraries, filter_and_normalize
from fastfs.scores.statistic import Scope, Statistic


@dataclass(frozen=True)
class Trend:
    """The square root of each gene's residual standard deviation, against its mean log2 count."""

    means: Array
    sqrt_sd: Array
    #: The curve through them.
    knots: Array
    levels: Array


class CountTest(Statistic):
    """Its first passes choose the genes worth testing, and find the library sizes."""

    #: What `before` finds. The trend is a subclass's to fit.
    libraries: Libraries
    trend: Trend

    def __init__(self, asked: CountOptions) -> None:
        super().__init__()
        self.asked = asked

    def before(self, scope: Scope) -> tuple[Self, Scope]:
        test = copy(self)
        counts, test.libraries = filter_and_normalize(scope, self.asked)
        return test, replace(scope, dataset=counts, features=test.libraries.genes)

    @property
    def options(self) -> dict[str, object]:
        return self.asked.recorded

    def describe(self) -> list[str]:
        donors = self.asked.replicate
        return [f"Counts were summed by {donors} within each class."] * bool(donors)
