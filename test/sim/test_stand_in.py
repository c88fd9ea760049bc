import shutil

import cv2
import h5py
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from r2a_ros.config import share_path
from r2a_ros.datasets.loading import load_demonstrations
from r2a_ros.errors import ModelError, PolicyError
from r2a_ros.policies.policy import Observation
from r2a_ros.policies.stand_in import StandInPolicy
from r2a_ros.policies.stand_in_network import MOVERS, shrink
from r2a_ros.robot.description import load_robot
from r2a_ros.sim.imitation import landmarks_of, train_stand_in
from r2a_ros.sim.rebuild import FIRST_SEED, record_demonstrations
from r2a_ros.sim.tasks import TASKS

SHIPPED = share_path("models", "demo_policy")


@pytest.fixture(scope="module")
def folder(simulation, tmp_path_factory):
    folder = tmp_path_factory.mktemp("demonstrations")
    record_demonstrations(simulation, folder, 1)
    return folder


@pytest.fixture(scope="module")
def demonstrations(folder):
    return load_demonstrations([folder], load_robot(folder / "robot.yaml")).demonstrations


@pytest.fixture(scope="module")
def policy():
    return StandInPolicy.load(SHIPPED, "absolute")


@pytest.fixture(scope="module")
def seen(simulation):
    instruction = simulation.reset("banana_to_pot", 0)
    return Observation(simulation.state, simulation.render(), instruction)


def test_recordings_read_back_with_the_images_that_the_policy_sees_live(simulation, folder, demonstrations):
    assert [each.instruction for each in demonstrations] == [task.instruction for task in TASKS.values()]
    simulation.reset("banana_to_pot", FIRST_SEED)
    live = shrink(list(simulation.render().values())).numpy().astype(int)
    stored = next(demonstrations[0].images([0]))
    assert np.abs(np.stack(list(stored.values())) - live).mean() < 1.5
    with h5py.File(folder / "banana_to_pot" / "episode_0.hdf5") as file:
        assert file.attrs["sim"] and file.attrs["compress"] and file.attrs["fps"] == 50
        as_aloha_reads_it = cv2.imdecode(file["observations/images/cam_high"][0], cv2.IMREAD_COLOR)
    assert np.abs(as_aloha_reads_it - live[0]).mean() < 1.5


def test_landmarks_from_the_joints_match_the_scene(simulation, demonstrations):
    simulation.reset("banana_to_pot", FIRST_SEED)
    landmarks, grasp = landmarks_of(simulation.robot, demonstrations[0])
    item, goal = landmarks[0, :6].reshape(2, 3)[:, :2] / 10 + (0.35, 0)
    assert item == pytest.approx(simulation.layout["banana"][:2], abs=0.008)
    assert goal == pytest.approx(simulation.layout["pot"][:2], abs=0.008)
    assert landmarks[grasp, 6] == 0 and landmarks[-1, 6] == 1


@pytest.mark.parametrize("kind", MOVERS)
def test_training_learns_and_survives_saving(simulation, demonstrations, seen, tmp_path, kind):
    def error(policy):
        asked = [(each, step) for each in demonstrations for step in (50, 150)]
        chunks = [
            policy.infer(Observation(each.states[step], next(each.images([step])), each.instruction))
            for each, step in asked
        ]
        return np.abs(np.array(chunks) - [each.actions[step : step + 50] for each, step in asked]).mean()

    untrained, trained = (train_stand_in(simulation.robot, demonstrations, kind, *steps) for steps in ((1, 1), (3, 80)))
    assert error(trained) < 0.5 * error(untrained)
    trained.save(tmp_path)
    trained.reset()
    assert StandInPolicy.load(tmp_path, kind).infer(seen) == pytest.approx(trained.infer(seen), abs=1e-5)


@settings(max_examples=25)
@given(st.text(st.characters()))
def test_any_instruction_gives_a_chunk(policy, seen, instruction):
    chunk = policy.infer(Observation(seen.state, seen.images, instruction))
    assert chunk.shape == (50, 14) and np.isfinite(chunk).all()
    assert 0 <= chunk[:, [6, 13]].min() <= chunk[:, [6, 13]].max() <= 1


def test_the_chunk_follows_both_the_images_and_the_instruction(simulation, policy, seen):
    simulation.reset("banana_to_pot", 1)
    for other in (
        Observation(seen.state, simulation.render(), seen.instruction),
        Observation(seen.state, seen.images, TASKS["cube_to_drawer"].instruction),
    ):
        assert np.abs(policy.infer(other) - policy.infer(seen)).max() > 0.1


def test_the_flow_policy_samples_anew_on_each_call_and_alike_in_each_episode(seen):
    policy = StandInPolicy.load(SHIPPED, "flow")
    first, second = policy.infer(seen), policy.infer(seen)
    policy.reset()
    assert np.abs(first - second).max() > 0.005 and np.array_equal(policy.infer(seen), first)


def test_another_robots_observation_is_refused(policy, seen):
    with pytest.raises(PolicyError, match="cam_low"):
        policy.infer(Observation(seen.state, {"cam_high": seen.images["cam_high"]}, ""))
    with pytest.raises(PolicyError, match="14 joints"):
        policy.infer(Observation(seen.state[:7], seen.images, ""))


@pytest.mark.parametrize("name", ["policy.json", "flow.safetensors"])
def test_a_damaged_policy_says_how_to_rebuild_it(tmp_path, name):
    copy = shutil.copytree(SHIPPED, tmp_path / "policy")
    (copy / name).write_bytes((copy / name).read_bytes()[:100])
    with pytest.raises(ModelError, match="scripts/build_models"):
        StandInPolicy.load(copy, "flow")
