"""Simulations of the distortion of MPEG's point cloud codecs. They write no bitstream."""
