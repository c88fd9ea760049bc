import json

import numpy as np
import pytest

from r2a_ros.cli.main import main
from r2a_ros.datasets.loading import load_demonstrations
from r2a_ros.errors import DataError
from r2a_ros.robot.description import load_robot


def inspect(capsys, *arguments):
    assert main(["inspect", "--json", *map(str, arguments)]) == 0
    return json.loads(capsys.readouterr().out)


def test_counts_are_those_stored_before_trimming(samples, capsys):
    samples.aloha("set/episode_0.hdf5", [np.pad(each, ((99, 0), (0, 0)), "edge") for each in samples.motion()])
    samples.hdf5("set/episode_1.hdf5", {})
    assert inspect(capsys, samples.folder / "set") == {
        "format": "aloha_hdf5",
        "episodes": 1,
        "frames": 139,
        "fps": 50,
        "state_dim": 14,
        "action_dim": 14,
        "tasks": ["stack the cups"],
        "skipped": [{"name": "set/episode_1.hdf5", "reason": "it has no dataset observations/qpos"}],
    }
    assert main(["inspect", str(samples.folder / "set")]) == 0
    text = capsys.readouterr().out
    assert "episode_1.hdf5: it has no dataset" in text and "no rate is stored" in text


def test_a_draft_pairs_differently_named_actions_with_the_states_that_they_follow(samples, capsys):
    states = np.sin(np.outer(np.linspace(0, 6, 90), [1, 2, 3, 4])).astype("f4")
    root = samples.lerobot("v3.0", [(states, states[:, [2, 0, 3]])], ["no", "1", "é: b", "gripper"])
    info = json.loads((root / "meta/info.json").read_text())
    info["features"]["action"]["names"] = ["p", "q", "gripper"]
    (root / "meta/info.json").write_text(json.dumps(info))
    inspect(capsys, root, "--write-robot", samples.folder / "robot.yaml")
    robot = load_robot(samples.folder / "robot.yaml")
    assert (robot.action, robot.joints, robot.grippers) == (
        ("é: b", "no", "gripper"),
        ("no", "é: b"),
        ("gripper",),
    )
    np.testing.assert_array_equal(load_demonstrations([root], robot).demonstrations[0].states, states)


def test_a_draft_never_replaces_an_edited_file(samples, capsys):
    path = samples.folder / "robot.yaml"
    path.write_text("name: mine")
    assert main(["inspect", str(samples.aloha("e.hdf5")), "--write-robot", str(path)]) == 1
    assert path.read_text() == "name: mine" and "exists" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("folder", "counts", "joints", "grippers"),
    [
        ("aloha-transfer-cube-human", ["aloha_hdf5", 50, 20_000, 50, 14, 14], 12, 2),
        ("g1-bottle-v21", ["lerobot_v2.1", 100, 35_965, 30, 26, 26], 14, 12),
        ("piper-grape-v3", ["lerobot_v3.0", 55, 13_331, 15, 7, 6], 5, 1),
        ("so101-record-test-v3", ["lerobot_v3.0", 4, 1_492, 30, 6, 6], 5, 1),
        ("panda-rosbag2-db3", ["rosbag2", 3, 3_048, 30, 9, None], 7, 2),
    ],
)
def test_outside_sets_load_under_their_drafts(outside_data, tmp_path, capsys, folder, counts, joints, grippers):
    summary = inspect(capsys, outside_data / folder, "--write-robot", tmp_path / "robot.yaml")
    assert list(summary.values())[:6] == counts and summary["skipped"] == []
    robot = load_robot(tmp_path / "robot.yaml")
    assert (len(robot.joints), len(robot.grippers)) == (joints, grippers)
    assert len(load_demonstrations([outside_data / folder], robot, "task").demonstrations) == counts[1]


def test_an_outside_set_that_never_moves_is_read_but_not_learnt_from(outside_data, tmp_path, capsys):
    summary = inspect(capsys, outside_data / "xarm-act-hdf5", "--write-robot", tmp_path / "robot.yaml")
    assert (summary["episodes"], summary["frames"], summary["fps"], len(summary["skipped"])) == (
        2,
        41,
        None,
        1,
    )
    with pytest.raises(DataError, match="too still"):
        load_demonstrations([outside_data / "xarm-act-hdf5"], load_robot(tmp_path / "robot.yaml"))
