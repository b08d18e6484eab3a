from pcqa.runtime.files import get_cache_path, write_atomically


def test_unwritable_cache_is_replaced_by_a_temporary_one(tmp_path, monkeypatch, capsys):
    (tmp_path / "file").touch()
    monkeypatch.setenv("PCQA_CACHE", str(tmp_path / "file/cache"))
    with write_atomically(get_cache_path("models", "key", ".txt")) as temporary:
        temporary.write_text("stored")
    assert get_cache_path("models", "key", ".txt").read_text() == "stored"
    assert capsys.readouterr().err.count("set PCQA_CACHE") == 1
