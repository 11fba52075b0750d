"""Survival targets: a time and an event for each sample, and the risk sets that follow."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from fastfs._utils.threads import cached_property
from fastfs._utils.types import Array
from fastfs.data.blocks import frozen
from fastfs.data.categories import Categories, as_numbers
from fastfs.data.dataset import Dataset
from fastfs.data.per_sample import per_sample
from fastfs.design.covariates import Covariate
from fastfs.design.linear_model import check_size, factorise
from fastfs.design.target import Target, read_labels, resolve_target
from fastfs.errors import InputError, listing

#: Words that leave no doubt about which is the event, without their spaces and marks.
_SEEN = {
    *("1", "true", "yes", "event", "dead", "deceased", "died", "death", "deadwithtumor"),
    *("recurredprogressed", "recurred", "recurrence", "progressed", "progression"),
}
_CENSORED = {
    *("0", "false", "no", "censored", "alive", "living", "aliveordeadtumorfree", "diseasefree"),
    *("progressionfree", "notrecurred"),
}
#: A code and a word, as cBioPortal writes "1:DECEASED".
_CODED = re.compile(r"\s*(\d)\s*[:=]\s*([^\W\d].*)")


@dataclass(frozen=True, eq=False)
class RiskSets:
    """Observations from the longest time to the shortest; of equal times, the censored first."""

    rows: Array
    #: Codes that are equal where the times are.
    times: Array
    events: Array
    #: `[term, observation]`, orthogonal and centred.
    covariates: Array

    @cached_property
    def ties(self) -> Array:
        """A row for each time with events: where they start and stop among the observations."""
        places = np.flatnonzero(self.events)
        firsts = np.flatnonzero(np.diff(self.times[places], prepend=-1))
        lasts = np.append(firsts[1:], len(places)) - 1
        return frozen(np.column_stack([places[firsts], places[lasts] + 1]))

    @classmethod
    def of(cls, target: Target, covariates: Sequence[Covariate], rows: Array) -> Self:
        """`rows` has the matrix row of each of the dataset's samples."""
        assert target.events is not None
        samples = np.flatnonzero(target.codes >= 0)
        samples = samples[np.lexsort((target.events[samples], -target.codes[samples]))]
        if not target.events[samples].any():
            raise InputError("No sample has an event: all are censored, so nothing can be fitted.")
        # No factor can be absorbed here, so they all go in as terms.
        check_size({each.name: each.width(samples) for each in covariates}, len(samples))
        terms = np.concatenate(
            [np.empty((0, len(samples))), *(c.terms(samples) for c in covariates)]
        )
        basis = factorise([], terms, samples, samples, np.ones(len(samples))).basis
        if basis.shape[1] >= target.events[samples].sum():
            raise InputError(
                f"The covariates take {basis.shape[1]:,} terms, and there are only "
                f"{target.events[samples].sum():,} events. Use fewer covariates."
            )
        return cls(
            rows[samples],
            frozen(target.codes[samples], np.int64),
            frozen(target.events[samples]),
            frozen(np.ascontiguousarray(basis.T) * np.sqrt(len(samples))),
        )


def survival_record(events: Array, times: Array) -> Array:
    """The structured array that scikit-survival's estimators take."""
    record = np.empty(len(times), [("event", bool), ("time", np.float64)])
    record["event"], record["time"] = events, times
    return record


def is_survival_record(y: Any) -> bool:
    """Whether `y` is a structured array of an event and a time, as scikit-survival makes."""
    return isinstance(y, np.ndarray) and len(y.dtype.names or ()) == 2


def survival_target(dataset: Dataset, y: Any, event: Any) -> Target:
    if is_survival_record(y):
        if event is not None:
            raise InputError("y holds the events already. Leave out event.")
        flags = [name for name in y.dtype.names if y.dtype[name].kind == "b"]
        if len(flags) != 1:
            raise InputError(
                f"Survival records need one boolean field, the event, and a time. y has "
                f"{y.dtype}. Pass the times as y and the events as event."
            )
        name = next(name for name in y.dtype.names if name not in flags)
        times, event = y[name], y[flags[0]]
    else:
        times, name = read_labels(dataset, y)
    if as_numbers(times) is None:
        raise InputError(f"With event, the label is a time, but {name} is not numbers.")
    target = resolve_target(dataset, times, kind="continuous")
    assert target.levels is not None
    if target.levels[0] < 0:
        raise InputError(f"{name} has negative times, such as {target.levels[0]:g}.")
    what, seen = event if isinstance(event, str) else "event", None
    if "==" in what and what not in dataset.annotation_names:
        what, seen = (part.strip().strip("'\"") for part in what.split("==", 1))
        event = what
    found = Categories.of(per_sample(event, dataset, what), what)
    if seen is None:
        meanings = [_is_event(level) for level in found.levels]
    else:
        meanings = list(np.arange(len(found.levels)) == found.index(seen))
    if None in meanings:
        column = what if isinstance(event, str) else "status"
        condition = f"{column} == {found.levels[-1]}"
        raise InputError(
            f"{what} must be true or 1 where the event was seen, and false or 0 where the time is "
            f"censored, but has {listing(found.levels, 5)}. Name the value that is the event, as "
            + (
                f'in event="{condition}" (--event).'
                if isinstance(event, str)
                else f"in event={condition}."
            )
        )
    events = np.array([*meanings, False])[found.codes]
    target = replace(target, kind="survival", name=name, events=events)
    return target.without(found.codes < 0, f"without {what}")


def _is_event(status: object) -> bool | None:
    """None if the status does not say, or its code and its word disagree."""
    coded = _CODED.fullmatch(str(status))
    code, word = coded.groups() if coded else ("", str(status))
    word = re.sub(r"(?<=[a-z])[\s_/-]+", "", word.strip().lower())
    by_word = word in _SEEN if word in _SEEN | _CENSORED else None
    by_code = {"0": False, "1": True}.get(code)
    return by_code if by_word is None else by_word if by_code in (None, by_word) else None
