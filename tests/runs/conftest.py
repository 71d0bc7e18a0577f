import errno
import os

import pytest

from tests.support.scripts import Scripts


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
