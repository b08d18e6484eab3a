"""3D-NSS (Zhang et al.): 64 natural scene statistics, and a support vector regressor from them to a score."""
