"""An end effector's metres and radians are weighted before they are compared."""

from dataclasses import replace

import numpy as np
import pytest

from r2a_ros import Corrector
from r2a_ros.datasets.demonstration import Demonstration
from r2a_ros.errors import DataError
from r2a_ros.method.components import Components
from r2a_ros.method.normalizer import Normalizer, measure_scales
from r2a_ros.method.store.folder import read_model, write_model
from r2a_ros.robot.action_spaces import STEP_M, STEP_RAD
from r2a_ros.robot.description import load_robot
from r2a_ros.training.corpus import require_compatible
from r2a_ros.training.fitting import TrainingConfig
from r2a_ros.training.train import train

HOME = np.array([0.1, 0, 1, np.pi, 0, 0])
FULL_STEP = np.repeat([STEP_M, STEP_RAD], 3)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """A stored model of reaches from one start, by about ten full steps on each axis."""
    robot, demos = load_robot("libero"), []
    for number, reach in enumerate(np.random.default_rng(0).uniform(8, 12, (8, 6))):
        poses = HOME + np.linspace(0, 1, 41)[:, None] * reach * FULL_STEP
        states, actions = (np.zeros((40, len(columns)), np.float32) for columns in (robot.state, robot.action))
        states[:, robot.state_index(robot.joints)] = poses[:-1]
        actions[:, robot.action_index(robot.joints)] = poses[1:]
        demos.append(Demonstration(f"reach {number}", "reach", 20.0, states, actions))
    folder = tmp_path_factory.mktemp("libero")
    write_model(folder, train(robot, demos, config=TrainingConfig(4))[0])
    return read_model(folder)[1]


def test_a_full_step_is_equally_long_on_every_axis(trained):
    normalizer, actions = Components(trained).normalizer, trained.demonstrations[0].actions
    assert FULL_STEP / normalizer.joint_units == pytest.approx(STEP_M / normalizer.unit)
    positions = normalizer.from_actions(np.concatenate([demo.actions for demo in trained.demonstrations]))
    assert positions[:, 0, :6].std(0) == pytest.approx(1, abs=0.15)
    np.testing.assert_allclose(normalizer.to_actions(normalizer.from_actions(actions)), actions, atol=1e-6)


def test_the_reference_is_in_metres_and_radians(trained):
    corrector, demo = Corrector(Components(trained)), trained.demonstrations[0]
    corrector.reset("reach")
    corrector.observe(demo.states[10], demo.actions[9])
    np.testing.assert_allclose(
        (corrector.correct(demo.actions[10:20]).reference - demo.actions[10:20])[:, :6] / FULL_STEP, 0, atol=3
    )


def test_a_start_tolerates_as_many_steps_of_rotation_as_of_translation(trained):
    starts = Components(trained).starts(None)
    for step in np.diag(FULL_STEP):
        assert starts.is_familiar(HOME + 0.3 * step) and not starts.is_familiar(HOME + step)


def test_added_demonstrations_are_checked_in_each_axis_own_unit(trained):
    demo, axes = trained.demonstrations[0], np.eye(len(trained.robot.action))
    require_compatible(trained, [replace(demo, actions=demo.actions + 2 * axes[5])])
    with pytest.raises(DataError, match="units"):
        require_compatible(trained, [replace(demo, actions=demo.actions + 2 * axes[0])])


def test_a_model_without_weights_keeps_one_scale(trained):
    weights = {name: value for name, value in trained.weights.items() if name != "scales.weights"}
    normalizer = Components(replace(trained, weights=weights)).normalizer
    actions = trained.demonstrations[0].actions
    np.testing.assert_allclose(normalizer.from_actions(actions)[:, 0, :6], actions[:, :6] / normalizer.unit, rtol=1e-6)


def test_joints_all_weigh_the_same(odd_robot, make_demo):
    normalizer = Normalizer(odd_robot, **measure_scales(odd_robot, [make_demo(0)]))
    assert (normalizer.joint_units == normalizer.unit).all()
