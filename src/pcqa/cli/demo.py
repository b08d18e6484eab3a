"""`pcqa demo`."""

from pathlib import Path

from click import command, option

from pcqa.cli.options import DIRECTORY

STEPS_BY_VERSION = {
    "pristine": [],
    "colour-noise": ["colour-noise=16"],
    "compressed": ["raht=54"],
    "holes": ["holes=0.15"],
    "geometry-noise": ["geometry-noise=4"],
    "sparse": ["merge=4"],
}


@command("demo")
@option("--metric", "-m", default="default", help="A metric or a model file. The pristine cloud is the reference.")
@option("--output", "-o", type=DIRECTORY, help="Also save the clouds in this directory.")
def run_demo(metric: str, output: Path | None) -> None:
    """Score a sample cloud and five distorted versions of it."""
    from pcqa import Scorer, io
    from pcqa.core.errors import UsageError
    from pcqa.degrade.sample import vase
    from pcqa.degrade.steps import degrade
    from pcqa.scoring import registry

    paths = {name: output / f"{name}.ply" for name in STEPS_BY_VERSION} if output else {}
    if existing := [path for path in paths.values() if path.exists()]:
        raise UsageError(f"{existing[0]} exists: choose another directory for --output")
    original = vase()
    scorer = Scorer(metric, original)
    print(f"{'version':<16}{'points':>10}{'score':>7}  {'90% interval':<14}main loss")
    for name, steps in STEPS_BY_VERSION.items():
        cloud = degrade(original, steps)
        [result] = scorer(cloud)
        interval = f"{result.interval[0]:.0f} to {result.interval[1]:.0f}" if result.interval else ""
        cause, loss = max(result.details.get("losses", {}).items(), key=lambda item: item[1], default=("", 0))
        main_loss = f"{cause.replace('_', ' ')} ({loss:.0f})" if loss >= 3 else ""
        score = format(result.score, ".1f" if result.interval or abs(result.score) >= 10 else ".2g")
        print(f"{name:<16}{len(cloud):>10,} {score:>6}  {interval:<14}{main_loss}".rstrip(), flush=True)
        if output:
            io.write(paths[name], cloud)
    legend = [f"{key.capitalize()}: {result.details[key]}." for key in ("scale", "viewing") if key in result.details]
    next_command = "pcqa score your-cloud.ply"
    if result.metric and registry.get_metric(result.metric).requires_reference:
        legend.insert(0, "Each version is compared with the pristine one.")
        next_command += f" -r your-original.ply -m {result.metric}"
    print(f"\n{' '.join(legend)}".rstrip(), f"Next: {next_command}", sep="\n")
