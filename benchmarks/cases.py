"""The benchmark cases."""

from dataclasses import dataclass

from benchmarks.inputs import FORMATS
from pcqa.scoring.registry import METRICS


@dataclass(frozen=True)
class Case:
    name: str
    command: str
    """The arguments of `pcqa`. Outputs go under out/, which is emptied before each run."""
    setup: str = "pass"
    call: str | None = None
    """Library code that runs after `setup` for `path` = noisy-1.ply, then for noisy-2.ply."""
    smallest_only: bool = False
    """Run only at the smallest size: the cost is independent of the size, or too high at larger ones."""


def _create_metric_case(name: str, metrics: list[str]) -> Case:
    reference = "original.ply" if METRICS[metrics[0]].requires_reference else None
    reference_option = f" -r {reference}" if reference else ""
    return Case(
        f"metric:{name}",
        f"score noisy-1.ply -m {','.join(metrics)} --no-resume{reference_option}",
        f"scorer = pcqa.Scorer({metrics!r}, {reference!r})",
        "scorer(path)",
    )


_SWEEP = " ".join(f"noisy-{index}.ply" for index in range(1, 6))
_D1 = "-r original.ply -m d1-psnr --no-resume"

CASES = [
    *(_create_metric_case(name, [name]) for name in METRICS),
    _create_metric_case("all-mpeg", [name for name, metric in METRICS.items() if metric.source.startswith("MPEG")]),
    _create_metric_case(
        "all-full-reference", [name for name, metric in METRICS.items() if metric.kind == "full-reference"]
    ),
    Case("command:inspect", "inspect noisy-1.ply --no-resume", call="pcqa.inspect(path)"),
    Case("command:inspect-tile", "inspect original.laz --tile 256 --no-resume"),
    *(
        Case(f"read:{extension}", f"info original.{extension}", call=f"pcqa.read('original.{extension}')")
        for extension in FORMATS
    ),
    Case("command:help", "--help", smallest_only=True),
    Case("command:metrics", "metrics", smallest_only=True),
    Case("command:demo", "demo", smallest_only=True),
    Case("command:evaluate", "evaluate scores.csv", smallest_only=True),
    Case("command:train", "train ratings.csv -m 3d-nss -o out/model.pcqa", smallest_only=True),
    Case("command:dataset", "dataset corpus -o out/set --invented 2", smallest_only=True),
    Case("command:features", "features original.ply -o out/features.json"),
    Case("command:render", "render original.ply -o out/views"),
    Case("command:degrade", "degrade original.ply geometry-noise=2 colour-noise=16 -o out/distorted.ply"),
    Case("command:pc-error", "pc-error -a original.ply -b noisy-1.ply --color=1 --hausdorff=1"),
    Case("command:map", "score noisy-1.ply --map out/map.ply --no-resume"),
    Case("command:error-map", f"score noisy-1.ply {_D1} --map out/map.ply"),
    Case("command:report", "score noisy-1.ply --report out/page.html --no-resume"),
    Case("command:rd", "rd sweep.csv -m d1-psnr,y-psnr --no-resume"),
    Case("command:tile", "score original.laz --tile 256 --no-resume"),
    Case("batch:sweep-of-5", f"score {_SWEEP} {_D1}"),
    Case("batch:default-of-5", f"score {_SWEEP} --no-resume"),
    Case("batch:1000-files-1-core", "score many --jobs 1 --no-resume", smallest_only=True),
    Case("batch:1000-files-2-cores", "score many --jobs 2 --no-resume", smallest_only=True),
]
