"""`pcqa degrade`."""

from pathlib import Path

from click import Context, IntRange, Parameter, argument, command, option

from pcqa.cli.options import PATH, columns_option, force_option


def _list_steps(context: Context, _: Parameter, is_requested: bool) -> None:
    if is_requested:
        from pcqa.degrade.steps import STEPS, format_usage

        print("Lengths are in thousandths of the cloud's longest side, and fractions are from 0 to 1.\n")
        for name, step in STEPS.items():
            print(f"{format_usage(name)}\n    {step.__doc__}")
        context.exit()


@command("degrade")
@argument("path", help="The input cloud.")
@argument("steps", nargs=-1, required=True, help="In order, such as: geometry-noise=2 colour-noise=16")
@option("--output", "-o", type=PATH, required=True, help="The output cloud.")
@option("--seed", type=IntRange(0, 2**32 - 1), default=0, help="The random seed.")
@columns_option
@force_option
@option("--list", is_flag=True, is_eager=True, expose_value=False, callback=_list_steps, help="List the steps.")
def degrade_cloud(path: str, steps: tuple[str, ...], output: Path, seed: int, columns: str | None, force: bool) -> None:
    """Distort a cloud: noise, downsampling, codecs, capture defects."""
    from pcqa import io
    from pcqa.batch.generated import write_generated_cloud
    from pcqa.core.errors import PcqaError
    from pcqa.degrade.steps import degrade, parse_step
    from pcqa.runtime.files import reject_input_overwrite

    for step in steps:
        parse_step(step)
    reject_input_overwrite([output], [path])
    io.check_writable(output)
    cloud = io.read(path, columns)
    try:
        distorted = degrade(cloud, steps, seed)
    except PcqaError as error:
        raise PcqaError(f"{path}: {error}") from error
    write_generated_cloud(output, distorted, force)
    print(f"{output}: {len(distorted):,} points, from {len(cloud):,}")
