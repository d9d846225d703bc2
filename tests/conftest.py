import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def public_data():
    """The folder of public data sets. Tests that need it are skipped without it."""
    if not os.environ.get("NSL_NODENET_DATA"):
        pytest.skip("NSL_NODENET_DATA is not set")
    return Path(os.environ["NSL_NODENET_DATA"])
