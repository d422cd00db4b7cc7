import shutil
from pathlib import Path

import pytest

from support.cli import herakit


@pytest.fixture(scope="session")
def certified_shop(tmp_path_factory):
    folder = shutil.copytree(Path(__file__).parent / "shop", tmp_path_factory.mktemp("certified") / "shop")
    result = herakit("certify", folder)
    assert result.code == 0, result
    return folder


@pytest.fixture
def shop(certified_shop, tmp_path):
    """The environment ./shop, with two pairs and five sides."""
    return shutil.copytree(certified_shop, tmp_path / "shop")
