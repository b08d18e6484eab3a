"""The record of one patch, shared by the kernels and the measurements."""

import numpy as np

PATCH = np.dtype(
    [
        ("centre", "f8", 3),
        ("normal", "f8", 3),
        ("radius", "f8"),  # of the fitted ball
        ("deviation", "f8"),  # standard deviation of the layer's points about the fit
        ("white_deviation", "f8"),  # its part that is uncorrelated between adjacent points
        ("density", "f8"),  # of the layer, in points for each unit of area
        ("median_void", "f8"),  # median distance from a position on the surface to the nearest point
        ("max_void", "f8"),  # the largest such distance
        ("void_centre", "f8", 3),  # and its position
        ("gap", "f8"),  # distance to a parallel second layer, or 0
        ("layer_fraction", "f8"),  # this layer's fraction of the points of both layers
        ("foreign_fraction", "f8"),  # the ball's fraction of points in neither layer, as at an edge
        ("bridge_fraction", "f8"),  # its fraction of points midway between the layers, as at the edge of a wall
        ("is_surface", "?"),  # the other fields are valid only if this is set
        ("is_step", "?"),  # a parallel layer covers only a part of this one, or extends beyond it
        ("is_crossed", "?"),  # another surface passes through this one
    ],
    align=True,
)
VOID_RATIO = 4.5
"""A void with a radius of more than this multiple of `median_void` is no accident of sampling.

In a random sample that is 2.1 pitches, and such voids make up less than 0.0005 of the area.
"""
