from training_exporter.config.model import Config
from training_exporter.files.roots import parse_roots


def test_the_configs_own_paths_are_not_touched_as_a_dead_mount_would_block(monkeypatch):
    touched = []
    monkeypatch.setattr("os.path.isfile", touched.append)
    paths = ["/data/runs", "/data/runs/odd.txt"]
    assert [root.path for root in parse_roots(paths, Config(paths=paths))] == paths
    assert touched == []
