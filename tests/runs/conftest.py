import errno
import os

import pytest

from tests.support.audience import Audience
from tests.support.scripts import Scripts
from training_exporter.machine.processes.identity import Identities


@pytest.fixture
def scripts(world):
    scripts = Scripts(world)
    world.start()
    yield scripts
    scripts.stop_all()


@pytest.fixture
def old_kernel(monkeypatch):
    def missing(_pid):
        raise OSError(errno.ENOSYS, "Function not implemented")

    monkeypatch.setattr(os, "pidfd_open", missing)


@pytest.fixture
def audience(tmp_path, monkeypatch):
    world, born = Audience(tmp_path), {}

    def start_time(_identities, process):
        return born.setdefault(process.pid, world.now - 1)

    monkeypatch.setattr(Identities, "start_time", start_time)
    yield world
    world.stop()
