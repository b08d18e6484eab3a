"""Statistics that compare scores with ratings."""
