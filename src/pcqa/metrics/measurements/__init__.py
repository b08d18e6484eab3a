"""Measurements of one cloud, each with a unit and a map. `surface` holds the analysis that they share."""
