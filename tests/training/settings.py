"""Settings that train each network in seconds."""

import torch

from pcqa.models.device import Device

BACKBONE = "test_efficientnet.r160_in1k"
SMALL = {
    "default": {"anchors": "96", "width": "16", "depth": "1", "batch": "128", "epochs": "2", "learning_rate": "0.02"},
    "two-stream": {"widths": "16", "points": "12", "draws": "2", "batch": "4", "epochs": "8", "learning_rate": "0.01"},
    # Muon's bfloat16 products are slow on processors without that type, so only `default` tests it.
    "gc-pcqa": {
        "backbone": BACKBONE,
        "stride": "120",
        "splat": "16",
        "batch": "4",
        "epochs": "8",
        "dropout": "0",
        "optimiser": "adamw",
    },
}
ACCELERATED = Device("cuda" if torch.cuda.is_available() else "cpu", is_accelerated=True)
FEW_VIEWS = SMALL["gc-pcqa"] | {"stride": "180", "levels": "4", "epochs": "1"}
