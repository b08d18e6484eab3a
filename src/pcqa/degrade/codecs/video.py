"""Padding images and compressing them with a video codec."""

from fractions import Fraction

import numpy as np

from pcqa.core.errors import PcqaError, UsageError
from pcqa.runtime.jit import compile_kernel


def compress_image(image: np.ndarray, qp: int) -> np.ndarray:
    """Return a YCbCr `image` after encoding and decoding as one 4:2:0 HEVC intra frame, by x265 at a fixed `qp`."""
    try:
        import av
    except ModuleNotFoundError as error:
        raise UsageError("the vpcc step requires PyAV: install pcqa with its extra `codecs`") from error
    from PIL import Image

    if not 0 <= qp <= 51:
        raise PcqaError(f"HEVC QP is {qp}; expected 0 to 51")
    height, width = image.shape[:2]
    planes = [image[..., 0], *(np.asarray(Image.fromarray(image[..., c]).reduce(2)) for c in (1, 2))]
    frame = av.VideoFrame.from_ndarray(np.concatenate(planes, axis=None).reshape(-1, width), "yuv420p")
    encoder = av.CodecContext.create("libx265", "w")
    encoder.width, encoder.height, encoder.pix_fmt = width, height, "yuv420p"
    encoder.time_base = Fraction(1, 30)
    # Tuned for PSNR like the reference encoder; single-threaded, so that the result is deterministic.
    parameters = f"qp={qp}:ipratio=1:keyint=1:pools=none:frame-threads=1:log-level=none"
    encoder.options = {"preset": "superfast", "tune": "psnr", "x265-params": parameters}
    decoder = av.CodecContext.create("hevc", "r")
    packets = [*encoder.encode(frame), *encoder.encode(None), None]
    decoded = next(frame for packet in packets for frame in decoder.decode(packet)).to_ndarray()
    chroma = decoded[height:].reshape(2, height // 2, width // 2)
    upsampled = (Image.fromarray(plane).resize((width, height), Image.Resampling.BILINEAR) for plane in chroma)
    return np.dstack([decoded[:height], *map(np.asarray, upsampled)])


def pad_image(image: np.ndarray, occupied: np.ndarray) -> np.ndarray:
    """Fill the unoccupied pixels from a pyramid of means, so that patch borders cost few bits."""
    if len(image) % 2 or image.shape[1] % 2:
        return image
    return _fill_unoccupied(image, occupied, pad_image(*_downsample_image(image, occupied)))


@compile_kernel
def _downsample_image(image: np.ndarray, occupied: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    rows, columns, channels = image.shape
    downsampled = np.full((rows // 2, columns // 2, channels), 128, np.uint8)
    any_occupied = np.zeros(downsampled.shape[:2], np.bool_)
    for y in range(0, rows, 2):
        for x in range(0, columns, 2):
            count = occupied[y, x] + occupied[y, x + 1] + occupied[y + 1, x] + occupied[y + 1, x + 1]
            any_occupied[y // 2, x // 2] = count > 0
            for c in range(channels if count else 0):
                total = count // 2
                for k in range(4):
                    total += image[y + k // 2, x + k % 2, c] * occupied[y + k // 2, x + k % 2]
                downsampled[y // 2, x // 2, c] = total // count
    return downsampled, any_occupied


@compile_kernel
def _fill_unoccupied(image: np.ndarray, occupied: np.ndarray, coarser: np.ndarray) -> np.ndarray:
    filled = image.copy()
    for y in range(len(image)):
        for x in range(image.shape[1]):
            for c in range(0 if occupied[y, x] else image.shape[2]):
                filled[y, x, c] = coarser[y // 2, x // 2, c]
    return filled
