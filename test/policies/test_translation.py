import contextlib
import dataclasses
import io
import pickle

import msgpack
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from r2a_ros.errors import ConfigError, PolicyError
from r2a_ros.policies.conventions import Conventions, load_conventions
from r2a_ros.policies.policy import Observation
from r2a_ros.policies.translation import Translator
from r2a_ros.policies.wire import pack, unpack
from r2a_ros.robot.description import load_robot

ROBOT = load_robot("mobile_aloha")
ENCODINGS = st.sampled_from(["openpi", "npy", "msgpack_numpy", "json_numpy"])


@given(
    arrays(st.sampled_from(["u1", "<f4", ">f8"]), array_shapes(min_dims=0), elements=st.integers(0, 99)),
    ENCODINGS,
)
def test_arrays_survive_every_encoding(array, encoding):
    message, found = unpack(pack({"a": array.T}, encoding), encoding)
    assert (found, message["a"].dtype, message["a"].tolist()) == (encoding, array.dtype, array.T.tolist())


@given(ENCODINGS, st.integers(0, 150), st.binary(max_size=4))
def test_damaged_messages_decode_or_raise_a_policy_error(encoding, place, damage):
    data = pack({"a": np.ones((2, 3))}, encoding)
    with pytest.raises(PolicyError):
        unpack(data[: place % len(data)], encoding)
    with contextlib.suppress(PolicyError):
        unpack(data[:place] + damage + data[place + len(damage) :], encoding)


def test_object_arrays_are_refused_instead_of_unpickled():
    np.save(file := io.BytesIO(), array := np.array([{"a": 1}]))
    for message in (
        {b"nd": True, b"kind": b"O", b"type": [["", "|O"]], b"shape": [1], b"data": pickle.dumps(array)},
        {b"__ndarray__": True, b"dtype": "|O", b"shape": [1], b"data": bytes(8)},
        {"__ndarray_class__": True, "as_npy": file.getvalue()},
    ):
        with pytest.raises(PolicyError, match="pickle"):
            unpack(msgpack.packb(message), "npy")


def test_order_and_units_are_converted_once_each_way(observation):
    right_first = ROBOT.action[7:] + ROBOT.action[:7]
    units = {"left_gripper": {"robot": [0, 1], "policy": [100, 0]}}
    conventions = Conventions(state=right_first, action=right_first, state_units=units, action_units=units)
    translator = Translator(ROBOT, conventions)
    state = translator.observation_to_policy(observation).state
    assert (state[0], state[13]) == pytest.approx((0.7, 40))
    chunk = translator.chunk_from_policy([[*state, 0.25, 0.5]], observation.state)
    assert chunk[0] == pytest.approx([*observation.state, 0.25, 0.5])


@given(st.permutations(ROBOT.action), st.sampled_from([14, 16]), st.integers(8, 70), st.integers(8, 70))
def test_the_proxys_conversions_undo_the_clients(order, width, rows, columns):
    units = {"right_gripper": {"robot": [0, 1], "policy": [1, -1]}}
    translator = Translator(
        ROBOT,
        Conventions(
            state=order,
            action=order,
            state_units=units,
            action_units=units,
            cameras={"cam_high": "top"},
            colours="bgr",
            image_size=(32, 32),
        ),
    )
    random = np.random.default_rng(0)
    state, chunk = random.normal(size=14), random.normal(size=(3, width))
    image = random.integers(1, 256, (rows, columns, 3), np.uint8)
    sent = translator.observation_to_policy(Observation(state, {"cam_high": image}, "go"))
    received = translator.observation_from_policy(sent)
    assert received.state == pytest.approx(state, abs=1e-6)
    assert (translator.observation_to_policy(received).images["top"] == sent.images["top"]).all()
    assert translator.chunk_from_policy(translator.chunk_to_policy(chunk, state), state) == pytest.approx(
        chunk, abs=1e-6
    )


def test_a_missing_camera_is_an_error_unless_it_is_optional(observation):
    translator = Translator(ROBOT, load_conventions("openpi", ROBOT))
    high = dataclasses.replace(observation, images={"cam_high": observation.images["cam_high"]})
    assert list(translator.observation_to_policy(high).images) == ["cam_high"]
    with pytest.raises(PolicyError, match="no image 'cam_high'"):
        translator.observation_to_policy(dataclasses.replace(observation, images={}))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("camera: {}", "camera: unknown key"),
        ("cameras: {cam_hihg: top}", "Did you mean 'cam_high'"),
        ("cameras: {cam_high: top, cam_left_wrist: top}", "two cameras one name"),
        ("action: [left_waist]", "each of these once"),
        ("state: [left_waist, left_waist]", "none twice"),
        ("action_units: {left_gripper: {robot: [0, 0], policy: [0, 1]}}", "two different values"),
        ("groups: {arm: [elbow]}", "Unknown column 'elbow'"),
        ("timeout_s: 0", "greater than 0"),
    ],
)
def test_a_wrong_config_names_the_file_and_the_mistake(tmp_path, text, message):
    (path := tmp_path / "mine.yaml").write_text(text)
    with pytest.raises(ConfigError, match=f"(?s)mine.yaml.*{message}"):
        load_conventions("openpi", ROBOT, path)
