"""The device that trains a network. Importing this module does not import PyTorch."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.util import find_spec

from pcqa.core.errors import PcqaError, UsageError

DEVICE_NAMES = "auto", "cpu", "cuda"


@dataclass(frozen=True)
class Device:
    name: str
    """A PyTorch device."""
    is_accelerated: bool = False
    """Whether backbones run in each step with mixed precision, batches are prefetched, and PyTorch scores.

    It is separate from `name` so that the same code can be tested on a CPU.
    """


CPU = Device("cpu")


def resolve_device(device: str | Device, is_used: bool = True) -> Device:
    """Return the device that one of `DEVICE_NAMES` selects.

    Args:
        is_used: False if no network will be trained. `auto` then selects the CPU without importing PyTorch.

    Raises:
        UsageError: The name is unknown, or it is `cuda` and no GPU is available.
    """
    if isinstance(device, Device):
        return device
    if device not in DEVICE_NAMES:
        raise UsageError(f"device is {device!r}; expected one of {', '.join(DEVICE_NAMES)}")
    if device == "cpu" or (device == "auto" and not is_used):
        return CPU
    if (cause := _diagnose_cuda()) is None:
        return Device("cuda", is_accelerated=True)
    if device == "cuda":
        raise UsageError(f"device is cuda, but no GPU is available: {cause}. Use --device cpu or --device auto")
    return CPU


def _diagnose_cuda() -> str | None:
    """Return the reason why CUDA is unavailable, or None if it is available."""
    if find_spec("torch") is None:
        return "PyTorch, from pcqa's extra `train`, is not installed"
    import torch

    if not torch.backends.cuda.is_built():
        return f"PyTorch {torch.__version__} was built without CUDA"
    return None if torch.cuda.is_available() else "PyTorch finds no CUDA device (check the driver and its visibility)"


@contextmanager
def translate_device_errors() -> Iterator[None]:
    """Raise `PcqaError` for a GPU's failures."""
    import torch

    try:
        yield
    except torch.OutOfMemoryError as error:
        raise PcqaError("the GPU is out of memory: lower the setting batch, or use --device cpu") from error
    except torch.AcceleratorError as error:
        raise PcqaError(f"the GPU failed ({str(error).splitlines()[0]}): use --device cpu") from error
