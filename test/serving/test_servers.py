"""Both servers, on loopback, with the shipped model."""

import contextlib
import dataclasses
import http.client
import re
import signal
import socket
import subprocess
import sys
import threading
import time
import types

import msgpack
import numpy as np
import pytest
import zmq
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from r2a_ros.cli.main import main
from r2a_ros.config import share_path
from r2a_ros.errors import PolicyError
from r2a_ros.method.corrector import Corrector
from r2a_ros.policies.conventions import load_conventions
from r2a_ros.policies.gr00t_messages import LANGUAGE_KEY
from r2a_ros.policies.loading import load_policy
from r2a_ros.policies.policy import Observation
from r2a_ros.policies.translation import Translator
from r2a_ros.policies.wire import pack, unpack
from r2a_ros.serving import robotwin
from r2a_ros.serving.gr00t_server import Gr00tServer
from r2a_ros.serving.openpi_server import OpenpiServer
from r2a_ros.serving.proxy import Proxy
from r2a_ros.serving.session import SessionSettings

MODEL = share_path("models", "aloha_sim")
SERVERS = {"openpi": OpenpiServer, "gr00t": Gr00tServer}
both = pytest.mark.parametrize("protocol", SERVERS)


def drift(observation):
    return observation.state + 0.004 * np.arange(1, 17)[:, None]


@pytest.fixture(scope="module")
def corrector():
    return Corrector.load(MODEL)


@pytest.fixture
def start(corrector):
    """An observation at a demonstrated start."""
    corrector.reset(corrector.instructions[0])
    images = dict.fromkeys(corrector.robot.cameras, np.ones((48, 64, 3), np.uint8))
    return Observation(corrector.starts[0].astype(np.float32), images, corrector.instructions[0])


@pytest.fixture
def stack():
    with contextlib.ExitStack() as stack:
        yield stack


@pytest.fixture
def own(monkeypatch):
    policy = types.SimpleNamespace(infer=drift)
    monkeypatch.setitem(sys.modules, "own_policy", types.SimpleNamespace(make=lambda: policy))
    return policy


@pytest.fixture
def load(stack, corrector):
    return lambda url: stack.enter_context(contextlib.closing(load_policy(url, corrector.robot)))


@pytest.fixture
def serve(stack, corrector, own, load):
    def serve(protocol, policy="python:own_policy:make", **options):
        translator = Translator(corrector.robot, load_conventions(protocol, corrector.robot))
        proxy = Proxy(load(policy), corrector, translator, SessionSettings(steps=8), **options)
        server = SERVERS[protocol](proxy, "127.0.0.1", 0)
        (thread := threading.Thread(target=server.run)).start()
        stack.callback(thread.join)
        stack.callback(server.stop)
        return types.SimpleNamespace(url=f"{protocol}://127.0.0.1:{server.port}", port=server.port)

    return serve


@pytest.fixture
def ask(stack):
    """Sends raw bytes to a GR00T server."""
    requester = stack.enter_context(zmq.Context.instance().socket(zmq.REQ))
    requester.linger, requester.rcvtimeo = 0, 60_000

    def ask(port, message):
        with requester.connect(f"tcp://127.0.0.1:{port}"):
            requester.send(message)
            return unpack(requester.recv(), "openpi")

    return ask


@pytest.fixture
def send(stack, serve, ask):
    """Makes a function that sends raw bytes to one server, and gives the error text or else None."""

    def send(protocol):
        port = serve(protocol).port
        if protocol == "gr00t":
            return lambda message: reply["error"] if isinstance(reply := ask(port, message)[0], dict) else None
        sock = socket.create_connection(("127.0.0.1", port))
        link = stack.enter_context(connect("ws://x", sock=sock, max_size=None, compression=None))
        link.recv()

        def exchange(message):
            link.send(message)
            return reply if isinstance(reply := link.recv(60), str) else None

        return exchange

    return send


