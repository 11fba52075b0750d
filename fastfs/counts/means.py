"""Each side's mean log2 counts per million, gathered in the scan of a test."""

from dataclasses import dataclass

import numpy as np

from fastfs._utils.types import Array, Block
from fastfs.counts.libraries import log_cpm
from fastfs.data.blocks import to_dense
from fastfs.data.matrix import Matrix
from fastfs.design.design import Design
from fastfs.engine.grouping import Members
from fastfs.engine.plan import Cost
from fastfs.engine.summary import Summary
from fastfs.scores.linear import SideMeans


@dataclass(frozen=True, eq=False)
class _ClassMeans(Summary[Array]):
    #: The library size of each row of the matrix that is in a class.
    sizes: Array

    def cost(self, matrix: Matrix) -> Cost:
        return Cost(per_value=16, per_feature=24 * self.grouping.classes, densifies=True)

    def of_block(self, block: Block, members: Members) -> Array:
        sizes = self.sizes[members.rows.argsort().argsort(), None]
        logs = log_cpm(to_dense(block)[members.rows], sizes)
        return np.array([each.mean(axis=0) for each in np.split(logs, members.bounds[1:-1])])


class LogCpmMeans(SideMeans):
    def __init__(self, shares: Array, sizes: Array) -> None:
        super().__init__(shares)
        self.sizes = sizes

    def summary(self, design: Design) -> _ClassMeans:
        return _ClassMeans(design.grouping, self.sizes)

    def class_means(self, part: Array) -> Array:
        return part
