import os
import sys
from unittest.mock import Mock

import pytest
from huggingface_hub import constants
from huggingface_hub.utils import build_hf_headers
from huggingface_hub.utils._runtime import is_xet_available

from pcqa import PcqaError
from pcqa.models.backbone.hub import WeightsSource, fetch_weights
from pcqa.models.onnx_graph import OnnxGraph


def test_onnx_telemetry_is_disabled_before_a_session_starts(monkeypatch):
    onnxruntime = Mock()
    onnxruntime.InferenceSession.return_value.get_outputs.return_value = []
    monkeypatch.setitem(sys.modules, "onnxruntime", onnxruntime)
    OnnxGraph(b"", {})
    calls = [name for name, *_ in onnxruntime.method_calls]
    assert calls.index("disable_telemetry_events") < calls.index("InferenceSession")
    assert os.environ["ORT_DISABLE_TELEMETRY"] == "1"


def test_hub_telemetry_is_disabled_only_during_the_download(monkeypatch):
    observed = []

    def record_settings(*_, **__):
        observed.extend([build_hf_headers(token=False)["user-agent"].count(";"), is_xet_available()])
        raise ConnectionError

    monkeypatch.setattr("huggingface_hub.hf_hub_download", record_settings)
    for name in "HF_HUB_DISABLE_TELEMETRY", "HF_HUB_DISABLE_XET":
        monkeypatch.setattr(constants, name, False)
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(constants, "HF_HUB_USER_AGENT_ORIGIN", None)
    with pytest.raises(PcqaError, match="cannot be downloaded"):
        fetch_weights(WeightsSource("absent"))
    assert observed == [2, False]  # only the library, hub and Python versions
    assert not (constants.HF_HUB_DISABLE_TELEMETRY or constants.HF_HUB_DISABLE_XET)
    assert "HF_HUB_DISABLE_TELEMETRY" not in os.environ
