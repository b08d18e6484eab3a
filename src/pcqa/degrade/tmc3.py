"""Running tmc3, MPEG's G-PCC reference codec, with its common test conditions. The user installs it."""

import os
import subprocess
import tempfile
from pathlib import Path

from numpy.random import Generator

from pcqa import io
from pcqa.core.cloud import PointCloud
from pcqa.core.errors import PcqaError

PROGRAM_VARIABLE = "PCQA_TMC3"
MAX_POINTS = 2_800_000
"""tmc3 can abort on larger clouds."""
MAX_QP = 51


def encode_octree(cloud: PointCloud, _: Generator, scale: float, qp: float) -> PointCloud:
    """Encode and decode with G-PCC's octree and RAHT. PCQA_TMC3 is the path of tmc3."""
    return _run_tmc3(cloud, qp, trisoupNodeSizeLog2=0, mergeDuplicatedPoints=1, positionQuantizationScale=scale)


def encode_trisoup(cloud: PointCloud, _: Generator, node_log2: float, qp: float, vertex_bits: float = 2) -> PointCloud:
    """Encode and decode with G-PCC's trisoup and RAHT. PCQA_TMC3 is the path of tmc3."""
    return _run_tmc3(
        cloud,
        qp,
        trisoupNodeSizeLog2=node_log2,
        trisoupQuantizationBits=vertex_bits,
        inferredDirectCodingMode=0,
        trisoupFineRayTracingEnabled=0,
    )


def _run_tmc3(cloud: PointCloud, qp: float, **geometry: float) -> PointCloud:
    program = os.environ.get(PROGRAM_VARIABLE, "tmc3")
    with tempfile.TemporaryDirectory() as directory:
        source, stream, decoded = (Path(directory) / file for file in ("source.ply", "stream.bin", "decoded.ply"))
        # tmc3 rejects the PLY type `double`, which the writer avoids if float32 holds the coordinates exactly.
        io.write(source, PointCloud(cloud.xyz.astype("float32"), cloud.rgb))
        command = [program, "--mode=0", f"--uncompressedDataPath={source}", "--outputBinaryPly=1"]
        command += [f"--compressedStreamPath={stream}", f"--reconstructedDataPath={decoded}"]
        command += [f"--{flag}={value:g}" for flag, value in geometry.items()]
        if cloud.rgb is not None:
            command += ["--transformType=0", f"--qp={qp:g}", "--qpChromaOffset=-2", "--bitdepth=8"]
            command += ["--attribute=color"]
        try:
            process = subprocess.run(command, capture_output=True, text=True, check=False)
        except OSError as error:
            raise PcqaError(f"cannot run {program}: set {PROGRAM_VARIABLE} to the path of tmc3") from error
        if process.returncode:
            raise PcqaError(f"tmc3 failed with exit status {process.returncode}: {process.stderr.strip()[-200:]}")
        return io.read(decoded)
