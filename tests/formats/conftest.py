from contextlib import closing

import pytest

from tests.servers.registry import Registry
from tests.support.serializers import Producer


@pytest.fixture
def registry():
    with closing(Registry()) as registry:
        yield registry


@pytest.fixture
def producer(registry):
    return Producer(registry)
