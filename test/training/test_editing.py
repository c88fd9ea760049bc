"""`r2a add`, `r2a remove` and `r2a train` on a model that is already there."""

import json
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import datetime, timezone
from pathlib import Path
from unittest.mock import Mock

import h5py
import numpy as np
import pytest

from r2a_ros import Corrector
from r2a_ros.cli import add
from r2a_ros.cli.main import main
from r2a_ros.config import share_path
from r2a_ros.errors import ModelError
from r2a_ros.method.alignment.aligner import read_views
from r2a_ros.method.store import folder as store
from r2a_ros.method.store.folder import Model, read_manifest, read_model, write_model
from r2a_ros.training import train as training

FORMAT_1 = Path(__file__).parents[1] / "data" / "model_format_1"
"""Written by release 0.1.0; never write it again. Tasks take turns, and each one's view is filled with its number."""


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(FORMAT_1, tmp_path / "model")


def r2a(*arguments):
    return main([str(each) for each in arguments])


def save(folder, demonstrations):
    folder.mkdir(parents=True)
    for index, demo in enumerate(demonstrations):
        with h5py.File(folder / f"episode_{index}.hdf5", "w") as file:
            file["observations/qpos"], file["action"] = demo.states, demo.actions
    return folder


def names(folder):
    return [entry.name for entry in read_manifest(folder).demonstrations]


