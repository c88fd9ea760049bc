import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from r2a_ros import Corrector
from r2a_ros.errors import DataError, ModelError
from r2a_ros.method import instructions
from r2a_ros.method.components import Components

JOINTS = [0, 1, 2, 3, 4]


@pytest.fixture(scope="module")
def unseen(make_demo):
    return make_demo(1000)


def follow(corrector, demo, step, length=20):
    """Observes the demonstration up to `step`, and returns its chunk from there."""
    corrector.reset(demo.instruction)
    for index in range(step + 1):
        corrector.observe(demo.states[index], demo.actions[index - 1] if index else None)
    return demo.actions.take(step + np.arange(length), 0, mode="clip")


def veering(chunk):
    return chunk + np.linspace(0, 1, len(chunk))[:, None] * [60, 0, -60, 0, 60, 0, 0, 0, 0]


def error(chunk, truth):
    return np.linalg.norm((chunk - truth)[:, JOINTS], axis=1).mean()


def test_a_veering_chunk_is_brought_back_and_a_clean_one_is_left(corrector, make_demo):
    before, after, moved = [], [], []
    for seed in range(1000, 1010):
        truth = follow(corrector, make_demo(seed), 45)
        before.append(error(veering(truth), truth))
        after.append(error(corrector.correct(veering(truth)).actions, truth))
        moved.append(error(corrector.correct(truth).actions, truth))
    assert np.mean(after) < 0.5 * np.mean(before)
    assert np.mean(moved) < 0.02 * np.mean(before)


def test_it_says_where_in_which_task_the_robot_is(corrector, unseen):
    results = [corrector.correct(follow(corrector, unseen, step)) for step in (0, 20, 45, 68)]
    progress = [result.progress for result in results]
    assert progress == sorted(progress)
    assert progress[0] < 0.1 < 0.85 < progress[-1]
    for result in results:
        assert result.task == unseen.instruction
        assert result.confidence > 0.7
        assert result.weights.shape == (8,)
        assert result.weights.sum() == pytest.approx(1)
        assert len(result.demonstrations) == 8
    assert all(int(name.split()[1]) % 2 == 0 for name in results[-1].demonstrations)


@given(
    length=st.integers(1, 150),
    base=st.booleans(),
    wildness=st.sampled_from([0, 1, 30, 1e6]),
    dtype=st.sampled_from([np.float32, np.float64]),
    step=st.integers(0, 60),
)
def test_any_chunk_is_blended_smoothly_in_its_arm_joints_only(corrector, unseen, length, base, wildness, dtype, step):
    chunk = np.pad(follow(corrector, unseen, step, length), [(0, 0), (0, 2 * base)])
    chunk = (chunk + np.random.default_rng(step).normal(0, wildness, chunk.shape)).astype(dtype)
    original = chunk.copy()
    result = corrector.correct(chunk)
    assert chunk.tobytes() == original.tobytes()
    assert result.actions[:, 5:].tobytes() == chunk[:, 5:].tobytes()
    assert not result.gate[:, 5:].any()
    assert ((result.gate >= 0) & (result.gate <= 1)).all()
    assert np.isfinite(result.actions).all()
    assert 0 <= result.progress <= 1
    assert 0 <= result.confidence <= 1
    np.testing.assert_allclose(result.actions, chunk + result.gate * (result.reference - chunk), rtol=1e-6)
    if length >= 20:
        fastest = np.abs(np.diff(unseen.actions[:, JOINTS], axis=0)).max()
        assert np.abs(np.diff(result.reference[:, JOINTS], axis=0)).max() < 3 * fastest


def test_the_reference_sets_out_from_the_last_command(corrector, unseen):
    chunk = follow(corrector, unseen, 0)
    command = unseen.actions[0] + 9
    corrector.observe(unseen.states[0], command)
    assert np.abs(corrector.correct(chunk).reference[0] - command)[JOINTS].max() < 2


def test_the_same_episode_gives_the_same_results_whatever_came_before(corrector, model_folder, unseen):
    def episode(corrector, second_opinions):
        corrector.reset(unseen.instruction)
        results = [corrector.rectify(unseen.states[0] + 40)]
        for step in range(0, 30, 3):
            corrector.observe(unseen.states[step], unseen.actions[step])
            if second_opinions:
                corrector.correct(unseen.actions[::-1])
            results.append(corrector.correct(0.8 * unseen.actions[step : step + 20]).actions)
        return np.concatenate(results)

    np.testing.assert_array_equal(episode(corrector, True), episode(Corrector.load(model_folder), False))


def test_it_stands_aside_far_from_the_graph(corrector, unseen):
    corrector.reset(unseen.instruction)
    corrector.observe(unseen.states[10] + 150, unseen.actions[10] + 150)
    chunk = veering(np.tile(unseen.actions[10] + 150, (20, 1)))
    result = corrector.correct(chunk)
    assert result.confidence == 0
    np.testing.assert_array_equal(result.actions, chunk)


