"""The default model: local statistics at seven scales, pooled into a loss for each cause of distortion."""
