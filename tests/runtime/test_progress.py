from pcqa.runtime import progress


def test_log_lines_give_the_remaining_time(monkeypatch, capsys):
    now = [0]
    monkeypatch.setattr(progress, "monotonic", lambda: now[0])
    for _ in progress.track_progress(range(5), "scoring", 5):
        now[0] += 20
    assert capsys.readouterr().err.splitlines() == [
        "pcqa: scoring: 2 of 5, 0:01:00 left",
        "pcqa: scoring: 4 of 5, 0:00:20 left",
    ]
