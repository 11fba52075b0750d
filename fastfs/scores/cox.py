"""The Cox proportional hazards model of each feature, beside the covariates."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from fastfs._utils.types import Array, Block, Columns
from fastfs.data.blocks import to_dense
from fastfs.data.matrix import Matrix
from fastfs.design.design import Design, Traits
from fastfs.design.linear_model import LinearModel, factorise
from fastfs.design.survival import RiskSets
from fastfs.engine.grouping import Members
from fastfs.engine.layout import flat
from fastfs.engine.plan import Cost, even_slices
from fastfs.engine.summary import Summary
from fastfs.scores.calibration.second_look import ValueTest
from fastfs.stats.tails import Tail

#: Samples × terms² × features in one call of the kernel, so that Ctrl-C can act between them.
_WORK = 1 << 19
#: Newton's steps for the model of the covariates alone, which need not be exact.
_NULL_STEPS = 15


class CoxFit(NamedTuple):
    n: Array
    z: Array
    effect: Array
    flaws: Array


@dataclass(frozen=True, eq=False)
class CoxFits(Summary[CoxFit]):
    risk_sets: RiskSets

    def cost(self, matrix: Matrix) -> Cost:
        return Cost(24, 64, 16 * len(self.risk_sets.covariates) + 88, densifies=True)

    def of_block(self, block: Block, members: Members) -> CoxFit:
        from fastfs_kernels.lanes import LANES

        sets = self.risk_sets
        step = max(_WORK // (len(sets.rows) * (len(sets.covariates) + 1) ** 2), 1)
        runs = even_slices(block.shape[1], step, 1 if len(sets.covariates) else LANES)
        return CoxFit(*np.hstack([self._fit(to_dense(block[:, run])) for run in runs]))

    def _fit(self, block: Array) -> Array:
        from fastfs_kernels.models.cox import FIELDS, FLAW, LOG_HAZARD, SOUND, N, Z, fit_cox
        from fastfs_kernels.models.cox_strips import fit_strips

        sets, fit = self.risk_sets, np.full((FIELDS, block.shape[1]), np.nan)
        if not len(sets.covariates):
            values, down, across = flat(block if block.dtype.kind == "f" else block.astype(float))
            fit[N], fit[FLAW] = len(sets.rows), SOUND
            layout = values, sets.rows * down, across
            fit_strips(*layout, sets.events, sets.ties, fit[LOG_HAZARD], fit[Z])
        if len(unsettled := np.flatnonzero(np.isnan(fit[Z]))):
            features = np.ascontiguousarray(block.T[unsettled].take(sets.rows, 1), np.float64)
            found = np.empty((FIELDS, len(unsettled)))
            fit_cox(features, sets.covariates, sets.times, sets.events, found)
            fit[:, unsettled] = found
        return fit


class Cox(ValueTest):
    name, title, supports = "cox", "Cox model's Wald z", Traits.SURVIVAL | Traits.COVARIATES
    signed, effect, needs_scale = True, ("log_hazard", 0), True

    def summary(self, design: Design) -> CoxFits:
        assert design.risk_sets is not None
        return CoxFits(design.grouping, design.risk_sets)

    def columns(self, part: CoxFit) -> Columns:
        return {"cox": part.z, "log_hazard": part.effect, "_check_cox": part.flaws}

    def tail(self, columns: Columns) -> Tail:
        return Tail.of_t(columns["cox"], np.inf)

    def shuffled_model(self, design: Design) -> LinearModel:
        """The score test is the feature's product with the martingale residuals."""
        sets = design.risk_sets
        assert sets is not None
        terms = np.vstack([sets.covariates, _martingale_residuals(sets)])
        return replace(
            factorise([], terms, sets.rows, sets.rows, np.ones(len(sets.rows))), tested=1
        )

    def flaws(self, columns: Columns) -> dict[str, Array]:
        from fastfs_kernels.models.cox import INFINITE, SEPARATES

        found = columns["_check_cox"]
        return {
            "Infinite values in {count}, first in {first!r}: cox is NaN there.": found == INFINITE,
            "The events are perfectly separated by {count}, first by {first!r}: log_hazard is "
            "infinite there, and cox is the signed root of the likelihood ratio.": found
            == SEPARATES,
        }


def _martingale_residuals(sets: RiskSets) -> Array:
    """Events seen less those expected from the covariates alone, by Breslow's hazard."""
    terms, predictor = sets.covariates, np.zeros(len(sets.rows))
    first, stop = ((-sets.times).searchsorted(-sets.times, side) for side in ("left", "right"))
    for _ in range(_NULL_STEPS if len(terms) else 1):
        risk = np.exp(np.maximum(predictor - predictor.max(), -600))
        expected = risk * (sets.events / risk.cumsum()[stop - 1])[::-1].cumsum()[::-1][first]
        residuals: Array = sets.events - expected
        centred = terms - (terms @ expected / expected.sum())[:, None]
        step = np.linalg.lstsq((centred * expected) @ centred.T, terms @ residuals)[0] @ terms
        predictor += step / max(1, np.abs(step).max() / 2)
    return residuals
