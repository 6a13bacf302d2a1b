from pathlib import Path

import pytest
from piles import write_pile
from report.conftest import browser as browser


@pytest.fixture(autouse=True)
def pile(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return write_pile(Path("pile"))
