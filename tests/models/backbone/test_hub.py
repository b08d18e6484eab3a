import pytest

from pcqa import PcqaError
from pcqa.models.backbone.hub import PINNED_SOURCES, WeightsSource, fetch_weights


def test_weights_with_another_hash_are_rejected(tmp_path, monkeypatch):
    (tmp_path / "efficientnet_b0.ra_in1k.safetensors").write_bytes(b"other")
    monkeypatch.setenv("PCQA_BACKBONES", str(tmp_path))
    with pytest.raises(PcqaError, match="SHA-256"):
        fetch_weights(PINNED_SOURCES["efficientnet_b0.ra_in1k"])


def test_path_is_not_a_backbone_name():
    with pytest.raises(PcqaError, match="does not name"):
        WeightsSource("../elsewhere")


def test_failed_download_explains_how_to_supply_the_weights(monkeypatch):
    def raise_connection_error(*_, **__):
        raise ConnectionError

    monkeypatch.setattr("huggingface_hub.hf_hub_download", raise_connection_error)
    with pytest.raises(PcqaError, match="PCQA_BACKBONES=DIRECTORY"):
        fetch_weights(WeightsSource("resnet18.a1_in1k"))
