"""Keeping libraries from reporting pcqa's usage, even if the caller imported them first."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from types import ModuleType

_HUB_LOCK = threading.RLock()


def import_onnxruntime() -> ModuleType:
    """Return ONNX Runtime with its telemetry off. It has one switch for the process, which cannot be read back."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # effective only before the library initialises
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    return onnxruntime


@contextmanager
def suspend_hub_telemetry() -> Iterator[None]:
    """Turn off huggingface_hub's telemetry within the block, and then restore the caller's setting."""
    # The library reads its environment variables once, on import, and these constants on each request. Xet
    # transfers share one session with the caller, whose telemetry is fixed when it starts, so plain HTTP is used.
    from huggingface_hub import constants

    with _HUB_LOCK:
        settings = constants.HF_HUB_DISABLE_TELEMETRY, constants.HF_HUB_DISABLE_XET
        constants.HF_HUB_DISABLE_TELEMETRY = constants.HF_HUB_DISABLE_XET = True
        try:
            yield
        finally:
            constants.HF_HUB_DISABLE_TELEMETRY, constants.HF_HUB_DISABLE_XET = settings
