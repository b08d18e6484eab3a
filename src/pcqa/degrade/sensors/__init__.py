"""Simulated sensors, which scan triangles and record the error of each point."""
