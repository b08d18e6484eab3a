"""Evaluation of metrics and models against ratings."""
