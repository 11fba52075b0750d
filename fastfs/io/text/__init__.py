"""Documents as word counts: reading a corpus, tokenising it, and counting its terms."""
