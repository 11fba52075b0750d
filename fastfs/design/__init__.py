"""From labels, covariates and formulas to the `Design` that every feature is tested under."""
