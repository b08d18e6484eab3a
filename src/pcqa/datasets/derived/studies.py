"""The rating studies' conditions as recipes, each with its mean rating over the study's contents.

The ratings are the work of the authors and viewers of WPC, WPC2.0, SJTU-PCQA and M-PCCD; docs/credits.md
cites them. Every `Condition` is on WPC's scale.
"""

from dataclasses import dataclass

import numpy as np

from pcqa.core.causes import PRISTINE_SCORE


@dataclass(frozen=True)
class Condition:
    study: str
    name: str
    kind: str
    steps: tuple[str, ...]
    """Applied to the reference on its voxel grid."""
    mos: float
    std: float
    """The standard deviation of the rating across contents."""


# Each entry is (mean, standard deviation across contents).
WPC_LEVELS = {7: (6.58, 3.31), 8: (20.07, 3.70), 9: (73.51, 11.46)}
WPC_NOISE = {  # geometry sigma, then colour sigma
    0: {8: (85.70, 5.26), 16: (68.25, 10.20), 32: (45.45, 6.72)},
    2: {8: (55.03, 8.84), 16: (47.70, 8.01), 32: (34.48, 6.11)},
    4: {8: (35.56, 8.53), 16: (33.78, 8.47), 32: (26.08, 5.39)},
}
WPC_TRISOUP = {  # level, then RAHT step
    4: {64: (45.43, 26.80), 128: (39.99, 22.77), 256: (27.86, 15.01), 512: (16.86, 7.77)},
    6: {64: (73.30, 10.24), 128: (62.07, 10.03), 256: (41.17, 7.75), 512: (24.18, 5.40)},
    8: {64: (85.28, 5.36), 128: (74.21, 9.23), 256: (49.24, 8.92), 512: (28.40, 6.34)},
}
WPC_VPCC = {  # geometry QP, then colour QP: the means over the study's contents
    37: {35: (80.14, 6.68), 44: (67.91, 8.85), 49: (51.08, 7.58)},
    43: {35: (60.74, 7.70), 44: (54.95, 6.42), 49: (42.85, 5.84)},
    50: {35: (37.91, 10.40), 44: (36.16, 8.64), 49: (31.09, 5.86)},
}
WPC2_QPS = 26, 32, 38, 44, 50
WPC2_VPCC = (  # rows are geometry QP, columns colour QP
    ((85.88, 3.20), (84.57, 4.22), (78.85, 6.72), (62.48, 11.23), (39.80, 14.23)),
    ((83.33, 4.85), (82.61, 5.16), (75.94, 6.10), (60.61, 10.66), (39.38, 13.10)),
    ((77.18, 9.26), (75.70, 9.49), (69.85, 8.63), (55.66, 7.92), (36.69, 11.10)),
    ((60.07, 13.76), (57.47, 12.54), (54.62, 10.99), (44.09, 8.03), (29.79, 9.14)),
    ((38.57, 11.37), (37.42, 10.66), (34.27, 9.44), (29.44, 7.18), (20.87, 6.60)),
)

SJTU_STEPS = {
    "prune": ["0.87", "0.73", "0.57", "0.42", "0.3", "0.15"],
    "channel-speckle": ["0.1,10", "0.3,30", "0.4,40", "0.5,50", "0.6,60", "0.7,70"],
    "keep": ["0.85", "0.7", "0.55", "0.4", "0.25", "0.1"],
    "box-noise": ["0.5", "1", "2", "5", "7", "12"],
}
SJTU = {  # six levels each, in the study's order; the scale is 1 to 10
    ("prune",): ((8.03, 1.02), (7.26, 1.06), (7.09, 1.45), (6.09, 1.22), (5.74, 1.52), (2.93, 0.85)),
    ("channel-speckle",): ((8.94, 0.90), (7.17, 0.80), (6.52, 0.73), (6.27, 1.09), (5.63, 1.06), (5.04, 0.93)),
    ("keep",): ((7.85, 0.52), (7.31, 1.10), (7.10, 0.77), (5.62, 0.98), (4.16, 0.91), (2.12, 0.64)),
    ("keep", "channel-speckle"): ((8.21, 0.96), (7.22, 0.73), (6.02, 1.06), (4.64, 0.89), (3.63, 1.40), (1.75, 0.65)),
    ("keep", "box-noise"): ((7.37, 0.78), (6.86, 1.02), (5.08, 0.75), (2.49, 0.60), (1.86, 0.35), (1.11, 0.15)),
    ("box-noise",): ((8.10, 0.94), (7.19, 0.62), (5.50, 0.95), (2.97, 0.53), (2.18, 0.65), (1.46, 0.23)),
    ("box-noise", "channel-speckle"): (
        (8.23, 0.46),
        (6.75, 0.82),
        (5.30, 0.92),
        (3.00, 0.46),
        (2.28, 0.43),
        (1.5, 0.28),
    ),
}
SJTU_TO_WPC = (1, 2.5, 4.3, 9), (3, 35.6, 57, 90)
"""Anchored at the ends of the scales, and where the geometry noise of both studies has an RMS of 4 and of 2 voxels."""

