"""The arguments that make a design, and what they ask to be tested."""

from dataclasses import dataclass, field, replace
from typing import Any

from fastfs._utils.threads import cached_property
from fastfs._utils.types import Array, Contrasts, Covariates, Label, PerSample
from fastfs.data.categories import Categories
from fastfs.data.dataset import Dataset
from fastfs.design.contrast import Contrast
from fastfs.design.covariates import Covariate, annotation_names, unwrap
from fastfs.design.formula import Formula, Term
from fastfs.design.survival import is_survival_record, survival_target
from fastfs.design.target import Target, resolve_target
from fastfs.errors import InputError, listing, warn


@dataclass(frozen=True)
class DesignArguments:
    """The arguments of `rank` that make a design, as they were given."""

    y: "PerSample | None" = None
    positive: Label = None
    reference: Label = None
    target: str = "auto"
    covariates: "Covariates | None" = None
    pairs: "PerSample | None" = None
    contrast: Contrasts | None = None
    design: str | None = None
    term: str | None = None
    weights: "PerSample | None" = None
    event: "PerSample | None" = None
    replicate: "Covariates | None" = None
    batch: "Covariates | None" = None

    def __post_init__(self) -> None:
        if self.term is not None and self.design is None:
            raise InputError("term names a term of a formula. Give the formula as design.")
        self._exclude("contrast", "positive", "reference")
        self._exclude("event", "positive", "reference", "contrast", "design", "pairs", "replicate")
        models = "covariates", "pairs", "replicate", "contrast", "design", "weights", "event"
        self._exclude("batch", *models)

    @cached_property
    def formula(self) -> Formula | None:
        return None if self.design is None else Formula.of(self.design)

    @property
    def annotations(self) -> list[Any]:
        """What may name a column of the data, for `opened`."""
        named = [self.pairs, self.weights, self.event, *annotation_names(self.covariates)]
        named += annotation_names(self.replicate) + annotation_names(self.batch)
        return [self.y, *named, *(self.formula.annotations if self.formula else ())]

    @property
    def refer_to_label(self) -> bool:
        """Whether they name a label, or choose among its classes."""
        named = (self.y, self.design, self.positive, self.reference, self.contrast, self.event)
        return any(each is not None for each in named)

    @property
    def tested_term(self) -> Term:
        """The formula's term that is tested: `term`, or the label, or else the last."""
        assert self.formula is not None
        if self.y is not None and not (
            isinstance(self.y, str) and self.y in self.formula.annotations
        ):
            raise InputError(
                "With design, what is tested is a term of the formula. Leave out y (--label), and "
                f"choose term from {listing(term.name for term in self.formula.terms)}."
            )
        return self.formula.term(self.y if self.term is None else self.term)

    def _exclude(self, name: str, *others: str) -> None:
        for other in others:
            if getattr(self, name) is not None and getattr(self, other) is not None:
                raise InputError(f"{name} does not go with {other}. Give one of them.")


@dataclass(frozen=True)
class Hypothesis:
    """What is tested: the target itself, a contrast of its classes, or columns of a formula."""

    target: Target
    contrast: Contrast | None = None
    #: `[column, sample]` of a formula's term that is not simply the target.
    columns: Array | None = None
    #: The formula's other terms.
    covariates: list[Covariate] = field(default_factory=list)
    intercept: bool = True


def read_hypothesis(
    dataset: Dataset, arguments: DesignArguments, *, keep_classes: bool, **asked: bool
) -> Hypothesis:
    """`asked` is for `resolve_target`."""
    if arguments.event is not None or is_survival_record(arguments.y):
        replace(arguments, event=True)  # Refuses what does not go with it.
        return Hypothesis(survival_target(dataset, arguments.y, arguments.event))
    if arguments.formula is not None:
        return _of_formula(dataset, arguments, arguments.formula)
    return _of_label(dataset, arguments, keep_classes, **asked)


def _of_label(
    dataset: Dataset, arguments: DesignArguments, keep_classes: bool, **asked: bool
) -> Hypothesis:
    positive, reference, kind = arguments.positive, arguments.reference, arguments.target
    y, contrast = arguments.y, arguments.contrast
    if contrast is None:
        target = resolve_target(
            dataset, y, kind=kind, positive=positive, reference=reference, strict=True, **asked
        )
        if not keep_classes or arguments.reference is None:
            return Hypothesis(target)
        contrast = {target.positive: 1, target.reference: -1}
    kind = "classes" if arguments.target == "auto" else arguments.target
    target = resolve_target(dataset, arguments.y, kind=kind, signed=False)
    found = Contrast.of(contrast, target)
    if found.sides and len(target.groups) == 2:
        own = target.groups.index(found.sides[1])
        return Hypothesis(target.versus(own, 1 - own))
    described = f"{found.describe()} of {target.name}"
    weights = dict(zip(found.classes, found.weights[0], strict=True))
    single = weights if len(found.weights) == 1 else {}
    target = replace(target, hypothesis=described, sides=found.sides, contrast=single)
    return Hypothesis(target, found, intercept=found.sums_to_zero)


def _of_formula(dataset: Dataset, arguments: DesignArguments, formula: Formula) -> Hypothesis:
    tested = arguments.tested_term
    # Without an intercept the first factor gets all its levels, which is the same model.
    intercept = formula.intercept or any(
        term.spelled and formula.is_factor(term.annotations[0], dataset) for term in formula.terms
    )
    columns = formula.columns(dataset, intercept)
    terms = {
        term.name: columns.get(term.name)
        or Covariate.of(str(term.spelled), term.spelled, dataset, in_formula=True)
        for term in formula.terms
    }
    own = terms.pop(tested.name).values
    chosen = any(
        each is not None for each in (arguments.positive, arguments.reference, arguments.contrast)
    )
    if isinstance(own, Categories):
        label = replace(arguments, y=unwrap(str(tested.spelled))[1], target="classes")
        if not chosen and len(own.levels) == 2:
            label = replace(label, reference=own.levels[0])
            _warn_of_baseline(own)
        found = _of_label(dataset, label, keep_classes=True)
        if not found.intercept and terms:
            raise non_zero_sum(found.target)
        return replace(found, covariates=list(terms.values()))
    if chosen:
        raise InputError(
            f"positive, reference and contrast need a term that is one factor in no interaction, "
            f"and {tested.name} is not. To choose a factor's baseline, write "
            "C(name, contr.treatment('baseline')) in the design."
        )
    cells = formula.cells(tested, dataset)
    if cells is None:
        target = resolve_target(dataset, tested.annotations[0], kind="continuous")
    else:
        target = Target.of(cells, f"without {cells.what}")
    hypothesis = f"the term {tested.name}"
    if tested.name in columns and len(own) == 1:
        hypothesis = f"the coefficient {columns[tested.name].name}"
    within = [t.name for t in formula.terms if set(tested.parsed.factors) < set(t.parsed.factors)]
    if within:
        hypothesis += f", with the other variables of {' and '.join(within)} at their baseline"
    target = replace(target, hypothesis=hypothesis)
    return Hypothesis(target, None, own, list(terms.values()), intercept)


def _warn_of_baseline(factor: Categories) -> None:
    if isinstance(factor.levels[1], str):
        warn(
            f"Taking {factor.levels[1]!r} as the positive class, because it comes after "
            f"{factor.levels[0]!r}. Choose with positive= (--positive)."
        )


def non_zero_sum(target: Target) -> InputError:
    return InputError(
        f"The weights of {target.hypothesis} do not sum to 0, so with covariates it cannot be "
        "estimated: its value would depend on how the covariates are centred. Use weights that "
        "sum to 0."
    )
