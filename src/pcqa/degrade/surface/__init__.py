"""Steps that move, remove or add points."""
