"""A recording replays with the model that made it, whatever has happened to the folder since."""

import json
import shutil
from dataclasses import replace

import pytest

from r2a_ros import topic_names
from r2a_ros.cli.main import main
from r2a_ros.config import share_path
from r2a_ros.errors import ModelError
from r2a_ros.evaluation.replay import replay
from r2a_ros.method.store.folder import read_manifest, read_model, write_model

SHIPPED = share_path("models", "aloha_sim")


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(SHIPPED, tmp_path / "model")


@pytest.fixture
def bag(edited_run, folder):
    def edit(topic, message):
        if topic == topic_names.CONFIGURATION:
            configuration = json.loads(message.data)
            configuration["parameters"]["model"] = str(folder)
            message.data = json.dumps(configuration)

    return edited_run(edit)


def size(folder):
    return sum(file.stat().st_size for file in folder.rglob("*") if file.is_file())


def test_a_run_replays_after_an_add_that_does_not_copy_the_model(bag, folder, tmp_path):
    (tmp_path / "source.yaml").write_text(f"path: {bag}\nkeep_failed: true\n")
    assert main(["add", str(folder), str(tmp_path / "source.yaml")]) == 0
    assert read_manifest(folder).hash != read_manifest(SHIPPED).hash
    replay(bag).require_same()
    assert size(folder / "versions") < 200_000


def test_a_run_replays_after_a_removal_and_a_training_until_the_versions_are_deleted(bag, folder):
    assert main(["remove", str(folder), "--task", "hand over the baton"]) == 0
    model = read_model(folder)[1]
    weights = {key: value * 0.5 if key.startswith("harmonizer.") else value for key, value in model.weights.items()}
    write_model(folder, replace(model, demonstrations=model.demonstrations[::10], weights=weights))
    replay(bag).require_same()
    assert replay(bag, model=folder).stages["retriever"].first
    shutil.rmtree(folder / "versions")
    with pytest.raises(ModelError, match="--model"):
        replay(bag)
