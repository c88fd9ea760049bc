"""A recorded live run is a regression test, and each kind of change shows at the right place."""

import itertools
import shutil
from xml.etree import ElementTree

import numpy as np
import pytest

from r2a_ros import topic_names
from r2a_ros.cli.main import main
from r2a_ros.config import share_path
from r2a_ros.datasets.loading import load_demonstrations
from r2a_ros.errors import DataError, ModelError
from r2a_ros.evaluation.replay import replay
from r2a_ros.messages import Source
from r2a_ros.method.store.folder import Model, read_model, write_model
from r2a_ros.recording.bag import Bag
from r2a_ros.robot.rig import load_rig


def query_time(bag, topic, number):
    """When the query was made that the topic's message with this number answers."""
    stamp = [message.stamp for _, _, message in Bag(bag).read([topic])][number]
    return stamp.sec + stamp.nanosec * 1e-9 - next(Bag(bag).read([topic_names.CONTROL]))[2].time


def nudged(source, number):
    """An edit that moves the right elbow in one chunk."""
    count = itertools.count()

    def edit(topic, message):
        if topic == topic_names.CHUNKS[source] and next(count) == number:
            message.actions = (message.actions.reshape(-1, 14) + 0.02 * np.eye(14)[9]).astype(np.float32).ravel()

    return edit


def test_the_recorded_run_replays_the_same(recorded_run):
    result = replay(recorded_run)
    result.require_same()
    assert result.stages["command"].compared > 250
    assert result.stages["retriever"].compared > 8
    assert result.stages["rectifier"].compared == 2  # The warm-up's path, and the one followed.
    assert result.skipped_ticks == 0


def test_a_changed_policy_chunk_shows_in_the_retriever_stage(edited_run, tmp_path, capsys):
    bag = edited_run(nudged(Source.POLICY, 4))
    first = replay(bag).first
    assert (first.stage, first.joint) == ("retriever", "right_elbow")
    assert first.time_s == pytest.approx(query_time(bag, topic_names.CHUNKS[Source.POLICY], 4), abs=1e-3)
    assert main(["replay", str(bag), "--junit", str(tmp_path / "out/junit.xml")]) == 1
    assert str(first) in capsys.readouterr().out
    failed = ElementTree.parse(tmp_path / "out/junit.xml").findall("testcase[failure]")
    assert [case.get("name") for case in failed] == ["retriever"]


def test_a_changed_corrected_chunk_reaches_the_commands(edited_run):
    bag = edited_run(nudged(Source.RETRIEVER, 4))
    command = replay(bag).stages["command"].first
    assert command.joint  # Any joint may show it first, since all share one blend.
    assert 0 < command.time_s - query_time(bag, topic_names.CHUNKS[Source.RETRIEVER], 4) < 0.5


def test_another_model_differs_where_it_was_changed(recorded_run, tmp_path):
    _, model = read_model(share_path("models", "aloha_sim"))
    weights = {
        key: value * 0.5 if key.startswith("harmonizer.") and value.ndim == 2 else value
        for key, value in model.weights.items()
    }
    write_model(tmp_path / "other", Model(model.robot, model.demonstrations, weights))
    result = replay(recorded_run, model=tmp_path / "other")
    assert [name for name, stage in result.stages.items() if stage.first] == ["retriever"]
    with pytest.raises(AssertionError, match="retriever"):
        result.require_same()


def test_a_model_that_has_changed_since_is_not_used_silently(edited_run):
    def edit(topic, message):
        if topic == topic_names.REPORTS[Source.RETRIEVER]:
            message.data = message.data.replace('"model_hash":"', '"model_hash":"0')

    with pytest.raises(ModelError, match="--model"):
        replay(edited_run(edit))


def test_another_policy_is_tried_open_loop(recorded_run, capsys):
    assert main(["replay", str(recorded_run), "--policy", "demo"]) == 1
    output = capsys.readouterr().out
    assert "in the policy stage" in output
    assert "open-loop" in output


@pytest.mark.parametrize("missing", [topic_names.CONTROL, topic_names.CHUNKS[Source.RETRIEVER]])
def test_a_missing_topic_is_named(edited_run, missing):
    with pytest.raises(DataError, match=missing):
        replay(edited_run(lambda topic, _: topic != missing))


def test_a_truncated_bag_says_so(recorded_run, tmp_path):
    file = shutil.copytree(recorded_run, tmp_path / "cut") / "run_0.mcap"
    file.write_bytes(file.read_bytes()[: file.stat().st_size // 2])
    with pytest.raises(DataError, match="truncated"):
        replay(file.parent)


def test_time_running_backwards_replays_as_the_hold_that_it_causes(edited_run):
    count = itertools.count()

    def edit(topic, message):
        if topic == topic_names.CONTROL and next(count) >= 200:
            message.time -= 3

    first = replay(edited_run(edit)).stages["command"].first
    assert first.time_s == pytest.approx(4.0, abs=0.1)


def test_only_a_run_marked_done_is_a_demonstration(recorded_run, edited_run):
    robot = load_rig("sim").driven_robot
    (demonstration,) = load_demonstrations([recorded_run], robot).demonstrations
    assert demonstration.instruction == "put the banana in the pot"
    assert demonstration.actions[:, [6, 13]].min() < 0.2
    assert next(demonstration.images([50])).keys() == {"cam_high", "cam_low"}

    def edit(topic, message):
        if topic == topic_names.CONTROL and message.status.reason:
            message.status.reason = "time_limit"

    with pytest.raises(DataError, match="failure"):
        load_demonstrations([edited_run(edit)], robot)
