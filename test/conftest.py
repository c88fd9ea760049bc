import os
from pathlib import Path

import pytest
from hypothesis import settings

from r2a_ros.recording.bag import Bag
from r2a_ros.recording.versions import typestore
from r2a_ros.recording.writer import BagWriter
from r2a_ros.robot.description import load_robot

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=50)
settings.load_profile("seeded")


class Attempt:
    """Whether the running test has failed, for fixtures that several tests share."""

    failed = False


ATTEMPT = Attempt()


def pytest_runtest_logstart():
    ATTEMPT.failed = False


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    ATTEMPT.failed |= report.failed
    return report


@pytest.fixture(scope="session")
def attempt():
    return ATTEMPT


@pytest.fixture(scope="session")
def outside_data():
    """The folder of demonstrations recorded by other people."""
    if not os.environ.get("R2A_TEST_DATA"):
        pytest.skip("R2A_TEST_DATA does not name a folder of outside demonstrations")
    return Path(os.environ["R2A_TEST_DATA"]).resolve()


@pytest.fixture(scope="session")
def robot():
    return load_robot("mobile_aloha")


@pytest.fixture(scope="session")
def recorded_run():
    """A small bag of a corrected episode from a displaced start. scripts/record_test_bag makes it."""
    return Path(__file__).parent / "data" / "run"


@pytest.fixture
def edited_run(recorded_run, tmp_path):
    """Copies that bag through `edit(topic, message)`, which changes a message in place or drops it with False."""

    def copy(edit):
        bag, writer = Bag(recorded_run), BagWriter(tmp_path / "edited")
        for topic, time_s, message in bag.read(bag.types):
            if edit(topic, message) is not False:
                data = typestore().serialize_cdr(message, bag.types[topic])
                writer.add(topic, bag.types[topic], round(time_s * 1e9), bytes(data))
        writer.close()
        return tmp_path / "edited"

    return copy
