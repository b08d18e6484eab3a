import math
from dataclasses import replace

import pytest

import pcqa
from pcqa.models.registry import ARCHITECTURES, Architecture
from pcqa.training.fitting import fit, hold_out


def test_one_package_and_one_entry_train_and_score(samples, local_backbone, tmp_path, monkeypatch):
    entry = Architecture("example", "tests.training.example_model", "a test", kind="full-reference")
    monkeypatch.setitem(ARCHITECTURES, entry.name, entry)
    train, validation = hold_out(samples[5:])
    fitted = fit("example", train, validation, auxiliary=[replace(sample, mos=math.nan) for sample in train[:3]])
    fitted.save(path := tmp_path / "example.pcqa")

    scores = [pcqa.score(sample.path, path, sample.reference).score for sample in samples[:5]]
    assert scores == pytest.approx([sample.mos for sample in samples[:5]], abs=0.7)
    pretrained, stem_sums = local_backbone.conv_stem.weight.sum().item(), fitted.model.metadata["stem_sums"]
    assert stem_sums["0"] == pretrained != stem_sums["1"]
    with pytest.raises(pcqa.UsageError, match="reference"):
        pcqa.score(samples[0].path, path)
    with pytest.raises(pcqa.PcqaError, match="no reference"):
        fit("example", [replace(sample, reference=None) for sample in train], validation)
