"""Neighbour search, normals, voxel grids and normalisation."""
