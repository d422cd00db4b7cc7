import shutil

import pytest


@pytest.fixture
def shop(certified_shop, tmp_path):
    """The environment ./shop, with two pairs and five sides."""
    return shutil.copytree(certified_shop, tmp_path / "shop")
