import json

import numpy as np
import pytest

import pcqa
from pcqa import PointCloud
from pcqa.core.context import CloudContext
from pcqa.core.errors import PcqaError, UsageError
from pcqa.metrics import pcm_rr
from pcqa.metrics.pcm_rr_features import compute_histogram


def test_pcm_rr_matches_the_original(golden):
    for record in golden.select_records("classic", "PCM_RR", "reference normals from the file"):
        tolerance = 1e-3 if record["distorted"] == "colour_noise.ply" else 1e-9  # a dense grid
        assert golden.score_record(record, "pcm-rr").score == pytest.approx(record["values"]["pcm_rr"], abs=tolerance)
    [record] = golden.select_records("classic", "PCM_RR", "21 features; k=9; normals from the file")
    features = pcm_rr.compute_signature(CloudContext(golden.read_cloud(record["distorted"]))).features.ravel()
    assert features == pytest.approx(list(record["values"].values()), rel=3e-7)


def test_histogram_uses_matlab_bin_edges():
    values = np.arange(2.0, 30)
    assert compute_histogram(values, 6).tolist() == np.histogram(values, 4.9 * np.arange(7))[0].tolist()


@pytest.mark.parametrize("scale", [1, 0.01])
def test_feature_file_replaces_the_reference(make_sphere, run, tmp_path, scale):
    reference, distorted, feature_file = (tmp_path / name for name in ("a.ply", "b.ply", "a.json"))
    for path, cloud in (reference, make_sphere()), (distorted, make_sphere(1)):
        pcqa.write(path, PointCloud(cloud.xyz * scale, cloud.rgb))
    assert run("features", reference, "-o", feature_file).returncode == 0
    direct, reduced = (pcqa.score(distorted, "pcm-rr", reference=path) for path in (reference, feature_file))
    assert (reduced.score, reduced.details) == (direct.score, direct.details)
    with pytest.raises(UsageError, match="pcqm"):
        pcqa.score(distorted, "pcqm", reference=feature_file)
    content = json.loads(feature_file.read_text())
    for change, message in (
        ({"version": 9}, "version 9"),
        ({"features": [1]}, "corrupt"),
        ({"rescaled": 3}, "corrupt"),
    ):
        feature_file.write_text(json.dumps(content | change))
        with pytest.raises(PcqaError, match=message):
            pcqa.score(distorted, "pcm-rr", reference=feature_file)


def test_feature_file_has_the_keys_of_format_1(make_sphere, tmp_path):
    path = tmp_path / "features.json"
    pcm_rr.save_features(PointCloud(make_sphere().xyz * 0.01, make_sphere().rgb), path)
    content = json.loads(path.read_text())
    assert list(content) == ["format", "version", "features", "normals", "rescaled"]
    assert (content["format"], content["version"]) == ("pcqa pcm-rr features", 1)
    assert list(content["rescaled"]) == ["low", "side", "why"]
