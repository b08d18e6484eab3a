"""The table of architectures and their shipped weights. Importing it imports neither NumPy nor a model."""

import json
import os
from dataclasses import dataclass, field, replace
from pathlib import Path

from pcqa.core.causes import CAPTURE_CAUSES, CAUSES
from pcqa.core.context import VIEWING_CONDITION
from pcqa.core.errors import UsageError
from pcqa.core.metric_spec import MapScale, MetricKind, MetricSpec, TilePooling

WEIGHTS_DIRECTORY = Path(__file__).parent / "weights"
MANIFEST_NAME = "model.json"


@dataclass(frozen=True)
class PretrainedWeights:
    """The shipped file `ARCHITECTURE.TAG.pcqa`."""

    tag: str
    studies: tuple[str, ...]
    """The rating studies on which its results are not held out."""
    training_data: str
    """What it learned from the study `{study}`."""


@dataclass(frozen=True)
class Architecture:
    name: str
    package: str
    """Its module `spec` defines `SPEC`, a `ModelSpec`."""
    source: str
    weights: tuple[PretrainedWeights, ...] = ()
    """The name without a tag means the first."""
    kind: MetricKind = "no-reference"
    options: tuple[str, ...] = ()
    has_map: bool = False
    causes: tuple[str, ...] = ()
    condition: str = VIEWING_CONDITION
    """Empty if the score assumes no view."""
    tile_pooling: TilePooling = field(default_factory=TilePooling)
    question: str = "How would people rate this object?"
    learns_from_images: bool = False
    """Whether it trains on rated images and unlabelled clouds, in place of rated clouds."""

    @property
    def training_command(self) -> str:
        data = "CLOUDS --images DATABASE" if self.learns_from_images else "RATINGS"
        return f"pcqa train {data} -m {self.name} -o MODEL.pcqa"


_DERIVED_V1 = PretrainedWeights(
    "v1", ("SJTU-PCQA", "WPC", "WPC2.0", "M-PCCD"), "the mean rating of each {study} condition"
)
_WPC_V1 = PretrainedWeights("v1", ("WPC", "WPC2.0"), "WPC's clouds and ratings")  # the two share contents
_RATINGS_V1 = PretrainedWeights(
    "v1",
    ("WPC", "WPC2.0", "BASICS", "M-PCCD", "SJTU-PCQA", "UnB-PC"),
    "people's ratings of {study}'s contents",
)
_DISTILLED_V2 = PretrainedWeights("v2", _RATINGS_V1.studies, "fusion, which learned from {study}'s contents")

ARCHITECTURES = {
    architecture.name: architecture
    for architecture in (
        Architecture(
            "default",
            "pcqa.models.default",
            "pcqa's own model",
            (replace(_DISTILLED_V2, tag="v3"), _DISTILLED_V2, _DERIVED_V1),
            has_map=True,
            causes=CAUSES,
        ),
        Architecture(
            "native",
            "pcqa.models.native",
            "pcqa's own model",
            (replace(_DISTILLED_V2, tag="v1"),),
            has_map=True,
            causes=CAPTURE_CAUSES,
            condition="",
            tile_pooling=TilePooling(
                "points", merges_small_tiles=True, rescore="pcqa.models.native.spec:rescore_pooled_result"
            ),
            question="How clean is this capture at its own resolution, whatever its point count and extent?",
        ),
        Architecture(
            "fusion",
            "pcqa.models.fusion",
            "pcqa's own model",
            (_RATINGS_V1,),
            kind="full-reference",
            has_map=True,
            question="How would people rate this beside its original?",
        ),
        Architecture("gc-pcqa", "pcqa.models.gc_pcqa", "Chen et al., GC-PCQA", (_DERIVED_V1,), options=("up",)),
        Architecture(
            "two-stream",
            "pcqa.models.two_stream",
            "Tliba et al., two-stream transformer",
            (_DERIVED_V1,),
            options=("up",),
        ),
        Architecture("pqa-net", "pcqa.models.pqa_net", "Liu et al., PQA-Net", (_DERIVED_V1,)),
        Architecture("resscnn", "pcqa.models.resscnn", "Liu et al., ResSCNN", (_DERIVED_V1,)),
        Architecture("it-pcqa", "pcqa.models.it_pcqa", "Yang et al., IT-PCQA", learns_from_images=True),
        Architecture("3d-nss", "pcqa.models.nss", "Zhang et al., 3D-NSS", (_WPC_V1,)),
    )
}


def get_architecture(name: str) -> Architecture:
    """Return the architecture `name`, or raise `UsageError`."""
    if name not in ARCHITECTURES:
        raise UsageError(f"{name} is not a trainable model; expected one of {', '.join(ARCHITECTURES)}")
    return ARCHITECTURES[name]


def find_pretrained(name: str) -> tuple[Architecture, PretrainedWeights] | None:
    """Look up `ARCHITECTURE` or `ARCHITECTURE.TAG`, in any letter case."""
    architecture_name, has_tag, tag = name.lower().partition(".")
    if architecture := ARCHITECTURES.get(architecture_name):
        for weights in architecture.weights:
            if not has_tag or weights.tag == tag:
                return architecture, weights
    return None


def find_model_metric(name: str) -> MetricSpec | None:
    """Describe the shipped model or the model file `name` as a metric. Return None if it is neither.

    Raises:
        UsageError: `name` is an architecture without shipped weights.
    """
    is_shipped = (pretrained := find_pretrained(name)) is not None
    if not is_shipped and not os.path.isfile(name):
        if untrained := ARCHITECTURES.get(name.lower()):
            raise UsageError(
                f"{untrained.name} ships no weights: train it with `{untrained.training_command}`, then give "
                "MODEL.pcqa as the metric"
            )
        return None
    architecture = pretrained[0] if pretrained else _read_architecture(name)
    return MetricSpec(
        name=name.lower() if is_shipped else name,
        function="pcqa.models.model_file:compute_result",
        kind=architecture.kind,
        higher_is_better=True,
        range=(0, 100) if is_shipped else (None, None),
        source=architecture.source if is_shipped else "a model trained with pcqa",
        description=architecture.question,
        number_format=".1f" if is_shipped else ".6g",
        map_scale=MapScale(100, 0) if architecture.has_map else None,
        tile_pooling=architecture.tile_pooling,
        options=architecture.options,
        condition=architecture.condition,
        causes=architecture.causes,
        is_learned=True,
    )


def _read_architecture(path: str) -> Architecture:
    import zipfile

    try:
        with zipfile.ZipFile(path) as archive, archive.open(MANIFEST_NAME) as stream:
            return ARCHITECTURES[json.loads(stream.read(1 << 26))["design"]]
    except Exception:  # loading the model reports the cause
        return ARCHITECTURES["default"]
