"""Which scores a call computes, and which of them orders the result."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

from fastfs._utils.types import Score
from fastfs.design.design import Design, Traits
from fastfs.design.target import Target
from fastfs.errors import InputError, listing, unknown
from fastfs.scores.function import UserFunction
from fastfs.scores.statistic import Settings, Statistic
from fastfs.scores.table import ALIASES, DEFAULTS, STATISTICS, WITHIN_BATCHES

_P_SUFFIXES = ("_p", "_log10p", "_q")


def split_column(name: str, known: dict[str, Statistic] = STATISTICS) -> tuple[str, str]:
    """The score that a name refers to, and the suffix of its p-value column, if any."""
    for suffix in _P_SUFFIXES:
        score = name.removesuffix(suffix)
        if score != name and score in known and known[score].has_p:
            return score, suffix
    return ALIASES.get(name, name), ""


def for_corpus(usual: Sequence[str], classes: Target) -> list[str]:
    """Keyness leads. The usual scores compare documents, so they need classes of several."""
    return ["keyness", *usual] if (classes.sizes > 1).sum() > 1 else ["keyness"]


@dataclass(frozen=True)
class ScoreSelection:
    """The scores that were asked for. Until it is resolved, an empty field means the default."""

    listed: dict[str, Statistic]
    by: str = ""

    @classmethod
    def of(
        cls, scores: "Score | Iterable[Score | Statistic] | None", by: Score | None = None
    ) -> Self:
        """Check the names, before any data is read. A score is a name or a function."""
        if isinstance(scores, str):
            scores = scores.split(",")
        elif callable(scores):
            scores = [scores]
        elif scores is not None and not isinstance(scores, Iterable):
            raise InputError(f"scores must be a list of names, not {scores!r}.")
        listed: dict[str, Statistic] = {}
        for each in map(_statistic, () if scores is None else scores):
            known_as = listed.setdefault(each.name, each)
            if getattr(known_as, "function", None) is not getattr(each, "function", None):
                raise InputError(f"Two of the scores are called {each.name!r}. Rename a function.")
        if callable(by):
            ordering = _statistic(by)
            by = listed.setdefault(ordering.name, ordering).name
        if scores is not None and not listed:
            raise InputError(f"scores is empty. Choose from {listing(STATISTICS, 30)}.")
        known = STATISTICS | listed
        if by is not None and split_column(str(by), known)[0] not in known:
            with_p = [f"{name}_p" for name, each in known.items() if each.has_p]
            raise unknown("score to order by", by, [*known, *ALIASES, *with_p])
        return cls(listed, by or "")

    @property
    def named(self) -> dict[str, Statistic]:
        """All the scores that the caller named."""
        return self.listed | {self.leading.name: self.leading} if self.by else self.listed

    @property
    def leading(self) -> Statistic:
        """The score that orders the features, itself or through its p-value."""
        known = STATISTICS | self.listed
        return known[split_column(self.by or next(iter(self.listed)), known)[0]]

    @property
    def correlating(self) -> bool:
        """Whether a correlation was asked for, so that whole numbers are no classes."""
        return "r" in self.named or "spearman" in self.named

    @property
    def needs_label(self) -> bool:
        return not self.listed or any(Traits.NOTHING not in s.supports for s in self.named.values())

    @property
    def signed(self) -> bool:
        """Whether the direction of a two-group comparison shows in the result."""
        return not self.listed or any(
            each.signed or Traits.MANY not in each.supports for each in self.named.values()
        )

    def resolved(
        self,
        design: Design,
        settings: Settings = Settings(),  # noqa: B008
        corpus: bool = False,
    ) -> Self:
        """Fill in the defaults, and refuse scores that cannot test this design."""
        listed, known = self.listed, WITHIN_BATCHES if design.batches else STATISTICS
        fitting = [name for name, each in known.items() if design.traits in each.supports]
        if not listed:
            usual = DEFAULTS[design.kind][: 1 if Traits.COVARIATES in design.traits else None]
            able = [name for name in usual if name in fitting]
            if corpus and (design.batches or "keyness" in fitting):
                able = for_corpus(able, design.target)
            listed = {name: STATISTICS[name] for name in able or usual[:1]}
        choice = type(self)(listed, self.by or next(iter(listed)))
        named = {name: each.under(settings) for name, each in choice.named.items()}
        for name, each in named.items():
            if design.batches and isinstance(known.get(name), type(each)):
                named[name] = each = known[name].under(settings)
            elif design.batches:
                raise InputError(
                    f"The score {name!r} cannot compare within batches. Scores that can: "
                    f"{listing(fitting)}. For t, f or r, give rank the batches as covariates."
                )
            if design.traits not in each.supports:
                raise InputError(
                    f"{_why_not(each, design)} Scores that fit: {listing(fitting, 30) or 'none'}."
                )
        if design.batches and design.batches.conserved and not choice.leading.has_p:
            raise InputError(f"conserved needs a test such as auc to order by, not {choice.by!r}.")
        if settings.trend and not any("trend" in each.uses for each in named.values()):
            takers = (name for name, each in STATISTICS.items() if "trend" in each.uses)
            raise InputError(f"trend applies only to the scores {listing(takers)}.")
        return type(self)(named, choice.by)


def _statistic(score: Score | Statistic) -> Statistic:
    if isinstance(score, Statistic):
        return score
    if callable(score):
        return UserFunction(score)
    name = str(score).strip()
    if ALIASES.get(name, name) not in STATISTICS:
        raise unknown("score", name, [*STATISTICS, *ALIASES])
    return STATISTICS[ALIASES.get(name, name)]


def _why_not(statistic: Statistic, design: Design) -> str:
    score, target = f"The score {statistic.name!r}", design.target
    if design.kind in statistic.supports:
        if design.donors:
            return (
                f"{score} takes all samples as independent, so it does not support replicate. For "
                'it, average each donor\'s first, with prepare.aggregate(..., how="mean").'
            )
        if Traits.WEIGHTS in design.traits and Traits.WEIGHTS not in statistic.supports:
            return f"{score} does not support weights."
        return f"{score} does not support covariates or pairs."
    if statistic.supports & ~Traits.COVARIATES == Traits.SURVIVAL:
        return f"{score} needs survival: the times as the label, and event (--event)."
    if design.kind == Traits.SURVIVAL:
        return f"{score} does not support censored times."
    if design.kind == Traits.COEFFICIENTS and Traits.COEFFICIENT in statistic.supports:
        return f"{score} tests one coefficient, but here several are tested jointly."
    if design.kind in Traits.HYPOTHESES:
        return f"{score} does not support contrast or design."
    if design.kind == Traits.CONTINUOUS:
        return (
            f"{score} needs classes, but {target.name} is taken as a continuous "
            'target. If its values are classes, say target="classes" or give positive.'
        )
    return (
        f"{score} compares two groups, but {target.name} has {len(target.groups):,} "
        f"classes: {listing(target.groups)}. Choose one with positive= (--positive), or use "
        "markers to compare each with the rest."
    )
