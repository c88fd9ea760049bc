import pytest

from r2a_ros.sim.simulation import Simulation


@pytest.fixture(scope="module")
def simulation():
    simulation = Simulation()
    yield simulation
    simulation.close()
