import pytest
from tiny_networks import pictures, write_dinov2


@pytest.fixture
def folder(tmp_path):
    return write_dinov2(tmp_path / "tiny")


@pytest.fixture
def images():
    return pictures((64, 64), (150, 91), (70, 200), (20, 31))
