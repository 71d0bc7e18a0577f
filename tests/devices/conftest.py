import pytest

from tests.support.drivers import Machine


@pytest.fixture
def machine(tmp_path, monkeypatch):
    machine = Machine(tmp_path / "machine", monkeypatch)
    yield machine
    machine.close()
