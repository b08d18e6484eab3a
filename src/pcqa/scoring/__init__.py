"""The metric registry, and scoring one cloud with any of its metrics."""
