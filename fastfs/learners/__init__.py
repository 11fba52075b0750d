"""What fitting and scoring a model takes: training sets, folds, scorers and built-in models."""
