"""The messages between a batch and its workers."""

from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal, Protocol

from pcqa.core.context import Options

if TYPE_CHECKING:
    from pcqa.core.cloud import PointCloud

POINT_COUNT = "points"
"""The name that requests a cloud's point count among the metrics of an `evaluate` task."""


class CloudSource(Protocol):
    """A picklable cloud that is not a file. Its digest is cheap, and changes whenever the cloud does."""

    def load_cloud(self) -> PointCloud: ...
    def compute_digest(self) -> str: ...


@dataclass(frozen=True)
class Task:
    """One cloud and the parameters of its request.

    The `repr` is the key of a stored result, so the field names and their order are part of that format.
    """

    path: str
    action: Literal["score", "peak", "evaluate"] = "score"
    """The answer of `score` holds results and a preview, and that of `peak` the default peak and the longest side.
    That of `evaluate` maps each metric to its own `fingerprint` and `score`."""
    metrics: tuple[str, ...] = ()
    reference: str | None = None
    options: Options = field(default_factory=Options)
    tile: float | None = None
    map_path: str | None = None
    picture_size: int | None = None
    """The side of the image, in pixels, that the preview has the points to fill; None for no preview."""
    source: CloudSource | None = field(default=None, repr=False)
    """For `evaluate`: supplies the cloud, and `path` only names it."""

    @property
    def preview_point_count(self) -> int:
        """Two points for each pixel: one at the front of the object and one at its back."""
        return 2 * (self.picture_size or 0) ** 2

    plugins: dict[str, bytes] = field(default_factory=dict, repr=False, compare=False)
    """The serialised `MetricSpec` of each plug-in among `metrics`. `run_tasks` sets it."""


@dataclass(frozen=True)
class Reply:
    answer: Any = None
    """Plain data, so that the parent process does not import NumPy."""
    fingerprint: str | None = None
    """The digest of the answer's inputs; None if the answer must not be stored."""
    is_cached: bool = False
    """The cached answer is valid, so nothing was computed."""
    error: str | None = None


class WorkerPool(Protocol):
    def has_capacity(self, tasks: list[Task]) -> bool:
        """Return whether `tasks` may run concurrently."""

    def submit_task(self, task: Task, cached: Reply | None) -> Future[Reply]: ...
    def close(self) -> None: ...
