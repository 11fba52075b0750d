"""Plumbing that knows nothing of features: files, threads, sizes and type names."""
