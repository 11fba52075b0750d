"""`fastfs rank`."""

from dataclasses import dataclass
from typing import Any

import fastfs
from fastfs.cli.options.common import (
    SEED,
    ClusterOptions,
    ComparisonOptions,
    comparison_option,
    given,
    split_commas,
)
from fastfs.cli.options.data import DataOptions
from fastfs.cli.options.design import DesignOptions
from fastfs.cli.options.preparation import PoolingOptions
from fastfs.cli.options.rankings import RankingOptions
from fastfs.cli.options.scoring import ScoreOptions, score_option
from fastfs.errors import InputError, counted


@dataclass(frozen=True, kw_only=True)
class SampleOptions:
    event: str | None = comparison_option(
        "COLUMN", "1 at an event, or 'status == 2'; the label is then a survival time."
    )
    weights: str | None = comparison_option("COLUMN", "Column with each sample's weight.")
    batch: str | None = comparison_option(
        "A,B", "Compare samples only within these batches, by ranks or presence."
    )


@dataclass(frozen=True, kw_only=True)
class PermutationOptions:
    permutations: int | None = score_option(
        "N", "Add perm_p and step-down maxt_p, from N shuffles.", min=1
    )
    seed: int | None = SEED


def rank(
    data: DataOptions,
    comparison: ComparisonOptions,
    design: DesignOptions,
    per_sample: SampleOptions,
    scoring: ScoreOptions,
    shuffling: PermutationOptions,
    pooling: PoolingOptions,
    output: RankingOptions,
    resources: ClusterOptions,
) -> None:
    """Score every feature against a label, best first."""
    from fastfs.depth.scoring import normalized
    from fastfs.ranking.audit.procedure import audit_values, share_audit

    output.check(data, several=bool(design.compare))
    if pooling.imputations and (shuffling.permutations or scoring.effect_sizes):
        raise InputError("--imputations does not go with --permutations or --effect-sizes.")
    batch = split_commas(per_sample.batch)
    model = design.keywords() | given(**vars(per_sample) | {"batch": batch})
    extra = sorted(model.keys() - {"covariates", "pairs"})
    if extra and (pooling.imputations or shuffling.permutations):
        raise InputError(f"--imputations and --permutations do not go with --{extra[0]}.")
    usual = ["auc"] if batch else ["t"] if model else ["t", "auc"]
    named = (per_sample.event, per_sample.weights, *(batch or ()), *design.annotations)
    with data.open(*named, resources=resources) as dataset:
        dataset = normalized(dataset.unscaled(), "auto", resources.resolved())
        scores = scoring.keywords(usual, model, dataset.is_corpus)
        shared = {**comparison.keywords(), **model, **resources.with_client()}
        found = pooling.rank(dataset, data.label, **scores, **shared)
        if shuffling.permutations:
            _add_permutations(found, dataset, data.label, shared | given(**vars(shuffling)))
        rankings = list(found.values()) if design.compare else [found]
        for ranking in rankings:
            scoring.add_adjusted(ranking)
        audit_values(rankings[0], dataset, resources.resolved())
        share_audit(*rankings)
        columns = list(dict.fromkeys(c for each in rankings for c in scoring.main_columns(each)))
        output.deliver(found, dataset, data, resources, columns, _captions)


def _add_permutations(
    ranking: "fastfs.Ranking", dataset: "fastfs.Dataset", label: str | None, options: dict[str, Any]
) -> None:
    """Test the score that orders the ranking, under the settings that it was computed with."""
    score = ranking.leading_score
    settings = ["min_nonzero", *ranking.statistics[score].uses]
    options = options | {name: ranking.options[name] for name in ranking.options.keys() & settings}
    test = fastfs.permutation_test(dataset, label, score=score, **options)
    for column in ("perm_p", "perm_q", "maxt_p"):
        ranking.add_column(column, test[column])
    ranking.options |= {**test.options, "permuted score": score}
    ranking.notes += [note for note in test.notes if note not in ranking.notes]


def _captions(ranking: "fastfs.Ranking") -> tuple[str, str]:
    missing, counts = int(ranking.unscored.sum()), ranking.tally()
    features = counted(len(ranking), "feature") + f" ({missing:,} unscored)" * bool(missing)
    said = [f"{counted(counts['found'], 'feature')} with {s}_q < 0.05." for s in ranking.tests[:1]]
    if alone := counts.get("one_group_only"):
        said.append(f"Not tested: {alone:,} in one group only.")
    return f"{features} by {ranking.by}, {ranking.target.describe()}", " ".join(said)