def test_it_stands_aside_for_an_unknown_instruction(model, unseen, monkeypatch):
    axes = {"put the cup on the shelf": 0, "open the drawer": 1, "fold the towel": 2}
    monkeypatch.setattr(instructions, "load_encoder", lambda: lambda texts: np.eye(3)[[axes[t] for t in texts]])
    corrector = Corrector(Components(model))
    chunk = veering(follow(corrector, replace(unseen, instruction="Fold the towel"), 12))
    result = corrector.correct(chunk)
    assert result.confidence == 0
    assert len(corrector.starts) == len(model.demonstrations)
    np.testing.assert_array_equal(result.actions, chunk)


def test_a_task_added_without_training_is_corrected_too(model, make_demo):
    def mirrored(seed):
        demo = make_demo(seed, task=0)
        flip = np.where(np.arange(9) == 3, -1, 1).astype("f4")
        return replace(demo, instruction="new", states=demo.states * np.roll(flip, -1), actions=demo.actions * flip)

    corrector = Corrector(
        Components(replace(model, demonstrations=[*model.demonstrations, *map(mirrored, range(50, 65))]))
    )
    truth = follow(corrector, mirrored(1000), 45)
    result = corrector.correct(veering(truth))
    assert result.task == "new"
    assert error(result.actions, truth) < 0.7 * error(veering(truth), truth)


@pytest.mark.parametrize(
    "chunk",
    [
        np.zeros((5, 10)),
        np.zeros(9),
        np.zeros((0, 9)),
        np.full((5, 9), np.nan),
        np.full((5, 9), 1e30),
        None,
        "a",
    ],
)
def test_a_malformed_chunk_is_refused_and_the_episode_goes_on(corrector, unseen, chunk):
    good = follow(corrector, unseen, 5)
    expected = corrector.correct(good).actions
    with pytest.raises(DataError, match="chunk"):
        corrector.correct(chunk)
    with pytest.raises(DataError, match="command"):
        corrector.observe(unseen.states[6], chunk if np.ndim(chunk) == 2 else [1, 2])
    np.testing.assert_array_equal(corrector.correct(good).actions, expected)


def test_calls_out_of_order_name_the_missing_one(model, unseen):
    corrector = Corrector(Components(model))
    with pytest.raises(DataError, match="reset"):
        corrector.observe(unseen.states[0], unseen.actions[0])
    corrector.reset(unseen.instruction)
    with pytest.raises(DataError, match="observe"):
        corrector.correct(unseen.actions)


def test_the_callers_thread_count_is_left_as_it_was(corrector, unseen):
    before = torch.get_num_threads()
    torch.set_num_threads(2)
    corrector.correct(follow(corrector, unseen, 5))
    after = torch.get_num_threads()
    torch.set_num_threads(before)
    assert after == 2


def test_another_robot_is_refused(model_folder, robot):
    with pytest.raises(ModelError, match="trained for odd"):
        Corrector.load(model_folder, robot)


@pytest.mark.parametrize(
    ("statement", "absent"),
    [
        ("r2a_ros.method.store.folder.read_manifest(path)", ["torch"]),
        (
            "r2a_ros.Corrector.load(path).warm_up(rectifier=False)",
            ["diffusers.schedulers", "transformers.models.bert.modeling_bert"],
        ),
        ("r2a_ros.Corrector.load(path).warm_up(retriever=False)", ["torch_geometric"]),
    ],
)
def test_each_part_loads_only_its_own_libraries(model_folder, statement, absent):
    program = f"import sys, r2a_ros.method.store.folder; path = sys.argv[1]; {statement}; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", program, model_folder], capture_output=True, text=True, check=True)
    assert not set(absent) & set(loaded.stdout.split())


def test_the_retrieved_segments_show_the_motion_that_follows(corrector, unseen):
    chunk = follow(corrector, unseen, 45)
    result = corrector.correct(chunk)
    segments, nearby = corrector.retrieved(len(chunk))
    assert segments.shape == (8, *chunk.shape)
    assert len(nearby) > 8
    mean = np.einsum("r,rhd->hd", result.weights, segments)
    assert error(mean, chunk) < 0.5 * error(np.tile(chunk[0], (len(chunk), 1)), chunk)


def test_a_fork_follows_its_own_episode(corrector, unseen, make_demo):
    chunk = follow(corrector, unseen, 45)
    expected = corrector.correct(chunk).actions
    twin = corrector.fork()
    twin.correct(follow(twin, make_demo(1001), 10))
    assert np.array_equal(corrector.correct(chunk).actions, expected)
