"""What users stored with release 0.1.0 opens whole. The files under data/0.1.0 are that release's, and never change."""

import shutil
import sqlite3
from pathlib import Path

import numpy as np
import pytest
import yaml
from rosbags.rosbag2 import Reader, Writer

from r2a_ros import Aligner, Corrector
from r2a_ros.cli.main import main
from r2a_ros.datasets.loading import load_demonstrations
from r2a_ros.evaluation.replay import replay
from r2a_ros.evaluation.summary import read_outcomes
from r2a_ros.policies.conventions import load_conventions
from r2a_ros.recording.versions import typestore
from r2a_ros.robot.description import load_robot
from r2a_ros.robot.rig import load_rig

OLD = Path(__file__).parent / "data" / "0.1.0"


def test_its_model_corrects_rectifies_and_aligns():
    corrector = Corrector.load(OLD.with_name("model_format_1"))
    demo = corrector.components.model.demonstrations[0]
    corrector.reset(demo.instruction)
    corrector.observe(demo.states[0])
    assert corrector.correct(demo.actions[:10]).task == demo.instruction
    assert not len(corrector.rectify(demo.states[0]))
    Aligner.load(OLD.with_name("model_format_1")).reset(demo.instruction)


def as_humble_records_it(folder):
    """The same bytes in SQLite, without message definitions."""
    with Reader(OLD / "run") as reader, Writer(folder, version=8) as writer:
        topics = {
            each.topic: writer.add_connection(each.topic, each.msgtype, typestore=typestore(1))
            for each in reader.connections
        }
        for connection, time_ns, data in reader.messages():
            writer.write(topics[connection.topic], time_ns, data)
    with sqlite3.connect(next(folder.glob("*.db3"))) as database:
        database.execute("DROP TABLE message_definitions")
        database.execute("UPDATE schema SET schema_version = 3")
    return folder


@pytest.mark.parametrize("storage", ["mcap", "sqlite"])
def test_its_recording_replays_reports_and_is_a_demonstration(tmp_path, storage):
    bag = OLD / "run" if storage == "mcap" else as_humble_records_it(tmp_path / "run")
    result = replay(bag)
    result.require_same()
    assert [result.stages[name].compared for name in ("rectifier", "retriever", "command")] == [2, 13, 405]
    assert main(["report", str(bag), "--out", str(tmp_path / "run.html")]) == 0
    assert '"share":"not recorded"' in (tmp_path / "run.html").read_text()
    (demonstration,) = load_demonstrations([bag], load_rig("sim").driven_robot).demonstrations
    assert demonstration.instruction == "put the banana in the pot"


def test_its_rig_description_and_arm_model_keep_every_value(tmp_path):
    folder = shutil.copytree(OLD, tmp_path / "old", ignore=shutil.ignore_patterns("run"))
    (folder / "robot.yaml").write_text((OLD / "robot.yaml").read_text().replace("vx300s", str(folder / "arm.yaml")))
    rig, stored = load_rig(folder / "rig.yaml"), yaml.safe_load((OLD / "arm.yaml").read_text())
    assert rig.robot == load_robot(folder / "robot.yaml") and rig.base_namespace == "/mobile_base"
    assert rig.cameras["cam_high"].topic == "/cam_high/camera/color/image_rect_raw"
    assert rig.arms["left"].gripper.motor_rad == (0.6197, 1.6214) and rig.robot.arms[1].position == (0, -0.25, 0)
    np.testing.assert_array_equal(rig.robot.arms[0].model.links[0].spheres, stored["links"][0]["spheres"])


def test_its_policy_config_and_evaluation_open(tmp_path):
    assert load_conventions("gr00t", load_robot("libero"), OLD / "policy.yaml").groups["roll"] == ("rx",)
    assert len(read_outcomes(OLD / "evaluation.json")) == 4
    assert main(["report", str(OLD / "evaluation.json"), "--out", str(tmp_path / "evaluation.html")]) == 0
