import os
import threading
from pathlib import Path
from time import monotonic, sleep

import pytest
from hypothesis import settings

from r2a_ros.demos.bag_versions import typestore
from r2a_ros.demos.bags import Bag
from r2a_ros.evaluation.bag_writer import BagWriter
from r2a_ros.robot.description import load_robot

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=50)
settings.load_profile("seeded")

STALL_S = 3.0
"""A busy processor wakes a sleeping thread within milliseconds. One that takes this long has stood still."""


class Attempt:
    """What went wrong in the test that is running. A thread on each processor notices when the machine stalls."""

    def __init__(self):
        self.begin()
        self._woke_at = dict.fromkeys(os.sched_getaffinity(0), monotonic())
        for processor in self._woke_at:
            threading.Thread(target=self._watch, args=(processor,), daemon=True).start()

    def begin(self):
        self.failed, self._stalled = False, False

    def stalled(self):
        # A deadline can fail the test before the watchers have woken.
        return monotonic() - min(self._woke_at.values()) > STALL_S or self._stalled

    def _watch(self, processor):
        os.sched_setaffinity(0, {processor})
        while True:
            sleep(0.25)
            if (now := monotonic()) - self._woke_at[processor] > STALL_S:
                self._stalled = True
            self._woke_at[processor] = now


ATTEMPT = Attempt()


def pytest_collection_modifyitems(items):
    """No deadline means anything on a machine that stood still, so only such a failure gets a second run."""
    for item in items:
        item.add_marker(pytest.mark.flaky(reruns=1, condition=ATTEMPT.stalled))


def pytest_runtest_logstart():
    ATTEMPT.begin()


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
