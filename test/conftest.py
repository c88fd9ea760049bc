import os
from pathlib import Path

import pytest
from hypothesis import settings

from r2a_ros.robot.description import load_robot

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=50)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def outside_data():
    """The folder of demonstrations recorded by other people."""
    if not os.environ.get("R2A_TEST_DATA"):
        pytest.skip("R2A_TEST_DATA does not name a folder of outside demonstrations")
    return Path(os.environ["R2A_TEST_DATA"]).resolve()


@pytest.fixture(scope="session")
def robot():
    return load_robot("mobile_aloha")
