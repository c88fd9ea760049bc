import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from r2a_ros.errors import ModelError
from r2a_ros.method.store.folder import read_manifest, read_model, write_model


@pytest.fixture
def folder(model_folder, tmp_path):
    return shutil.copytree(model_folder, tmp_path / "model")


def test_a_model_reads_back_and_rewriting_it_changes_nothing(model, folder, tmp_path):
    manifest, stored = read_model(folder)
    assert manifest.robot == model.robot
    assert manifest.start_max == pytest.approx(np.max([demo.states[0] for demo in model.demonstrations], 0))
    assert {file.suffix for file in folder.iterdir()} == {".json", ".safetensors"}
    for ours, theirs in zip(model.demonstrations, stored.demonstrations, strict=True):
        assert (ours.name, ours.instruction) == (theirs.name, theirs.instruction)
        np.testing.assert_allclose(theirs.states, ours.states, atol=2e-3)
        np.testing.assert_allclose(theirs.actions, ours.actions, atol=2e-3)
    assert write_model(tmp_path / "again", stored).hash == manifest.hash


def test_replacing_a_model_keeps_its_card_and_one_tensor_file(model, folder):
    (folder / "README.md").write_text("card")
    write_model(folder, replace(model, demonstrations=model.demonstrations[:6]))
    assert len(read_model(folder)[1].demonstrations) == 6
    assert (folder / "README.md").read_text() == "card"
    assert len(list(folder.glob("*.safetensors"))) == 1


@pytest.mark.parametrize("suffix", [".safetensors", ".json"])
def test_an_interrupted_write_leaves_the_old_model(model, folder, monkeypatch, suffix):
    def interrupt(source, target):
        if target.suffix == suffix:
            raise KeyboardInterrupt
        source.rename(target)

    before = read_manifest(folder)
    monkeypatch.setattr(Path, "replace", interrupt)
    with pytest.raises(KeyboardInterrupt):
        write_model(folder, replace(model, demonstrations=model.demonstrations[:6]))
    assert read_model(folder)[0] == before


@pytest.mark.parametrize("name", ["thesis.tex", "model.json"])
def test_a_folder_that_is_not_a_model_is_never_written_to(model, tmp_path, name):
    (tmp_path / name).write_text("{}")
    for destination in (tmp_path, tmp_path / name, tmp_path / name / "below"):
        with pytest.raises(ModelError):
            write_model(destination, model)
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [(name, "{}")]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format_version": 2}, "format 2"),
        ({"fps": 50}, "hash"),
        ({"hash": "../x"}, "damaged"),
        ({"robot": 1}, "damaged"),
    ],
)
def test_an_edited_manifest_is_refused(folder, change, message):
    file = folder / "model.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | change))
    with pytest.raises(ModelError, match=message):
        read_model(folder)


def test_truncated_and_missing_files_are_refused(folder):
    for pattern, truncated, missing in (
        ("*.safetensors", "hash", "whole model"),
        ("*.json", "damaged", "r2a train"),
    ):
        (file,) = folder.glob(pattern)
        file.write_bytes(file.read_bytes()[:-100])
        with pytest.raises(ModelError, match=truncated):
            read_model(folder)
        file.unlink()
        with pytest.raises(ModelError, match=missing):
            read_model(folder)
