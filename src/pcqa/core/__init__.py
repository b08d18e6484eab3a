"""Data types and constants that every layer shares. It imports nothing else from pcqa."""
