"""Which scores a call computes, and which of them orders the result."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

from fastfs.engine.request import Need
from fastfs.errors import InputError, listing, unknown
from fastfs.ranking.target import Target
from fastfs.scores.table import ALIASES, SCORES, Fits

_DEFAULTS = {
    Fits.TWO: ("t", "r", "mi", "auc"),
    Fits.MANY: ("f", "mi", "kruskal"),
    Fits.CONTINUOUS: ("r", "spearman", "mi"),
}
_P_SUFFIXES = ("_p", "_log10p", "_q")


def split_column(name: str) -> tuple[str, str]:
    """The score that a name refers to, and the suffix of its p-value column, if any."""
    for suffix in _P_SUFFIXES:
        score = name.removesuffix(suffix)
        if score != name and score in SCORES and SCORES[score].tail:
            return score, suffix
    return ALIASES.get(name, name), ""


@dataclass(frozen=True)
class Choice:
    """Until it is settled, an empty field stands for the default."""

    scores: tuple[str, ...]
    by: str

    @classmethod
    def of(cls, scores: str | Iterable[str] | None, by: str | None) -> Self:
        """Check the names, before any data is read."""
        if scores is not None and not isinstance(scores, Iterable):
            raise InputError(f"scores must be a list of names, not {scores!r}.")
        given = (
            scores.split(",") if isinstance(scores, str) else list(() if scores is None else scores)
        )
        names = [str(name).strip() for name in given]
        if scores is not None and not names:
            raise InputError(f"scores is empty. Choose from {listing(SCORES, 30)}.")
        for name in names:
            if ALIASES.get(name, name) not in SCORES:
                raise unknown("score", name, [*SCORES, *ALIASES])
        if by is not None and split_column(str(by))[0] not in SCORES:
            with_p = [f"{name}_p" for name, score in SCORES.items() if score.tail]
            raise unknown("score to order by", by, [*SCORES, *ALIASES, *with_p])
        return cls(tuple(dict.fromkeys(ALIASES.get(name, name) for name in names)), by or "")

    @property
    def named(self) -> tuple[str, ...]:
        """All the scores that the caller named."""
        ordering = (split_column(self.by)[0],) if self.by else ()
        return tuple(dict.fromkeys(self.scores + ordering))

    @property
    def correlating(self) -> bool:
        return "r" in self.named or "spearman" in self.named

    @property
    def signed(self) -> bool:
        """Whether the direction of a two-group comparison shows in the result."""
        return not self.scores or any(Fits.MANY not in SCORES[name].fits for name in self.named)

    @property
    def needs(self) -> Need:
        needs = Need(0)
        for name in self.named:
            needs |= SCORES[name].needs
        return needs

    def settled(self, target: Target, *, design: bool = False) -> Self:
        """Fill in the defaults, and refuse scores that cannot make this comparison."""
        kind = {0: Fits.CONTINUOUS, 2: Fits.TWO}.get(len(target.groups), Fits.MANY)
        scores = self.scores or _DEFAULTS[kind][: 1 if design else None]
        choice = type(self)(scores, self.by or scores[0])
        wanted = kind | Fits.DESIGN if design else kind
        for name in choice.named:
            if wanted not in SCORES[name].fits:
                usable = listing((n for n, score in SCORES.items() if wanted in score.fits), 30)
                raise InputError(f"{_why_not(name, kind, target)} Scores that fit: {usable}.")
        return type(self)(choice.named, choice.by)


def _why_not(name: str, kind: Fits, target: Target) -> str:
    if kind in SCORES[name].fits:
        return f"The score {name!r} cannot honour covariates or pairs."
    if kind == Fits.CONTINUOUS:
        return (
            f"The score {name!r} needs classes, but {target.name} is taken as a continuous "
            'target. If its values are classes, say target="classes" or give positive.'
        )
    return (
        f"The score {name!r} compares two groups, but {target.name} has {len(target.groups):,} "
        f"classes: {listing(target.groups)}. Choose one with positive= (--positive), or use "
        "markers to compare each with the rest."
    )
