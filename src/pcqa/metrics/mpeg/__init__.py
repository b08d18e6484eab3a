"""MPEG's D1, D2 and colour metrics, as pc_error computes them."""
