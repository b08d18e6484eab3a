"""The native model: how clean a capture is at its own resolution."""
