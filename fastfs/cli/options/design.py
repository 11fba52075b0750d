"""The options that state a design, for `rank` and `de`."""

from dataclasses import dataclass
from typing import Any

from fastfs.cli.options.common import comparison_option, given, split_commas
from fastfs.errors import InputError, listing


@dataclass(frozen=True, kw_only=True)
class DesignOptions:
    covariates: list[str] | None = comparison_option(
        "A,B", "Adjust for these columns. C(batch) makes numbers a factor."
    )
    pairs: str | None = comparison_option(
        "COLUMN", "Column that identifies pairs, such as a patient id."
    )
    replicate: str | None = comparison_option(
        "A,B", "Column of donors, who get a random intercept. de first sums like samples or cells."
    )
    contrast: list[str] | None = comparison_option(
        "TEXT",
        "A combination of the label's classes, such as '(a + b)/2 - c'. Repeat the "
        "option to test several jointly.",
    )
    compare: list[str] | None = comparison_option(
        "WHICH",
        "Several comparisons at once: 'all' pairs of classes, each against the 'reference', or "
        "NAME=CONTRAST, repeated for each.",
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
            replicate=split_commas(self.replicate),
            contrast=contrasts if len(contrasts) > 1 else contrasts[0],
            compare=self._comparisons(),
            design=self.design,
            term=self.term,
        )

    def _comparisons(self) -> str | dict[str, str] | None:
        if not self.compare or self.compare in (["all"], ["reference"]):
            return self.compare[0] if self.compare else None
        parts = [text.partition("=") for text in self.compare]
        named = {name.strip(): contrast for name, _, contrast in parts if name.strip() and contrast}
        if len(named) < len(parts):
            raise InputError(
                "--compare takes all, or reference, or for each comparison a name of its own and a "
                f"contrast, as in 'drug=treated - control'. It got {listing(self.compare)}."
            )
        return named

    @property
    def annotations(self) -> list[str]:
        """The columns of the data that these options name."""
        from fastfs.design.arguments import DesignArguments

        model = {name: value for name, value in self.keywords().items() if name != "compare"}
        return [name for name in DesignArguments(**model).annotations if name]
