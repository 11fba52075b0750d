"""Best subsets for a linear or logistic model, by splicing."""
