"""Learned models. The modules here are the framework, and each subpackage but `backbone` is one architecture.

Only `network.py`, `task.py`, `layers.py` and `export.py` modules import PyTorch, and only training imports those.
"""
