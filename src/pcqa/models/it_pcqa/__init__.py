"""IT-PCQA (Yang et al.): a network that learns quality from rated images, and is adapted to projections of clouds."""
