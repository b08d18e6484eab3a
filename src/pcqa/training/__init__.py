"""Training any architecture: the input cache, the shared loop and calibration."""