def request_for(protocol, start, edit=lambda images: None, prompt=None):
    """A request as upstream's clients write it, after `edit` has changed its images."""
    prompt = prompt or start.instruction
    if protocol == "openpi":
        edit(images := {name: np.moveaxis(image, -1, 0) for name, image in start.images.items()})
        return pack({"state": start.state, "images": images, "prompt": prompt}, "openpi")
    edit(images := {name: image[None, None] for name, image in start.images.items()})
    keys = ["left_arm", "left_gripper", "right_arm", "right_gripper"]
    state = dict(zip(keys, np.split(start.state[None, None], [6, 7, 13], 2), strict=True))
    observation = {"video": images, "state": state, "language": {LANGUAGE_KEY: [[prompt]]}}
    return pack({"endpoint": "get_action", "data": {"observation": observation}}, "msgpack_numpy")


def episode(policy, observation):
    """Yields chunks while an ideal arm executes eight steps of each."""
    while True:
        yield (chunk := policy.infer(observation))
        observation = dataclasses.replace(observation, state=chunk[7, :14])


@both
def test_a_client_gets_what_the_corrector_gives_when_driven_directly(protocol, serve, load, corrector, start):
    served = episode(load(serve(protocol).url), start)
    direct = Corrector.load(MODEL)
    direct.reset(start.instruction)
    direct.observe(start.state)
    for _ in range(3):
        chunk = next(served)[:8, :14]
        expected = direct.correct(drift(start).astype(np.float32)).actions[:8]
        assert chunk == pytest.approx(expected, abs=1e-4)
        for command in expected:
            direct.observe(command, command)
        start = dataclasses.replace(start, state=expected[-1])
    assert (direct.correct(drift(start)).gate > 0).any()


@both
def test_clients_do_not_disturb_each_other_and_a_reset_starts_afresh(protocol, serve, load, corrector, start):
    url = serve(protocol).url
    first = load(url)
    alone = episode(first, start)
    expected = [next(alone) for _ in range(4)]
    first.reset()
    again = episode(first, start)
    other = episode(load(url), dataclasses.replace(start, instruction=corrector.instructions[1]))
    for chunk in expected:
        assert (next(again) == chunk).all()
        next(other)


