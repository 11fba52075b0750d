"""The inner loops of selectors, learners and extractors."""
