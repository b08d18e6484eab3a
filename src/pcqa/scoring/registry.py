"""The table of metrics. A metric's code is imported only when it runs."""

import re
from collections.abc import Iterable
from typing import Any

from pcqa.core.errors import UsageError
from pcqa.core.metric_spec import MapScale, MetricSpec, TilePooling
from pcqa.models.registry import ARCHITECTURES, find_model_metric

PLUGIN_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_-]*")
_DISTANCE_SCALE = MapScale(0, 0.004, is_squared=True, is_relative=True)  # 4 pixels in a view of 1000
_COLOUR_ERROR_SCALE = MapScale(0, 0.1, is_squared=True)
_SIMILARITY_SCALE = MapScale(1, 0)
_ERROR: dict[str, Any] = {"higher_is_better": False, "range": (0, None)}
_PSNR: dict[str, Any] = {"range": (None, None), "unit": "dB", "number_format": ".4f"}


def _create_spec(name: str, module: str, source: str, **fields: Any) -> MetricSpec:
    """By default the metric is a full-reference similarity from 0 to 1."""
    defaults: dict[str, Any] = {"kind": "full-reference", "higher_is_better": True, "range": (0, 1)}
    function = f"pcqa.metrics.{module}:compute_result"
    return MetricSpec(name=name, function=function, source=source, **(defaults | fields))


def _create_mpeg_specs(error: str | None, psnr: str, scale: MapScale, *options: str) -> list[MetricSpec]:
    """Return an error metric and its PSNR. Only a geometry PSNR reads the option `peak`."""
    error_options = tuple(option for option in options if option != "peak")
    fields: dict[str, Any] = {"module": "mpeg.scores", "source": "MPEG pc_error 0.14.2", "map_scale": scale}
    specs = [_create_spec(error, version=2, options=error_options, **fields, **_ERROR)] if error else []
    return [*specs, _create_spec(psnr, version=2, options=options, **fields, **_PSNR)]


def _create_measurement_spec(name: str, module: str, unit: str, description: str, **fields: Any) -> MetricSpec:
    """By default the measurement is a fraction of the surface, with a map of 0 and 1."""
    defaults: dict[str, Any] = {
        "kind": "no-reference",
        "higher_is_better": False,
        "map_scale": MapScale(0, 1),
        "number_format": ".4f" if unit == "fraction" else ".3g",
        "range": (0, 1 if unit == "fraction" else None),
        "tile_pooling": TilePooling("area", merges_small_tiles=True),
    }
    return _create_spec(name, f"measurements.{module}", "pcqa", unit=unit, description=description, **defaults | fields)


_MEASUREMENTS = (
    _create_measurement_spec(
        "spacing",
        "spacing",
        "file units",
        "median distance to the nearest distinct point",
        map_scale=MapScale(0, 0.02, is_relative=True),
        tile_pooling=TilePooling("points", "median", merges_small_tiles=True),
    ),
    _create_measurement_spec(
        "density",
        "density",
        "points per square file unit",
        "distinct points for each unit of surface area",
        higher_is_better=True,
        map_scale=MapScale(1, 0),
    ),
    _create_measurement_spec(
        "pulse-density",
        "pulse_density",
        "pulses per square metre",
        "first returns for each square metre of covered ground",
        higher_is_better=True,
        map_scale=MapScale(4, 0),  # the midpoint is QL2
        tile_pooling=TilePooling("area", merges_small_tiles=True, is_top_view=True),
    ),
    _create_measurement_spec(
        "noise",
        "noise",
        "file units",
        "standard deviation of the points about the local surface",
        tile_pooling=TilePooling("points", "clipped-rms", merges_small_tiles=True),
    ),
    *(
        _create_measurement_spec(
            name, module, "fraction", description, tile_pooling=TilePooling("points", merges_small_tiles=True)
        )
        for name, module, description in (
            ("outlier-ratio", "outliers", "points that are off the surface and part of no object"),
            ("duplicate-ratio", "duplicates", "points that repeat another point's coordinates"),
        )
    ),
    _create_measurement_spec("hole-ratio", "holes", "fraction", "surface that is missing inside its outline"),
    _create_measurement_spec("ghost-ratio", "ghosts", "fraction", "surface that is doubled, as by bad registration"),
)

