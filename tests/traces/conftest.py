from collections.abc import Iterator

import pytest


@pytest.fixture(scope="module", autouse=True)
def short_searches() -> Iterator[None]:
    """Drawing call sequences is nearly all the time that an import takes."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("herakit.environments.certification.paths.SEQUENCES", 3)
        yield