@both
def test_an_unfamiliar_start_is_left_for_a_demonstrated_one(protocol, serve, load, corrector, start):
    start.state[0] += 0.6
    path = corrector.rectify(start.state)
    chunks = episode(load(serve(protocol).url), start)
    executed = np.vstack([next(chunks)[:8, :14] for _ in range(len(path) // 8 + 1)])
    assert executed[: len(path) - 8] == pytest.approx(path[:-8], abs=1e-5)


@both
def test_the_policys_error_reaches_the_client_and_the_server_carries_on(protocol, serve, load, own, start):
    client = load(serve(protocol).url)
    own.infer = lambda _: 1 / 0
    with pytest.raises(PolicyError, match="ZeroDivisionError"):
        client.infer(start)
    own.infer = drift
    assert client.infer(start)[0, :14] == pytest.approx(start.state, abs=0.1)


@both
def test_a_policy_error_does_not_end_the_episode(protocol, serve, load, own, start, caplog):
    caplog.set_level("INFO", "r2a_ros.serving")
    client = load(serve(protocol).url)
    moved = dataclasses.replace(start, state=client.infer(start)[7, :14])
    own.infer = lambda _: 1 / 0
    with pytest.raises(PolicyError, match="ZeroDivisionError"):
        client.infer(moved)
    own.infer = drift
    client.infer(moved)
    assert caplog.text.count("new episode") == 1


@both
@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("camera_low", lambda image: image),
        ("cam_low", lambda image: image.take(0, image.shape.index(3))),
        ("cam_low", lambda image: image.take([0], image.shape.index(3))),
        ("cam_low", lambda image: image[None]),
    ],
    ids=["renamed", "grey", "one channel", "batch axis"],
)
def test_a_wrong_camera_is_refused_with_its_name_and_shape_as_sent(protocol, name, change, send, start):
    sent = {}

    def edit(images):
        images[name] = sent[name] = change(images.pop("cam_low"))

    error = send(protocol)(request_for(protocol, start, edit))
    assert error and name in error and str(sent[name].shape) in error


@both
def test_a_spare_camera_beside_the_expected_ones_is_ignored(protocol, send, start):
    request = request_for(protocol, start, lambda images: images.update(depth=np.ones((48, 64), np.uint16)))
    assert send(protocol)(request) is None


@both
@pytest.mark.parametrize("flood", ["prompt", "bytes", "values", "key"])
def test_a_flood_gets_a_quick_short_refusal_and_the_next_request_is_served(protocol, flood, send, start, caplog):
    message = {
        "prompt": lambda: request_for(protocol, start, prompt="go on " * 1_700_000),
        "bytes": lambda: bytes(20_000_000),
        "values": lambda: msgpack.packb({"state": [[{}] * 5000] * 4000}),
        "key": lambda: msgpack.packb({"endpoint": "x" * 10_000_000, "y" * 10_000_000: 0}),
    }[flood]()
    exchange, began = send(protocol), time.process_time()
    errors = [exchange(message) for _ in range(2)]
    assert time.process_time() - began < 2
    assert all(error and len(error) < 500 for error in errors)
    assert len(caplog.records) == 1 and len(caplog.text) < 1000
    assert exchange(request_for(protocol, start)) is None


@both
def test_a_request_without_an_instruction_needs_a_default(protocol, serve, load, start):
    silent = dataclasses.replace(start, instruction="")
    with pytest.raises(PolicyError, match="--instruction"):
        load(serve(protocol).url).infer(silent)
    client = load(serve(protocol, instruction=start.instruction).url)
    assert (client.infer(silent) == load(serve(protocol).url).infer(start)).all()


@both
def test_a_token_is_required_once_it_is_set(protocol, serve, load, start, monkeypatch):
    url = serve(protocol, token="right").url
    monkeypatch.setenv("R2A_POLICY_TOKEN", "wrong")
    with pytest.raises(PolicyError, match=r"401|Unauthorized"):
        load(url).infer(start)
    monkeypatch.setenv("R2A_POLICY_TOKEN", "right")
    assert load(url).infer(start)[0, :14] == pytest.approx(start.state, abs=0.1)


def test_the_policys_modality_config_is_passed_on(serve, load):
    inner = serve("gr00t").url
    assert load(serve("gr00t", inner, mirrors=True).url).describe() == load(inner).describe()


@pytest.mark.parametrize("encoding", ["npy", "msgpack_numpy"])
def test_a_flat_batch_is_one_robot_a_row_and_is_answered_in_its_own_form(encoding, serve, ask, start):
    states = np.stack([start.state, start.state])[:, None]
    states[1, 0, 0] += 0.6
    keys = ["left_arm", "left_gripper", "right_arm", "right_gripper"]
    observation = {
        **{f"state.{key}": part for key, part in zip(keys, np.split(states, [6, 7, 13], 2), strict=True)},
        **{f"video.{key}": np.stack([image, image])[:, None] for key, image in start.images.items()},
        LANGUAGE_KEY: [start.instruction] * 2,
    }
    request = {"endpoint": "get_action", "data": {"observation": observation, "options": None}}
    (action, _), found = ask(serve("gr00t").port, pack(request, encoding))
    assert (found, action["action.left_arm"].shape, action["action.base"].any()) == (
        encoding,
        (2, 8, 6),
        False,
    )
    assert action["action.left_arm"][:, 0, 0] == pytest.approx(states[:, 0, 0], abs=0.1)


def test_gr00t_refuses_kill_and_nonsense_and_stays_up(serve, ask):
    port = serve("gr00t").port
    with socket.create_connection(("127.0.0.1", port)) as mistaken:
        mistaken.sendall(b"POST /act HTTP/1.1\r\n" + bytes(500))
    for message in (msgpack.packb({"endpoint": "kill"}), b"\xc1", msgpack.packb([1]), msgpack.packb({})):
        assert "error" in ask(port, message)[0]
    assert ask(port, msgpack.packb({"endpoint": "ping"}))[0]["status"] == "ok"


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"state": np.zeros(7)}, r"shape \(7,\)"),
        ({"state": np.full(14, np.nan)}, "NaN"),
        ({"images": {"cam_high": np.zeros((48, 64, 3), np.uint8)}}, "`channels_first`"),
        ({"images": {}}, "no image 'cam_high'"),
    ],
)
def test_openpi_names_what_is_wrong_with_a_request(serve, start, change, message):
    request = {"state": start.state, "images": {"cam_high": np.ones((3, 48, 64), np.uint8)}, "prompt": "go"}
    with (
        socket.create_connection(("127.0.0.1", serve("openpi").port)) as sock,
        connect("ws://x", sock=sock) as link,
    ):
        link.recv()
        link.send(pack(request | change, "openpi"))
        assert re.search(message, link.recv())


