"""The two-stream attention network of Tliba et al.: patches of points, scored slice by slice."""
