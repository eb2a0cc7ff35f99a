import pytest

from support.lrgs import Lrgs, Stream
from support.secrets import write_secret


@pytest.fixture
def lrgs(bench):
    write_secret(bench.folder, "lrgs", userName="basin", password="secret-word")
    with Lrgs(bench.clock.now) as server:
        yield server


@pytest.fixture
def stream():
    with Stream() as server:
        yield server
