from contextlib import ExitStack

import pytest

from tests.support.chat_mocks import chat_mock


@pytest.fixture
def stack():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def start_bot(stack):
    return lambda kind="webhook": stack.enter_context(chat_mock(kind))
