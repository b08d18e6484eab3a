"""Rate-distortion analysis of a table of decoded clouds. The entry point is `analysis.analyse_rate_distortion`."""
