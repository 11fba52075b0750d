"""Results as files: tables, and the HTML report."""
