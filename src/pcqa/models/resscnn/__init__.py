"""ResSCNN (Liu et al.): residual sparse convolutions on the voxels of a cloud."""
