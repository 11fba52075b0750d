"""The options that state a design, for `rank` and `de`."""

from dataclasses import dataclass
from typing import Any

from fastfs.cli.options.common import comparison_option, given, split_commas


@dataclass(frozen=True, kw_only=True)
class DesignOptions:
    covariates: list[str] | None = comparison_option(
        "A,B", "Adjust for these columns. C(batch) makes numbers a factor."
    )
    pairs: str | None = comparison_option(
        "COLUMN", "Column that identifies pairs, such as a patient id."
    )
    contrast: list[str] | None = comparison_option(
        "TEXT",
        "A combination of the label's classes, such as '(a + b)/2 - c'. Repeat the "
        "option to test several jointly.",
    )
    design: str | None = comparison_option(
        "FORMULA", "The model, such as '~ C(batch) + genotype * drug'."
    )
    term: str | None = comparison_option("TERM", "The formula's term to test; else the last.")

    def keywords(self) -> dict[str, Any]:
        covariates = split_commas(",".join(self.covariates or ()))
        contrasts: list[Any] = self.contrast or [None]
        return given(
            covariates=covariates or None,
            pairs=self.pairs,
            contrast=contrasts if len(contrasts) > 1 else contrasts[0],
            design=self.design,
            term=self.term,
        )

    @property
    def annotations(self) -> list[str]:
        """The columns of the data that these options name."""
        from fastfs.design.arguments import DesignArguments

        return [name for name in DesignArguments(**self.keywords()).annotations if name]
