"""Headless rendering of point clouds."""
