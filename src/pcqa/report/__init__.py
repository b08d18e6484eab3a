"""Results as a terminal table, JSON, CSV and an HTML report."""
