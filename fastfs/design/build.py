"""From the arguments of `rank` to a `Design`, with the reasons why one cannot be fitted."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fastfs._utils.types import Array, PerSample
from fastfs.data.categories import Categories, as_numbers
from fastfs.data.dataset import Dataset
from fastfs.data.per_sample import per_sample
from fastfs.design.arguments import DesignArguments, Hypothesis, non_zero_sum, read_hypothesis
from fastfs.design.batches import ALONE, Batches
from fastfs.design.covariates import Covariate, read_covariates
from fastfs.design.design import Design, Traits
from fastfs.design.donors import random_intercept, read_factor
from fastfs.design.linear_model import LinearModel, check_size, confounders, factorise, shared_with
from fastfs.design.pairs import complete_pairs, partners
from fastfs.design.survival import RiskSets
from fastfs.design.target import Target
from fastfs.errors import InputError, counted, listing, recorded, warn

_ZERO_WEIGHT = "with weight 0"
_MOST_REPEATS = 2**31 - 1


def build_design(
    dataset: Dataset,
    arguments: DesignArguments,
    *,
    correlating: bool = False,
    signed: bool = True,
    needs_label: bool = True,
    keep_classes: bool = False,
    absorb_classes: bool = False,
) -> Design:
    """Read the label, covariates and weights, and factorise the model.

    `correlating` says that a correlation was asked for, and `signed` that direction matters.
    With `keep_classes` there is always a model, and the classes outside `positive` and
    `reference` stay in it. With `absorb_classes`, a test of over two classes may get a model that
    has no tested terms: its levels are the classes, and their differences are the hypothesis.
    """
    with recorded() as warned:
        if needs_label or arguments.refer_to_label:
            asked = {"keep_classes": keep_classes, "correlating": correlating, "signed": signed}
            hypothesis = read_hypothesis(dataset, arguments, **asked)
        else:
            hypothesis = Hypothesis(Target("none", "y", np.zeros(dataset.shape[0], np.int32)))
        design = _adjusted(dataset, arguments, hypothesis, keep_classes, absorb_classes)
        for reason, count in design.target.omissions.items():
            start = f"Left out {counted(count, 'sample')}"
            said = any(each.startswith(f"{start} ") for each in warned)
            if reason not in (_ZERO_WEIGHT, ALONE) and not said:
                warn(f"{start} {reason}.")
    return replace(design, notes=tuple(dict.fromkeys([*warned, *design.notes])))


def _adjusted(
    dataset: Dataset,
    arguments: DesignArguments,
    hypothesis: Hypothesis,
    with_model: bool,
    absorb: bool,
) -> Design:
    """Each argument leaves out the samples that lack it. The model is that of the rest."""
    covariates = read_covariates(arguments.covariates, dataset)
    options = {"covariates": ", ".join(each.name for each in covariates)} if covariates else {}
    covariates += hypothesis.covariates
    for name in ("pairs", "weights", "event", "design", "term"):
        if (value := getattr(arguments, name)) is not None:
            options[name] = value if isinstance(value, str) else "given"

    target, weights, pairs, donors, batches = hypothesis.target, None, None, None, None
    for each in covariates:
        target = target.without(each.missing, "without a covariate")
    if hypothesis.columns is not None:
        target = target.without(np.isnan(hypothesis.columns[0]), "without a covariate")
    if arguments.weights is not None:
        weights = _read_weights(arguments.weights, dataset)
        target = target.without(np.isnan(weights), "with no weight")
        target = target.without(weights == 0, _ZERO_WEIGHT)
    if arguments.pairs is not None:
        blocks = Categories.of(per_sample(arguments.pairs, dataset, "pairs"), "pairs")
        target = complete_pairs(target, blocks)
        name = arguments.pairs if isinstance(arguments.pairs, str) else "pairs"
        covariates.insert(0, Covariate(name, blocks))
        pairs = partners(target, blocks) if len(target.groups) == 2 else None
    if arguments.replicate is not None:
        factor = read_factor(arguments.replicate, dataset, "replicate")
        donors = Covariate(factor.what, factor)
        target, options["replicate"] = target.without(donors.missing, "with no donor"), donors.name
    if arguments.batch is not None:
        batches = Batches.of(arguments.batch, dataset)
        target = batches.comparable(target)

    samples = np.flatnonzero(target.codes >= 0)
    rows = np.arange(dataset.shape[0]) if dataset.rows is None else dataset.rows
    design = replace(
        Design.of(dataset, target, batches),
        options=options,
        partners=pairs,
        adjustments=tuple(each.describe(samples) for each in covariates),
        notes=tuple(each.note for each in covariates if each.note),
    )
    if weights is not None:
        by_row = np.bincount(rows[samples], weights[samples], dataset.matrix.shape[0])
        design = replace(design, weights=by_row)
    if target.events is not None:
        return replace(design, risk_sets=RiskSets.of(target, covariates, rows))
    if donors and donors.width(samples) + 1 == len(samples):  # Each has one sample.
        donors = None
    is_coefficient = arguments.design is not None or hypothesis.contrast is not None
    weighted_line = weights is not None and target.levels is not None
    needs_model = with_model or covariates or donors or is_coefficient or weighted_line
    if target.kind == "none" or not needs_model:
        return design

    model, hypothesis = None, replace(hypothesis, target=target)
    plain = hypothesis.contrast is None and hypothesis.columns is None
    if absorb and plain and weights is None and not donors and len(target.groups) > 2:
        model = _absorbing_classes(target, covariates, samples, rows)
    model = model or _linear_model(hypothesis, covariates, samples, rows, weights)
    if donors:
        observed = samples[np.argsort(rows[samples])][np.argsort(np.argsort(model.rows))]
        intercept, notes = random_intercept(donors, covariates, model, observed, _subject(target))
        design = replace(design, donors=intercept, notes=design.notes + notes)
    single = model.tested == 1 and not isinstance(arguments.contrast, list | tuple)
    kind = Traits.COEFFICIENT if single else Traits.COEFFICIENTS
    return replace(design, model=model, coefficients=kind if is_coefficient else None)


def _read_weights(column: PerSample, dataset: Dataset) -> Array:
    values = per_sample(column, dataset, "weights")
    weights = as_numbers(values.astype(float) if values.dtype.kind == "b" else values)
    if weights is None:
        raise InputError("weights must be numbers.")
    if (weights < 0).any() or np.isinf(weights).any():
        raise InputError("weights must be finite and not negative.")
    known = weights[weights == weights]
    if known.sum() > _MOST_REPEATS and (known == np.floor(known)).all():
        raise InputError(
            f"Whole weights count as repeated samples, and these sum to {known.sum():,.0f}, past "
            f"the limit of {_MOST_REPEATS:,}. If they are precisions, divide them by their mean."
        )
    return weights


def _linear_model(
    hypothesis: Hypothesis,
    covariates: list[Covariate],
    samples: Array,
    rows: Array,
    weights: Array | None,
) -> LinearModel:
    target, free = hypothesis.target, list[Covariate]()
    if hypothesis.contrast is not None:
        if not hypothesis.intercept:
            if covariates:
                raise non_zero_sum(target)
            warn(
                f"The weights of {target.hypothesis} do not sum to 0, so it tests the features' "
                "level, and not only a difference between classes."
            )
        free, by_class = hypothesis.contrast.among(target).terms(target)
        tested = by_class[:, target.codes[samples]]
    elif hypothesis.columns is not None:
        tested = hypothesis.columns[:, samples]
    elif target.values is not None:
        tested = target.values[None, samples]
    else:
        check_size({target.name: len(target.groups) - 1}, len(samples))
        tested = Covariate("", Categories(target.groups, target.codes, "")).terms(samples)

    own_weights = np.ones(len(samples)) if weights is None else weights[samples]
    terms, intercept = [*covariates, *free], hypothesis.intercept
    model = factorise(terms, tested, samples, rows[samples], own_weights, intercept=intercept)
    if 0 < model.tested < len(tested) and hypothesis.columns is not None:
        warn(
            f"Only {model.tested} of the {len(tested)} columns of {target.hypothesis} can be "
            "estimated, as when a combination of levels has no samples. Those are tested."
        )
    elif model.tested < len(tested) or not len(tested):
        found = confounders(terms, tested, samples, own_weights, intercept)
        culprits = [each for each in found if not any(each is other for other in free)]
        raise _confounded(target, culprits, samples)
    return _with_replicates(model)


def _absorbing_classes(
    target: Target, covariates: list[Covariate], samples: Array, rows: Array
) -> LinearModel | None:
    """The model whose levels are the classes. None if another factor is larger."""
    classes = Covariate(target.name, Categories(target.groups, target.codes, target.name))
    factors = [each for each in covariates if isinstance(each.values, Categories)]
    if any(each.width(samples) > classes.width(samples) for each in factors):
        return None
    rest = np.empty((0, len(samples))), samples, rows[samples], np.ones(len(samples))
    model = factorise([classes, *covariates], *rest)
    if model.rank - factorise(covariates, *rest).rank < classes.width(samples):
        shared = shared_with(classes, covariates, samples)
        raise _confounded(target, confounders(covariates, shared, samples, rest[-1], True), samples)
    return _with_replicates(model)


def _with_replicates(model: LinearModel) -> LinearModel:
    weights, samples = model.weights, len(model.rows)
    whole = (weights == np.floor(weights)).all()
    if model.rank >= (weights.sum() if whole else samples):
        raise InputError(
            f"The design has as many terms as observations ({samples:,}): there are no "
            "replicates to estimate the noise from. Use fewer covariates or more samples."
        )
    return model


def _subject(target: Target) -> str:
    return target.hypothesis or f"the label {target.name!r}"


def _confounded(target: Target, culprits: Sequence[Covariate], samples: Array) -> InputError:
    subject = _subject(target)
    subject = subject[0].upper() + subject[1:]
    if not culprits:
        return InputError(f"{subject} cannot be estimated: it does not vary among the samples.")
    start = f"{subject} {'cannot be estimated, as it ' * bool(target.hypothesis)}is confounded with"
    chosen = "".join(f" {each.note}" for each in culprits[:3] if each.note)
    for each in culprits:
        levels = each.levels(samples)
        if levels is None:
            continue
        # A level that lies within one class has the same least and greatest code.
        low, high = np.full((2, levels.max() + 1), [[len(samples)], [-1]])
        np.minimum.at(low, levels, target.codes[samples])
        np.maximum.at(high, levels, target.codes[samples])
        if (low == high).all() and len(low) > len(np.unique(low)):
            return InputError(
                f"{start} {each.name!r}: each {each.name} has one value of {target.name}, so its "
                f"samples are not independent replicates. In rank or differential_expression, give "
                f"it as replicate={each.name!r} (--replicate), and not as a term. Elsewhere, "
                f'use prepare.aggregate(data, [{each.name!r}, {target.name!r}], how="mean").'
                + chosen
            )
    return InputError(
        f"{start} {listing(each.name for each in culprits)}: their effects cannot be told apart. "
        "Separating them needs samples in which they vary independently. Dropping the covariate "
        f"would attribute its effect to the one that is tested.{chosen}"
    )
