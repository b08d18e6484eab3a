"""Rated databases, and training sets with derived labels."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pcqa.datasets.ratings import load_ratings, load_set

__all__ = ["load_ratings", "load_set"]


def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(f"module 'pcqa.datasets' has no attribute {name!r}")
    return getattr(import_module("pcqa.datasets.ratings"), name)
