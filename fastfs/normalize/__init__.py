"""Library sizes, and the values that a source is scored on."""
