"""PCQM (Meynet et al.)."""
