import json
import shutil

import numpy as np
import pytest

from r2a_ros.datasets import lerobot
from r2a_ros.datasets.loading import load_demonstrations
from r2a_ros.errors import DataError, R2AError
from r2a_ros.robot.description import load_robot

VERSIONS = ["v2.1", "v3.0"]


def edit_info(root, edit):
    info = json.loads((root / "meta/info.json").read_text())
    edit(info)
    (root / "meta/info.json").write_text(json.dumps(info))


@pytest.mark.parametrize(
    ("version", "codec"),
    [("v2.0", "libx264"), ("v2.1", "libsvtav1"), ("v3.0", "libx264"), ("v3.0", "libsvtav1"), ("v3.0", "png")],
)
def test_values_tasks_and_pictures_read_back(samples, robot, version, codec):
    episodes = [samples.motion(seed, 40 + seed) for seed in range(3)]
    corpus = load_demonstrations([samples.lerobot(version, episodes, codec=codec, fps=20)], robot)
    assert [each.instruction for each in corpus.demonstrations[:2]] == [
        "stack the cups",
        "wipe the café table",
    ]
    for index, (demo, episode) in enumerate(zip(corpus.demonstrations, episodes, strict=True)):
        np.testing.assert_array_equal([demo.states, demo.actions], episode)
        assert demo.fps == 20
        frames = [0, 1, 1, 7, 37, len(demo.states) - 1]
        for frame, views in zip(frames, demo.images(frames), strict=True):
            assert samples.shows(views["cam_high"], frame, blue=100 * index)


@pytest.mark.parametrize(
    "form",
    [
        list,
        lambda names: [names],
        lambda names: {"motors": names},
        lambda names: {n: names.index(n) for n in sorted(names)},
    ],
)
def test_columns_are_matched_by_name_however_the_names_are_written(samples, robot, form):
    states, actions = samples.motion()
    root = samples.lerobot("v2.1", [(states[:, ::-1], actions[:, ::-1])], form(list(robot.state[::-1])))
    corpus = load_demonstrations([root], robot)
    np.testing.assert_array_equal(corpus.demonstrations[0].states, states)
    assert corpus.notes == ["lerobot: the video of camera cam_high is absent"]


def test_openpi_labels_are_not_believed_until_the_arm_order_is_stated(samples, robot):
    root = samples.lerobot("v2.1", [samples.motion()], [list(robot.state[7:] + robot.state[:7])])
    with pytest.raises(DataError, match=r"arm_order: \[right, left\]"):
        load_demonstrations([root], robot)
    for order, shift in ((["left", "right"], 0), (["right", "left"], 7)):
        (demo,) = load_demonstrations([samples.source(root, arm_order=order)], robot).demonstrations
        np.testing.assert_array_equal(demo.states, np.roll(samples.motion()[0], shift, axis=1))


@pytest.mark.parametrize("codec", ["png", "libx264"])
def test_pictures_from_openpis_converter_are_not_used_until_their_colours_are_stated(samples, robot, codec):
    root = samples.lerobot("v2.1", [samples.motion()], [list(robot.state[7:] + robot.state[:7])], codec=codec)

    def picture(**stated):
        (demo,) = load_demonstrations(
            [samples.source(root, arm_order=["left", "right"], **stated)], robot
        ).demonstrations
        return next(demo.images([7]))["cam_high"]

    with pytest.raises(DataError, match="colours: bgr"):
        picture()
    assert samples.shows(picture(colours="rgb"), 7, blue=0)
    np.testing.assert_array_equal(picture(colours="bgr"), picture(colours="rgb")[..., ::-1])


def test_the_modality_file_names_columns_cameras_and_the_task(samples, robot):
    states, actions = samples.motion()
    key = "annotation.human.task_description"
    root = samples.lerobot(
        "v2.0",
        [(states[:, ::-1], actions[:, ::-1])],
        codec="png",
        edit=lambda _, c: c.update({key: [1] * 40}),
    )
    edit_info(root, lambda info: info["features"].update({key: {"dtype": "int64"}}))
    parts = {name: {"start": 13 - i, "end": 14 - i} for i, name in enumerate(robot.state)}
    video = {"cam_left_wrist": {"original_key": "observation.images.cam_high"}}
    modality = {"state": parts, "action": parts, "video": video, "annotation": {"human.task_description": {}}}
    (root / "meta/modality.json").write_text(json.dumps(modality))
    (demo,) = load_demonstrations([root], robot).demonstrations
    np.testing.assert_array_equal(demo.actions, actions)
    assert demo.instruction == "wipe the café table"
    assert "cam_left_wrist" in next(demo.images([0]))


