import runpy
from dataclasses import replace
from functools import partial

import h5py
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from r2a_ros import Corrector
from r2a_ros.cli.main import main
from r2a_ros.config import share_path
from r2a_ros.datasets.loading import load_demonstrations
from r2a_ros.errors import DataError
from r2a_ros.method.components import Components
from r2a_ros.method.store.folder import Model, read_manifest, read_model
from r2a_ros.robot.description import load_robot
from r2a_ros.training import fitting
from r2a_ros.training.corpus import require_compatible, require_learnable, without_copies
from r2a_ros.training.examples import Proposals
from r2a_ros.training.fitting import TrainingConfig
from r2a_ros.training.train import split, train

POLICY = """
import numpy as np

class Hold:
    def infer(self, observation):
        return np.tile(observation.state, (30, 1))
"""


def save(folder, demonstrations):
    folder.mkdir()
    for index, demo in enumerate(demonstrations):
        with h5py.File(folder / f"episode_{index}.hdf5", "w") as file:
            file["observations/qpos"], file["action"] = demo.states, demo.actions
    return str(folder)


@pytest.mark.parametrize("flags", [[], ["--paper-gate"]])
def test_train_then_add_from_the_command_line(flags, waves, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(fitting, "TrainingConfig", partial(TrainingConfig, 4))
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "holding_policy.py").write_text(POLICY)
    data, out = save(tmp_path / "data", [*waves[:8], waves[0]]), str(tmp_path / "model")
    (tmp_path / "data" / "episode_9.hdf5").write_text("broken")
    options = ["--robot", "aloha", "--instruction", "wave", "--policy", "python:holding_policy:Hold"]
    assert main(["train", data, "--out", out, *options, *flags]) == 0
    printed, errors = capsys.readouterr()
    assert "%|" not in printed + errors
    assert all(
        part in printed for part in ("episode_9", "episode_8.hdf5: the same motion", "as proposed", "likely to help")
    )
    trained = read_model(out)[1]
    assert bool(trained.part("published")) == bool(flags)

    more = save(tmp_path / "more", waves[7:])
    for _ in range(2):
        assert main(["add", out, more, "--instruction", "bow"]) == 0
        assert len(read_manifest(out).demonstrations) == 12
    assert Corrector.load(out).instructions == ("wave", "bow")
    np.testing.assert_equal(read_model(out)[1].weights, trained.weights)


def test_the_papers_gate_changes_nothing_else(robot, waves):
    plain, full = (train(robot, waves, config=TrainingConfig(4, paper_gate=wanted))[0] for wanted in (False, True))
    np.testing.assert_equal(plain.weights, {k: v for k, v in full.weights.items() if not k.startswith("published.")})


def test_a_bad_destination_is_refused_before_the_data_is_read(tmp_path, capsys):
    (tmp_path / "thesis.tex").touch()
    assert main(["train", "absent", "--robot", "aloha", "--out", str(tmp_path)]) == 1
    assert "not a model folder" in capsys.readouterr().err


def test_held_out_demonstrations_have_no_say_in_what_is_scored(robot, waves):
    (held_out,) = split(np.zeros(12, int), np.random.default_rng(0))[1]
    changed = list(waves)
    changed[held_out] = replace(waves[held_out], actions=3 * waves[held_out].actions)
    (first, first_report), (second, second_report) = (
        train(robot, demos, config=TrainingConfig(4)) for demos in (waves, changed)
    )
    for part in ("scales", "retriever", "harmonizer"):
        np.testing.assert_equal(first.part(part), second.part(part))
    assert first_report.constant_gate == second_report.constant_gate
    assert second_report.mean[0] > 1.5 * first_report.mean[0]


@pytest.mark.parametrize(("pace", "advice"), [(1, "is not likely"), (3, "is likely"), (0, "is not likely")])
def test_the_gate_is_made_cautious_unless_it_helps_the_policy(robot, waves, pace, advice):
    numbers, frames = (each.ravel() for each in np.meshgrid(range(12), range(0, 70, 5)))
    chunks = np.array([waves[n].actions[f : f + 30] for n, f in zip(numbers, frames, strict=True)])
    chunks = chunks[:, :1] + pace * (chunks - chunks[:, :1])
    model, report = train(
        robot, waves, Proposals(numbers, frames, chunks, np.zeros(len(frames), bool)), config=TrainingConfig(30)
    )
    assert advice in str(report) and (model.part("harmonizer")["caution"] > 0) != (pace == 3)
    corrector, chunk = Corrector(Components(model)), chunks[numbers == 0][6]
    corrector.reset("wave")
    for step in range(31):
        corrector.observe(waves[0].states[step], waves[0].actions[max(step - 1, 0)])
    assert (np.abs(corrector.correct(chunk).actions - chunk).max() > 0.005) == (pace == 3)


@given(st.lists(st.integers(0, 3), min_size=5, max_size=80))
def test_the_split_uses_every_demonstration_once(tasks):
    kept, held_out = split(np.array(tasks), np.random.default_rng(0))
    assert sorted([*kept, *held_out]) == list(range(len(tasks)))
    assert 1 <= len(held_out) <= len(kept) / 4


def test_a_copy_is_recognised_however_it_was_trimmed(waves):
    trimmed = replace(waves[3], states=waves[3].states[2:-1], actions=waves[3].actions[2:-1])
    kept, lines = without_copies([trimmed, *[waves[11]] * 20], known=waves[:11])
    assert [demo.name for demo in kept] == ["wave 11"]
    assert lines[-1].startswith("1 demonstration(s) that the model")


def test_sets_too_small_short_or_still_say_so(robot, waves):
    jitter = np.random.default_rng(0).normal(0, 1e-3, (100, 14))
    for message, demonstrations in (
        ("too small", waves[:4]),
        ("too short", [replace(demo, states=demo.states[:20]) for demo in waves]),
        ("too still", [replace(demo, states=0 * demo.states) for demo in waves]),
        ("too still", [replace(demo, states=jitter) for demo in waves]),
    ):
        with pytest.raises(DataError, match=message):
            require_learnable(robot, demonstrations)


def test_demonstrations_in_other_units_or_at_another_rate_cannot_be_added(robot, waves):
    model = Model(robot, waves, {"scales.unit": np.array(0.13), "scales.travel": np.array(0.5)})
    require_compatible(model, [replace(waves[0], actions=-waves[0].actions)])
    with pytest.raises(DataError, match="units"):
        require_compatible(model, [replace(waves[0], actions=np.degrees(waves[0].actions))])
    with pytest.raises(DataError, match="30 Hz"):
        require_compatible(model, [replace(waves[0], fps=30)])


def test_a_short_training_on_human_demonstrations_corrects_unseen_ones(outside_data):
    """A fifth of the usual steps reaches about 0.7. benchmarks/held_out.py measures a full training."""
    robot = load_robot("aloha")
    path = outside_data / "aloha-transfer-cube-human"
    demonstrations = load_demonstrations([path], robot, "hand over the cube").demonstrations
    model, report = train(robot, demonstrations[4:], config=TrainingConfig(400))
    measure = runpy.run_path(share_path("benchmarks", "held_out.py"))["measure"]
    errors = measure(Corrector(Components(model)), demonstrations[:4], 0.3, np.random.default_rng(0))
    assert errors.pop("correct")[1] < 0.04
    assert np.mean([after / before for before, after in errors.values()]) < 0.8
    assert report.mean[2] < report.mean[1]
