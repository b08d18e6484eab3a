import os
from pathlib import Path

import pytest

from pcqa.runtime.code_cache import load_code, save_code

UNWRITABLE = Path(os.devnull)


@pytest.fixture
def private_directory(tmp_path, monkeypatch):
    """The fallback when neither the package nor the cache directory is writable."""
    monkeypatch.delenv("NUMBA_CACHE_DIR", raising=False)
    monkeypatch.setenv("PCQA_CACHE", os.devnull)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    return tmp_path / f"pcqa-compiled-{os.getuid()}"


def test_stale_or_corrupt_code_is_not_loaded(private_directory):
    save_code(UNWRITABLE, "name", b"digest", b"code")
    assert private_directory.stat().st_mode & 0o777 == 0o700
    assert load_code(UNWRITABLE, "name", b"digest") == b"code"
    assert load_code(UNWRITABLE, "name", b"newer") is None
    (private_directory / "name").write_bytes((private_directory / "name").read_bytes()[:-1])
    assert load_code(UNWRITABLE, "name", b"digest") is None


def test_code_in_a_world_writable_directory_is_not_loaded(private_directory):
    save_code(UNWRITABLE, "name", b"digest", b"code")
    private_directory.chmod(0o777)
    assert load_code(UNWRITABLE, "name", b"digest") is None