METRICS = {
    metric.name: metric
    for metric in (
        *filter(None, map(find_model_metric, [name for name, entry in ARCHITECTURES.items() if entry.weights])),
        *_MEASUREMENTS,
        *_create_mpeg_specs("d1-mse", "d1-psnr", _DISTANCE_SCALE, "peak"),
        *_create_mpeg_specs("d1-hausdorff", "d1-hausdorff-psnr", _DISTANCE_SCALE, "peak"),
        *_create_mpeg_specs("d2-mse", "d2-psnr", _DISTANCE_SCALE, "peak", "normals"),
        *_create_mpeg_specs("d2-hausdorff", "d2-hausdorff-psnr", _DISTANCE_SCALE, "peak", "normals"),
        *_create_mpeg_specs("y-mse", "y-psnr", _COLOUR_ERROR_SCALE),
        *_create_mpeg_specs("cb-mse", "cb-psnr", _COLOUR_ERROR_SCALE),
        *_create_mpeg_specs("cr-mse", "cr-psnr", _COLOUR_ERROR_SCALE),
        *_create_mpeg_specs(None, "yuv-psnr", _COLOUR_ERROR_SCALE),
        _create_spec("chamfer", "chamfer", "Chamfer distance, squared", map_scale=_DISTANCE_SCALE, **_ERROR),
        _create_spec(
            "f-score", "f_score", "Knapitsch et al., F-score", map_scale=_SIMILARITY_SCALE, options=("threshold",)
        ),
        *(
            _create_spec(name, "mpeg.reflectance", "MPEG's reflectance error", map_scale=_COLOUR_ERROR_SCALE, **fields)
            for name, fields in (("reflectance-mse", _ERROR), ("reflectance-psnr", _PSNR))
        ),
        *(
            _create_spec(
                f"angular-{pooling}",
                "angular",
                "Alexiou and Ebrahimi, plane-to-plane",
                map_scale=_SIMILARITY_SCALE,
                options=("normals",),
            )
            for pooling in ("mean", "rms", "mse")
        ),
        _create_spec(
            "pcqm", "pcqm.score", "Meynet et al., PCQM", higher_is_better=False, map_scale=MapScale(0, 0.05), version=2
        ),
        _create_spec(
            "pointssim", "pointssim", "Alexiou and Ebrahimi, PointSSIM", map_scale=_SIMILARITY_SCALE, version=2
        ),
        _create_spec("graphsim", "graphsim", "Yang et al., GraphSIM", options=("seed",), version=2),
        _create_spec("ssim", "projected", "Wang et al., SSIM, on six projections", range=(-1, 1), version=2),
        _create_spec("ms-ssim", "projected", "Wang et al., MS-SSIM, on six projections", version=2),
        _create_spec("iw-ssim", "projected", "Wang and Li, IW-SSIM, on six projections", version=2),
        _create_spec("vifp", "projected", "Sheikh and Bovik, VIFP, on six projections", range=(0, None), version=2),
        _create_spec(
            "pcm-rr",
            "pcm_rr",
            "Viola and Cesar, PCM_RR",
            kind="reduced-reference",
            options=("normals",),
            version=2,
            **_ERROR,
        ),
    )
}


def find_metric(name: str) -> MetricSpec | None:
    """Return the built-in metric or plug-in `name`, if there is one. A broken plug-in raises `UsageError`."""
    if (name := name.lower()) in METRICS or not PLUGIN_NAME.fullmatch(name):
        return METRICS.get(name)
    from pcqa.scoring.plugins import load_entry_point

    return load_entry_point(name)


def get_metric(name: str) -> MetricSpec:
    """Return the metric `name`, or the trained model at the path `name`.

    Raises:
        UsageError: There is neither, or the plug-in `name` cannot be loaded.
    """
    if metric := find_metric(name) or find_model_metric(name):
        return metric
    from difflib import get_close_matches

    from pcqa.scoring.plugins import list_entry_point_names

    known_names = [*METRICS, *list_entry_point_names()]
    hint = "".join(f" Did you mean {close}?" for close in get_close_matches(name.lower(), known_names, 1))
    raise UsageError(f"{name} is neither a metric nor a model file.{hint} `pcqa metrics` lists the metrics.")


def validate_reference(metrics: Iterable[MetricSpec], reference: object) -> bool:
    """Return whether one of `metrics` requires a reference. If so, raise `UsageError` if `reference` is None."""
    names = [metric.name for metric in metrics if metric.requires_reference]
    if names and reference is None:
        raise UsageError(f"{names[0]} requires a reference: give the original cloud")
    return bool(names)


def get_metric_version(metric: MetricSpec) -> str:
    """Return text that changes whenever the metric's scores do."""
    if not metric.is_learned:
        return str(metric.version)
    from pcqa.models.model_file import load_model

    return load_model(metric.name).version
