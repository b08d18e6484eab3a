"""The colour scale of maps and reports. It avoids red-green contrast, for colour-blind readers."""

QUALITY_COLOURS = (128, 0, 38), (232, 84, 44), (252, 220, 110), (116, 188, 200), (38, 96, 170)
"""RGB at the quality scores 0, 25, 50, 75 and 100."""

NAN_COLOUR = 160, 160, 160