def test_openpi_answers_health_checks_and_turns_web_pages_away(serve):
    port = serve("openpi").port
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port)) as link:
        link.request("GET", "/healthz")
        assert link.getresponse().status == 200
    with (
        pytest.raises(InvalidStatus, match="403"),
        connect("ws://x", sock=socket.create_connection(("127.0.0.1", port)), origin="http://page.test"),
    ):
        pass


def test_openpis_own_client_is_served(serve, load, start):
    client = pytest.importorskip("openpi_client.websocket_client_policy", reason="openpi-client is not installed")
    server = serve("openpi")
    images = {name: np.moveaxis(image, -1, 0) for name, image in start.images.items()}
    request = {"state": start.state, "images": images, "prompt": start.instruction}
    actions = client.WebsocketClientPolicy("127.0.0.1", server.port).infer(request)["actions"]
    assert (actions == load(server.url).infer(start)).all()


def test_the_robotwin_adapter_executes_the_first_steps_of_each_chunk(serve, load, start):
    url, actions = serve("openpi").url, []
    environment = types.SimpleNamespace(get_instruction=lambda: start.instruction, take_action=actions.append)
    cameras = {name: {"rgb": start.images["cam_high"]} for name in ("head_camera", "left_camera", "right_camera")}
    model = robotwin.get_model({"policy_url": url, "steps": 8})
    with contextlib.closing(model.policy):
        robotwin.reset_model(model)
        robotwin.eval(environment, model, {"observation": cameras, "joint_action": {"vector": start.state}})
    assert (np.array(actions) == load(url).infer(start)[:8]).all()


def test_the_command_serves_on_loopback_and_stops_on_ctrl_c_with_a_client_connected(load, start):
    code = (
        "import signal, sys; from r2a_ros.cli.main import main; "
        "signal.signal(signal.SIGINT, signal.default_int_handler); sys.exit(main())"
    )
    command = [sys.executable, "-c", code, "serve", "--policy", "demo", "--model", MODEL, "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            url = process.stdout.readline().split()[-1]
            assert url.startswith("openpi://127.0.0.1:")
            assert load(url).infer(start).shape == (50, 14)
            process.send_signal(signal.SIGINT)
            assert process.wait(60) == 130
        finally:
            process.kill()


@both
def test_a_port_in_use_is_named(protocol, own, capsys):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = str(taken.getsockname()[1])
        arguments = ["--policy", "python:own_policy:make", "--model", str(MODEL), "--protocol", protocol]
        assert main(["serve", *arguments, "--port", port]) == 1
    assert f"Cannot listen on 127.0.0.1:{port}" in capsys.readouterr().err
