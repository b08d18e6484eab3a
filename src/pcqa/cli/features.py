"""`pcqa features`."""

from click import argument, command, option

from pcqa.cli.options import columns_option, force_option
from pcqa.core.errors import UsageError


@command("features")
@argument("reference", help="The reference cloud.")
@option("--output", "-o", required=True, metavar="OUT.json", help="The output file.")
@option("--normals", metavar="PATH", help="The reference's normals.")
@columns_option
@force_option
def extract_features(reference: str, output: str, normals: str | None, columns: str | None, force: bool) -> None:
    """Save a reference's 21 features for the metric pcm-rr.

    `pcqa score -m pcm-rr -r OUT.json` then works without the reference.
    """
    from pcqa import io
    from pcqa.batch.outputs import reject_cloud_overwrite
    from pcqa.metrics.pcm_rr import save_features
    from pcqa.runtime.files import reject_input_overwrite
    from pcqa.scoring.defaults import is_feature_file

    if not is_feature_file(output):
        raise UsageError(f"--output is {output}; expected the extension .json")
    reject_input_overwrite([output], [reference, normals])
    reject_cloud_overwrite([output], force)
    save_features(io.as_cloud(reference, columns), output, normals)
