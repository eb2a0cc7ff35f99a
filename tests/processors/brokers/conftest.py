from functools import partial
from typing import NamedTuple

import pytest

from support.secrets import Authority, write_secret


class Certificates(NamedTuple):
    authority: object
    server: object
    client: object
    stranger: object
    """An authority that signed neither."""


@pytest.fixture(scope="session")
def certificates(tmp_path_factory):
    folder = tmp_path_factory.mktemp("certificates")
    ours, other = Authority(folder), Authority(folder, "stranger")
    return Certificates(ours.ca_file, ours.certificate_file, ours.certificate_file, other.ca_file)


@pytest.fixture
def secret(tmp_path):
    """Stores a secret beside the bench's flow."""
    return partial(write_secret, tmp_path)


@pytest.fixture
def logged(bench, caplog):
    """Runs the bench until some words are in the log, and gives their line."""
    return lambda words: bench.until(lambda: next((line for line in caplog.messages if words in line), None))
