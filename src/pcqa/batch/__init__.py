"""Scoring many clouds in worker processes, with a score cache. The entry point is `score_files`."""

from pcqa.batch.gate import Gate
from pcqa.batch.outcome import Outcome
from pcqa.batch.runner import score_files
from pcqa.batch.sequences import pooled

__all__ = ["Gate", "Outcome", "pooled", "score_files"]
