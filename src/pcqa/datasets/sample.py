"""One cloud with its rating: the input of training and evaluation."""

from dataclasses import dataclass, field

from pcqa import io
from pcqa.core.cloud import PointCloud
from pcqa.core.errors import PcqaError
from pcqa.io.digest import compute_file_digest


@dataclass(frozen=True)
class RatedSample:
    path: str
    mos: float
    """Mean opinion score; NaN for a sample that is used only for ranking."""
    content: str
    """The object shown. All samples of one content are in the same split."""
    distortion: str | None = None
    reference: str | None = None
    std: float | None = None
    """Standard deviation of the viewers' scores."""
    viewers: int | None = None
    split: str | None = None
    """train, validation or test, if the database defines it."""
    columns: str | None = field(default=None, kw_only=True)
    """The columns of the cloud's and the reference's files, as for `pcqa.read`."""

    def load_cloud(self) -> PointCloud:
        return io.as_cloud(self.path, self.columns)

    def compute_digest(self) -> str:
        """Return a digest that changes whenever the cloud does, for use in cache keys."""
        if (digest := compute_file_digest(self.path)) is None:
            raise PcqaError(f"{self.path}: no such file")
        return f"{digest} {self.columns}" if self.columns else digest


@dataclass(frozen=True)
class RatedImage(RatedSample):
    """A sample whose `path` is an image's. Only an architecture that learns from images accepts it."""
