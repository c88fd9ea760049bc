import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from r2a_ros.datasets.loading import load_demonstrations
from r2a_ros.datasets.timing import active_span, resample
from r2a_ros.errors import ConfigError, DataError


def without_geometry(robot):
    return robot.model_copy(update={"arms": tuple(arm.model_copy(update={"model": None}) for arm in robot.arms)})


def test_sources_at_different_rates_meet_at_the_robots_and_are_left_untouched(samples, robot):
    slow = samples.motion(frames=26)
    paths = [
        samples.aloha("one/data/episode_0.hdf5").parent,
        samples.aloha("two/data/episode_0.hdf5", samples.motion(1)).parent,
        samples.lerobot("v3.0", [slow], codec="png", fps=25),
        samples.bag("bag", samples.interbotix(*samples.motion(2))),
    ]
    before = {path: path.stat().st_mtime_ns for path in samples.folder.rglob("*")}
    demos = load_demonstrations(paths, robot, "wave").demonstrations
    assert [(each.fps, len(each.states)) for each in demos] == [(50, 40), (50, 40), (50, 51), (50, 40)]
    assert [each.instruction for each in demos] == ["stack the cups"] * 3 + ["wave"]
    assert len({each.name for each in demos}) == 4
    np.testing.assert_allclose(demos[2].states[::2], slow[0], atol=1e-6)
    assert samples.shows(next(demos[2].images([20]))["cam_high"], 10, blue=0)
    assert {path: path.stat().st_mtime_ns for path in samples.folder.rglob("*")} == before


def test_idle_ends_go_but_both_poses_and_a_last_release_stay(samples, robot):
    states = np.pad(samples.motion(frames=20)[0], ((30, 150), (0, 0)), mode="edge")
    states[120:, 6] = 0
    states += np.random.default_rng(0).normal(0, 3e-4, states.shape)
    images = {"observations/images/cam_high": [samples.picture(frame) for frame in range(200)]}
    (demo,) = load_demonstrations([samples.aloha("e.hdf5", (states, states), images)], robot).demonstrations
    np.testing.assert_array_equal(demo.states, states[17:134])
    assert samples.shows(next(demo.images([0]))["cam_high"], 17)


def test_failed_still_misshapen_and_excluded_episodes_are_listed(samples, robot):
    states, actions = samples.motion()
    samples.aloha("set/0.hdf5", success=False)
    samples.aloha("set/1.hdf5", (states * 0, actions))
    samples.aloha("set/2.hdf5", samples.motion(width=7))
    samples.aloha("set/3.hdf5", (states, actions[:-4]))
    samples.aloha("set/4.hdf5")
    samples.aloha("set/5.hdf5")
    folder = samples.folder / "set"
    corpus = load_demonstrations([samples.source(folder, exclude=["4.hdf5"])], robot)
    reasons = [each.reason for each in sorted(corpus.skipped, key=lambda each: each.name)]
    expected = ["failure", "too still", "7 columns", "40 states but 36 actions", "excludes"]
    assert all(part in reason for part, reason in zip(expected, reasons, strict=True))
    assert len(load_demonstrations([samples.source(folder, keep_failed=True)], robot).demonstrations) == 3
    with pytest.raises(DataError, match="No episode matches"):
        load_demonstrations([samples.source(folder, exclude=["44.hdf5"])], robot)


def test_a_missing_instruction_is_asked_for_and_a_stated_one_wins(samples, robot):
    with pytest.raises(DataError, match="--instruction"):
        load_demonstrations([samples.aloha("a.hdf5", instruction=" ")], robot)
    source = samples.source(samples.aloha("b.hdf5"), instruction="fold", fps=30)
    (demo,) = load_demonstrations([source], robot, "other").demonstrations
    assert (demo.instruction, demo.fps) == ("fold", 30)


def test_the_second_aloha_recorder_needs_its_arm_order_and_gripper_units_stated(samples, robot):
    states, actions = samples.motion()
    stored = np.roll(states, 7, axis=1)
    stored[:, [6, 13]] = 41 + 72 * stored[:, [6, 13]]
    path = samples.aloha("e.hdf5", (stored, np.roll(actions, 7, axis=1)))
    with pytest.raises(DataError, match="arm_order"):
        load_demonstrations([path], robot)
    with pytest.raises(DataError, match=r"left_gripper spans.*scale"):
        load_demonstrations([samples.source(path, arm_order=["right", "left"])], robot)
    units = {"scale": {"*_gripper": 1 / 72}, "offset": {"*_gripper": -41 / 72}}
    source = samples.source(path, arm_order=["right", "left"], state=units)
    (demo,) = load_demonstrations([source], robot).demonstrations
    np.testing.assert_allclose([demo.states, demo.actions], [states, actions], atol=1e-5)


def test_names_that_speak_of_the_other_arm_are_asked_about(samples, robot):
    root = samples.lerobot("v2.1", [samples.motion()], [f"{side}_{n}" for side in "rl" for n in range(7)])
    with pytest.raises(DataError, match="arm_order"):
        load_demonstrations([root], robot)


def test_units_that_differ_between_vectors_or_sources_are_asked_about(samples, robot):
    states, actions = samples.motion()
    for wrong in (np.degrees(actions), actions - states):
        with pytest.raises(DataError, match="do not follow"):
            load_demonstrations([samples.aloha("a.hdf5", (states, wrong))], without_geometry(robot))
    paths = [samples.aloha("b.hdf5"), samples.aloha("c.hdf5", (np.degrees(states), np.degrees(actions)))]
    with pytest.raises(DataError, match="units differ"):
        load_demonstrations(paths, without_geometry(robot))


@pytest.mark.parametrize(
    "statement",
    [
        {"arm_order": ["left"]},
        {"state": {"scale": {"wrist": 2}}},
        {"cameras": {"top": "a"}},
        {"color": "bgr"},
    ],
)
def test_a_mistyped_statement_is_refused(samples, robot, statement):
    with pytest.raises(ConfigError):
        load_demonstrations([samples.source(samples.aloha("e.hdf5"), **statement)], robot)


def test_a_source_that_gives_nothing_is_an_error_even_beside_a_good_one(samples, robot):
    good = samples.aloha("e.hdf5")
    (samples.folder / "empty").mkdir()
    for name, problem in (
        ("empty", "Found no demonstrations"),
        ("typo", "does not exist"),
        ("e.hdf5", "twice"),
    ):
        with pytest.raises(DataError, match=problem):
            load_demonstrations([good, samples.folder / name], robot)


@given(st.lists(st.floats(0.001, 0.5), min_size=1, max_size=30), st.floats(1, 200))
def test_resampling_keeps_both_ends_and_follows_the_clock(gaps, fps):
    times = np.cumsum([3, *gaps])
    values, frames = resample(times[:, None], times, fps)
    assert (frames[0], frames[-1]) == (0, len(gaps)) and (np.diff(frames) >= 0).all()
    np.testing.assert_allclose(values[:-1, 0], 3 + np.arange(len(values) - 1) / fps, atol=1e-5)


@given(st.lists(st.integers(0, 3), min_size=2, max_size=60).filter(lambda path: len(set(path)) > 1))
def test_trimming_drops_no_movement(path):
    values = np.array(path, float)[:, None]
    kept = values[active_span(values, np.array([0.1]), 4)]
    assert np.abs(np.diff(kept, axis=0)).sum() == np.abs(np.diff(values, axis=0)).sum()
