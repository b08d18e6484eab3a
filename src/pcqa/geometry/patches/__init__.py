"""Local surface fits: one polynomial patch for each small node of a k-d tree, at a scale that suits the noise."""