def contents(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def views(folder):
    manifest, model = read_model(folder)
    return {manifest.instructions[task]: each["cam_high"].median.max() for task, each in read_views(model).items()}


def test_a_folder_of_format_1_opens_whole():
    manifest, model = read_model(FORMAT_1)
    assert manifest.hash == "b19f12ab2010277463d9c50dde05300aafff989641217d851b4e27fa0d3f56af"
    assert views(FORMAT_1) == {"wave": 0, "bow": 1, "point": 2}
    assert [demo.instruction for demo in model.demonstrations] == ["wave", "bow", "point"] * 3
    sizes = np.random.default_rng(7).uniform(0.3, 0.5, (9, 1, 14))
    motions = sizes * np.sin(np.linspace(0, 2.5, 53))[:, None]
    np.testing.assert_allclose([demo.states for demo in model.demonstrations], motions[:, :-1], atol=1e-5)
    np.testing.assert_allclose([demo.actions for demo in model.demonstrations], motions[:, 1:], atol=1e-5)


def test_two_adds_at_once_both_land(folder, waves, tmp_path, monkeypatch):
    both_have_read, read = threading.Barrier(2), add.read_demonstrations

    def read_together(*arguments):
        try:
            both_have_read.wait(0.5)
        except threading.BrokenBarrierError:
            both_have_read.abort()
        return read(*arguments)

    monkeypatch.setattr(add, "read_demonstrations", read_together)
    sets = save(tmp_path / "first", waves[:2]), save(tmp_path / "second", waves[2:5])
    with ThreadPoolExecutor() as pool:
        assert list(pool.map(lambda data: r2a("add", folder, data, "--instruction", "wave"), sets)) == [0, 0]
    assert len(read_model(folder)[1].demonstrations) == 9 + 2 + 3


def test_other_writers_are_refused_during_a_training_and_readers_are_not(folder, waves, tmp_path, monkeypatch, capsys):
    data = save(tmp_path / "data", waves[:6])
    command = ["train", data, "--robot", "aloha", "--instruction", "nod", "--out", folder]
    before = read_manifest(folder)

    def train(robot, demonstrations, *_):
        for other in (["add", folder, data, "--instruction", "nod"], ["remove", folder, "--task", "bow"], command):
            assert r2a(*other) == 1
            assert "when it has finished" in capsys.readouterr().err
        assert read_model(folder)[0] == before
        return Model(robot, demonstrations, {}), "report"

    monkeypatch.setattr(store, "LOCK_TIMEOUT_S", 0, raising=False)
    monkeypatch.setattr(training, "train", train)
    assert r2a(*command) == 0
    assert read_manifest(folder).instructions == ("nod",)
    assert store.read_version(folder, before.hash)[0] == before


def test_a_training_that_fails_leaves_no_folder(tmp_path):
    assert r2a("train", tmp_path / "absent", "--robot", "aloha", "--out", tmp_path / "new" / "model") == 1
    assert not (tmp_path / "new").exists()


def test_a_reader_that_a_writer_overtakes_gets_a_whole_model(folder, monkeypatch):
    model, read_bytes = read_model(folder)[1], Path.read_bytes

    def write_first(file):
        if file.suffix == ".safetensors":
            monkeypatch.setattr(Path, "read_bytes", read_bytes)
            write_model(folder, replace(model, demonstrations=model.demonstrations[:6]))
        return read_bytes(file)

    monkeypatch.setattr(Path, "read_bytes", write_first)
    manifest, model = read_model(folder)
    assert len(manifest.demonstrations) == len(model.demonstrations) == 6


def test_every_earlier_version_reads_back_from_a_copy_of_the_folder(folder, tmp_path):
    model, versions = read_model(folder)[1], []
    retrained = replace(model, weights=model.weights | {"scales.unit": np.array(0.2)})
    fewer, others = (replace(model, demonstrations=model.demonstrations[part]) for part in (slice(6), slice(3, 9)))
    for each in (model, fewer, model, others, retrained, fewer):
        write_model(folder, each)
        versions.append(read_model(folder))
    copy = shutil.copytree(folder, tmp_path / "copy")
    assert {file.suffix for file in contents(copy)} == {".json", ".safetensors"}
    for manifest, expected in versions:
        found, model = store.read_version(copy, manifest.hash)
        assert found == manifest
        np.testing.assert_equal(model.weights, expected.weights)
        np.testing.assert_equal(*([demo.actions for demo in each.demonstrations] for each in (model, expected)))


@pytest.mark.parametrize("pattern", ["*.json", "*.safetensors"])
@pytest.mark.parametrize("damage", [lambda content: content[:-9], lambda content: content[:-9] + b"0" + content[-8:]])
def test_a_damaged_earlier_version_is_refused_and_spares_the_current_one(folder, pattern, damage):
    before = read_manifest(folder)
    assert r2a("remove", folder, "--task", "bow") == 0
    (file,) = (folder / "versions").glob(pattern)
    file.write_bytes(damage(file.read_bytes()))
    with pytest.raises(ModelError, match="Restore"):
        store.read_version(folder, before.hash)
    assert len(read_model(folder)[1].demonstrations) == 6


def test_a_write_that_cannot_keep_the_old_version_does_not_replace_it(folder, monkeypatch):
    before = contents(folder)
    monkeypatch.setattr(store, "keep_version", Mock(side_effect=OSError("No space left on device")))
    assert r2a("remove", folder, "--task", "bow") == 1
    assert contents(folder) == before


def test_a_model_of_a_later_format_is_kept_when_it_is_replaced(folder):
    model, file = read_model(folder)[1], folder / "model.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | {"format_version": 99}))
    before = set(contents(folder).values())
    write_model(folder, replace(model, demonstrations=model.demonstrations[:6]))
    assert before <= set(contents(folder).values())


def test_origins_are_recorded_listed_and_no_part_of_the_hash(folder, waves, tmp_path, capsys):
    data, start = save(tmp_path / "run", waves[:2]), datetime.now(timezone.utc).replace(microsecond=0)
    assert r2a("add", folder, data, "--instruction", "nod") == 0
    manifest, model = read_model(folder)
    origin = model.demonstrations[-1].origin
    assert (origin.source, origin.episode) == (str(data), "episode_1.hdf5")
    assert start <= datetime.fromisoformat(origin.added) <= datetime.now(timezone.utc)
    before = contents(folder)
    assert r2a("remove", folder) == 0
    listing = capsys.readouterr().out
    assert f"run/episode_1.hdf5  from {data}/episode_1.hdf5, added {origin.added}" in listing
    assert "old/episode_0.hdf5  origin not recorded" in listing and contents(folder) == before

    (file,) = folder.glob("origins-*.json")
    file.write_text(file.read_text().replace(origin.added, "2020-01-01T00:00:00+00:00"))
    assert read_model(folder)[0] == manifest
    assert r2a("remove", folder, "run/episode_0.hdf5") == 0
    assert read_model(folder)[1].demonstrations[-1].origin == replace(origin, added="2020-01-01T00:00:00+00:00")


def test_removing_what_was_added_gives_the_same_model_though_the_data_is_gone(folder, waves, tmp_path, monkeypatch):
    assert r2a("add", folder, save(tmp_path / "run", waves[:2]), "--instruction", "nod") == 0
    shutil.rmtree(tmp_path / "run")
    monkeypatch.chdir(tmp_path)
    assert r2a("remove", folder, "--source", "run") == 0
    assert read_manifest(folder) == read_manifest(FORMAT_1)


def test_deleting_the_versions_erases_a_removed_demonstration(folder, waves, tmp_path):
    assert r2a("add", folder, save(tmp_path / "private", waves[:1]), "--instruction", "nod") == 0
    assert r2a("remove", folder, "--task", "Nod.") == 0
    shutil.rmtree(folder / "versions")
    assert set(contents(folder).values()) == set(contents(FORMAT_1).values())


def test_an_ambiguous_name_is_refused_until_a_source_or_an_id_settles_it(folder, waves, tmp_path, capsys):
    for number, day in enumerate(("monday", "tuesday", "friday")):
        assert r2a("add", folder, save(tmp_path / day / "run", [waves[number]]), "--instruction", "nod") == 0
    assert r2a("remove", folder, "run/episode_0.hdf5") == 1
    heading, *candidates = capsys.readouterr().err.splitlines()
    assert "3 demonstrations" in heading and len(names(folder)) == 12
    assert r2a("remove", folder, "--source", tmp_path / "monday", "run/episode_0.hdf5") == 0
    assert r2a("remove", folder, candidates[2].split()[0]) == 0
    assert [demo.origin.source for demo in read_model(folder)[1].demonstrations[9:]] == [f"{tmp_path}/tuesday/run"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["old/episode_0.hdf5", "old/epsode_4.hdf5"], "Did you mean 'old/episode_4.hdf5'"),
        (["--task", "piont"], "Did you mean 'point'"),
        (["--source", "odl"], "Did you mean 'old'"),
        (["--source", "."], "No demonstration came from"),
        (["episode_0.hdf5", "--task", "bow"], "of that task"),
        (["--task", "wave", "--task", "bow"], "would leave 3"),
        (["--source", "old"], "would leave 0"),
    ],
)
def test_a_removal_that_is_refused_changes_nothing(folder, capsys, arguments, message):
    before = contents(folder)
    assert r2a("remove", folder, *arguments) == 1
    assert message in capsys.readouterr().err and contents(folder) == before


@pytest.mark.parametrize(
    ("arguments", "instructions"),
    [(["--task", "wave"], ("bow", "point")), (["episode_0.hdf5"], ("bow", "point", "wave"))],
)
def test_views_follow_their_tasks_to_new_numbers(folder, arguments, instructions):
    assert r2a("remove", folder, *arguments) == 0
    assert read_manifest(folder).instructions == instructions
    assert views(folder) == {task: views(FORMAT_1)[task] for task in instructions}


def test_the_smallest_model_that_a_removal_leaves_still_corrects(tmp_path):
    folder = shutil.copytree(share_path("models", "aloha_sim"), tmp_path / "model")
    model = read_model(folder)[1]
    kept = model.demonstrations[-5:]
    tasks = [part for task in read_manifest(folder).instructions[:-1] for part in ("--task", task)]
    assert r2a("remove", folder, *tasks) == 0
    assert r2a("remove", folder, *names(folder)[:-5]) == 0
    corrector = Corrector.load(folder)
    corrector.reset(kept[0].instruction)
    corrector.observe(kept[0].states[0], kept[0].actions[0])
    assert set(corrector.correct(kept[0].actions[1:51]).demonstrations) <= {demo.name for demo in kept}