M_PCCD_OCTREE = (  # position scale, qp, and the rating from 1 to 5
    *((1 / 8, 51, (1.000, 0.00)), (1 / 4, 46, (1.016, 0.03)), (1 / 2, 40, (1.491, 0.37))),
    *((3 / 4, 34, (2.872, 0.67)), (7 / 8, 28, (3.903, 0.84)), (15 / 16, 22, (4.397, 0.51))),
)
M_PCCD_TO_WPC = (1, 1.016, 1.491, 2.872, 4.7), (5, 14, 60, 78, PRISTINE_SCORE)
"""The first three rates keep as many points as WPC's levels 7, 8 and 9, and add colour coding to that."""


def _map_to_wpc_scale(rating: tuple[float, float], scales: tuple[tuple[float, ...], ...]) -> tuple[float, float]:
    low, mean, high = np.interp(rating[0] + np.array([-1, 0, 1]) * rating[1], scales[0], scales[1])
    return round(float(mean), 2), round(min(float(high - low) / 2, 12.0), 2)


def _build_conditions() -> list[Condition]:
    conditions = [Condition("WPC", "pristine", "pristine", (), PRISTINE_SCORE, 3.3)]
    for level, rating in WPC_LEVELS.items():
        steps: tuple[str, ...] = f"merge={1000 / 2**level}", "snap"
        conditions.append(Condition("WPC", f"level_{level}", "downsampling", steps, *rating))
    for geometry, row in WPC_NOISE.items():
        geometry_steps = (f"geometry-noise={geometry}", "snap") if geometry else ()
        for colour, rating in row.items():
            steps = (*geometry_steps, f"colour-noise={colour}")
            conditions.append(Condition("WPC", f"gsigma_{geometry}_tsigma_{colour}", "noise", steps, *rating))
    for level, row in WPC_TRISOUP.items():
        for step, rating in row.items():
            steps = f"trisoup={10 - level}", f"raht={4 + 6 * (step.bit_length() - 1)}"
            conditions.append(Condition("WPC", f"tsl_{level}_tqs_{step}", "trisoup", steps, *rating))
    for geometry_index, (geometry, row) in enumerate(WPC_VPCC.items(), 1):
        for colour_index, (colour, rating) in enumerate(row.items(), 1):
            name = f"gQP_{geometry_index}_tQP_{colour_index}"
            conditions.append(Condition("WPC", name, "vpcc", (f"vpcc={geometry},{colour}",), *rating))
    for geometry, ratings in zip(WPC2_QPS, WPC2_VPCC, strict=True):
        for colour, rating in zip(WPC2_QPS, ratings, strict=True):
            steps = (f"vpcc={geometry},{colour}",)
            conditions.append(Condition("WPC2.0", f"geo_{geometry}_col_{colour}", "vpcc", steps, *rating))
    for group, (names, levels) in enumerate(SJTU.items()):
        for level, rating in enumerate(levels):
            steps = tuple(f"{name}={SJTU_STEPS[name][level]}" for name in names)
            steps += ("snap",) if names == ("prune",) else ()
            mos, std = _map_to_wpc_scale(rating, SJTU_TO_WPC)
            conditions.append(Condition("SJTU-PCQA", str(6 * group + level), "+".join(names), steps, mos, std))
    for rate, (scale, qp, rating) in enumerate(M_PCCD_OCTREE, 1):
        mos, std = _map_to_wpc_scale(rating, M_PCCD_TO_WPC)
        conditions.append(Condition("M-PCCD", f"Octree-RAHT_R0{rate}", "octree", (f"octree={scale},{qp}",), mos, std))
    return conditions


CONDITIONS = _build_conditions()
