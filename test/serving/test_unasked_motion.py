"""`r2a serve` in front of the simulation, whose client executes 25 steps of each chunk."""

import types

import numpy as np
import pytest

from r2a_ros import Corrector
from r2a_ros.config import share_path
from r2a_ros.errors import PolicyError
from r2a_ros.policies.loading import load_policy
from r2a_ros.policies.policy import Observation
from r2a_ros.robot.description import load_robot
from r2a_ros.robot.ranges import PlausibleRange
from r2a_ros.serving.session import Session, SessionSettings
from r2a_ros.sim.simulation import Simulation

MODEL = share_path("models", "aloha_sim")


@pytest.fixture(scope="module")
def simulation():
    simulation = Simulation()
    yield simulation
    simulation.close()


@pytest.fixture(scope="module")
def corrector():
    return Corrector.load(MODEL)


@pytest.fixture(scope="module")
def stand_in(simulation):
    return load_policy("demo", simulation.robot)


@pytest.fixture
def connect(corrector, simulation):
    """Gives a new connection's step: ask, and execute."""
    instruction = simulation.reset("banana_to_pot", 0)

    def connect(infer):
        session = Session(
            "test", corrector.components, types.SimpleNamespace(infer=infer, reset=list), SessionSettings(25)
        )

        def step(read=lambda state: state):
            reply = session.answer(Observation(read(simulation.state), simulation.render(), instruction))
            for action in reply.actions[:25]:
                simulation.step(action)
            return reply.status

        return step

    return connect


def height(simulation):
    return simulation.data.body("banana").xpos[2]


def lift(simulation, step):
    for _ in range(20):
        step()
        if height(simulation) > 0.08:
            return
    pytest.fail("The banana was never lifted.")


def test_a_client_that_reconnects_with_the_banana_carries_on(simulation, connect, stand_in):
    lift(simulation, connect(stand_in.infer))
    step = connect(stand_in.infer)
    for _ in range(6):
        step()
        assert height(simulation) < 0.25
    assert simulation.success


def test_a_path_from_the_measured_state_alone_keeps_the_banana(simulation, connect, corrector, stand_in):
    lift(simulation, connect(stand_in.infer))
    corrector.reset("put the banana in the pot")
    path = corrector.rectify(simulation.state)
    for action in [*path, *[path[-1]] * 50]:
        simulation.step(action)
    assert height(simulation) > 0.2


def test_a_missed_grasp_is_retried_and_the_task_reported_finished(simulation, connect, stand_in):
    step = connect(lambda seen: stand_in.infer(seen) + 0.1 * (seen.state[13] > 0.6) * np.eye(14)[7])
    status = next(status for status in (step() for _ in range(50)) if status["reason"])
    assert simulation.success and status["reason"] == "finished" and status["retries"] > 0 and status["share"] > 0.05


def test_a_policy_that_holds_still_stays_put(simulation, connect):
    start, step = simulation.state, connect(lambda seen: np.tile(seen.state, (50, 1)))
    for _ in range(16):
        status = step()
        assert np.abs(simulation.state - start).max() < 0.15
    assert (status["reason"], status["share"]) == ("stalled", 0)


@pytest.mark.parametrize("wrong", ["chunk", "state"])
def test_degrees_are_an_error_and_move_nothing(simulation, connect, stand_in, wrong):
    start = simulation.state
    step = connect(lambda seen: np.degrees(stand_in.infer(seen)) if wrong == "chunk" else stand_in.infer(seen))
    with pytest.raises(PolicyError, match=f"{wrong} has .*_elbow at .*other units"):
        step(np.degrees if wrong == "state" else np.array)
    assert (simulation.state == start).all()


def test_without_geometry_the_demonstrations_give_the_range():
    robot = load_robot("robotwin")
    plausible = PlausibleRange(robot, np.array([np.tile([-0.5] * 6 + [0], 2), np.ones(14)]))
    assert not plausible.violation(robot.action, np.full((3, 14), 3.0))
    assert "right_joint_1 at 28.6" in plausible.violation(robot.action, np.degrees(0.5 * np.eye(14)[7:8]))
