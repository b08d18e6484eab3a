import math

import numpy as np
import pytest

from pcqa.render.shading import shade_depth_map


def test_shade_depth_map_is_lambertian():
    rows, columns = np.mgrid[:9, :9].astype(np.float32)
    light = np.array([-0.38, -0.45, -0.81])
    for slope_x, slope_y in (0, 0), (0.5, 0), (-0.5, 0.25), (0, -1):
        normal = np.array([slope_x, slope_y, -1]) / math.hypot(slope_x, slope_y, 1)
        grey = shade_depth_map(3 * (slope_x * columns + slope_y * rows), 3.0)[4, 4, 0]
        assert grey == pytest.approx(45 + 175 * normal @ light, abs=1)