def test_an_unusual_feature_name_is_asked_for(samples, robot):
    root = samples.lerobot("v3.0", [samples.motion()], edit=lambda _, c: c.update(goal=c.pop("action")))
    edit_info(root, lambda info: info["features"].update(goal=info["features"].pop("action")))
    with pytest.raises(DataError, match=r"(?s)goal.*action: \{keys"):
        load_demonstrations([root], robot)
    corpus = load_demonstrations([samples.source(root, action={"keys": ["goal"]})], robot)
    np.testing.assert_array_equal(corpus.demonstrations[0].actions, samples.motion()[1])


@pytest.mark.parametrize("version", VERSIONS)
def test_unsound_episodes_are_skipped_with_their_reasons(samples, robot, version):
    def spoil(index, columns):
        columns["next.success"] = [index != 4] * len(columns["action"])
        if index == 1:
            columns["action"][5] = np.full(14, np.inf, "f4")
        if index == 2:
            columns["action"][5] = np.ones(13, "f4")
        if index == 3:
            columns["timestamp"][20:] += 3

    episodes = [samples.motion(seed) for seed in range(5)] + [samples.motion(width=600)]
    corpus = load_demonstrations([samples.lerobot(version, episodes, edit=spoil)], robot)
    reasons = [each.reason for each in sorted(corpus.skipped, key=lambda each: each.name)]
    expected = ["frame 5 is not finite", "differ in length", "gap of 3.0 s", "failure", "over the limit"]
    assert all(part in reason for part, reason in zip(expected, reasons, strict=True))
    assert len(corpus.demonstrations) == 1


@pytest.mark.parametrize("version", VERSIONS)
def test_truncated_and_oversized_data_files_are_refused(samples, robot, version, monkeypatch):
    root = samples.lerobot(version, [samples.motion()])
    with monkeypatch.context() as patch, pytest.raises(DataError, match="over the limit of 1,000 values"):
        patch.setattr(lerobot, "MAX_VALUES", 1000)
        load_demonstrations([root], robot)
    (path,) = root.glob("data/*/*.parquet")
    path.write_bytes(path.read_bytes()[:-50])
    with pytest.raises(DataError, match="damaged"):
        load_demonstrations([root], robot)


def test_the_files_win_over_metadata_that_disagrees(samples, robot):
    root = samples.lerobot("v2.1", [samples.motion(0), samples.motion(1)])
    (root / "meta/episodes.jsonl").write_text('{"episode_index": 0, "length": 7}\n\n{"episode_index": 5}\n')
    corpus = load_demonstrations([root], robot)
    assert [len(each.states) for each in corpus.demonstrations] == [40, 40]
    assert [each.name for each in corpus.skipped] == ["lerobot/episode_000005"]
    assert any("another length" in note for note in corpus.notes)


def test_a_stray_copy_of_an_episode_is_not_read_twice(samples, robot):
    root = samples.lerobot("v3.0", [samples.motion()])
    shutil.copy(root / "data/chunk-000/file-000.parquet", root / "data/chunk-000/backup.parquet")
    corpus = load_demonstrations([root], robot)
    assert len(corpus.demonstrations) == 1
    assert "backup.parquet" in corpus.skipped[0].name


@pytest.mark.parametrize("text", ['{"codebase_version": "v2.1", "fp', "[]", '{"codebase_version": "v2.1"}'])
def test_a_broken_info_file_is_named(samples, robot, text):
    root = samples.lerobot("v2.1", [samples.motion()])
    (root / "meta/info.json").write_text(text)
    with pytest.raises(R2AError, match=r"info\.json"):
        load_demonstrations([root], robot)


def test_a_video_that_ends_early_is_an_error_rather_than_a_repeated_picture(samples, robot):
    root = samples.lerobot("v2.1", [samples.motion(), samples.motion(frames=10)], codec="libx264")
    long, short = sorted(root.glob("videos/*/*/*.mp4"))
    shutil.copy(short, long)
    with pytest.raises(DataError, match="ends before"):
        list(load_demonstrations([root], robot).demonstrations[0].images([0, 30]))


def test_libero_grippers_from_zero_to_one_are_asked_about(samples):
    steps = np.zeros((40, 7), "f4")
    steps[:20, 6] = 1
    root = samples.lerobot("v2.1", [(samples.motion(width=8)[0], steps)], fps=20)
    with pytest.raises(DataError, match="gripper: -2"):
        load_demonstrations([root], load_robot("libero"))
    source = samples.source(root, action={"scale": {"gripper": -2}, "offset": {"gripper": 1}})
    (demo,) = load_demonstrations([source], load_robot("libero")).demonstrations
    np.testing.assert_allclose(demo.actions[[0, -1], 6], [0.04, 0])
