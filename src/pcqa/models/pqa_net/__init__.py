"""PQA-Net (Liu et al.): a small network on six projections, whose score is weighted by the distortion type."""
