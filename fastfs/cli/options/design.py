"""The options that state a design, for `rank` and `de`."""

from dataclasses import dataclass
from typing import Annotated, Any

from fastfs.cli.options.common import comparison_option, given, split_commas


@dataclass(frozen=True, kw_only=True)
class DesignOptions:
    covariates: Annotated[
        list[str] | None,
        comparison_option(
            metavar="A,B", help="Adjust for these columns. C(batch) makes numbers a factor."
        ),
    ] = None
    pairs: Annotated[
        str | None,
        comparison_option(
            metavar="COLUMN", help="Column that identifies pairs, such as a patient id."
        ),
    ] = None
    contrast: Annotated[
        list[str] | None,
        comparison_option(
            metavar="TEXT",
            help="A combination of the label's classes, such as '(a + b)/2 - c'. Repeat the "
            "option to test several jointly.",
        ),
    ] = None
    design: Annotated[
        str | None,
        comparison_option(
            metavar="FORMULA", help="The model, such as '~ C(batch) + genotype * drug'."
        ),
    ] = None
    term: Annotated[
        str | None,
        comparison_option(metavar="TERM", help="The formula's term to test; else the last."),
    ] = None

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
