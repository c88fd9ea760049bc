"""Checkpoints under a small stand-in for LeRobot, which is as forgiving as LeRobot 0.4.4 is."""

import contextlib
import json
import re
import socket
import sys
import threading
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch
import yaml
from safetensors.torch import load_file, load_model, save_file, save_model

from r2a_ros.config import share_path
from r2a_ros.errors import ConfigError, PolicyError
from r2a_ros.policies import loading
from r2a_ros.robot.rig import load_rig

both = pytest.mark.parametrize("kind", ["pi05", "smolvla"])


class DecodingError(Exception):
    pass


def read_config(path):
    content = json.loads(Path(path, "config.json").read_text())
    if unknown := content.keys() - {"type", "cameras", "use_peft", "statistics"}:
        raise DecodingError(f"The fields {unknown} are not valid")
    features = {f"observation.images.{name}": None for name in content["cameras"]}
    return SimpleNamespace(**content, n_obs_steps=1, image_features=features)


class Network(torch.nn.Module):
    def __init__(self, config=None):
        super().__init__()
        self.config = config
        self.model = torch.nn.Sequential(
            *(torch.nn.Linear(14, 14) for _ in range(2)), *(torch.nn.LayerNorm(14) for _ in range(2))
        )
        self.model[1].weight = self.model[0].weight

    @classmethod
    def from_pretrained(cls, path, config):
        network = cls(config)
        if config.type == "smolvla":
            load_model(network, f"{path}/model.safetensors", strict=False)
            return network
        network.to(torch.bfloat16)
        with contextlib.suppress(Exception):
            stored = load_file(f"{path}/model.safetensors")
            network.load_state_dict({"model." + key.removeprefix("model."): each for key, each in stored.items()})
        return network

    def predict_action_chunk(self, batch):
        self.config.seen = batch
        return self.model(batch["observation.state"].to(self.model[0].weight.dtype))[:, None].repeat(1, 5, 1)

    def reset(self):
        pass


class Pipeline:
    def __init__(self, config):
        features = dict.fromkeys(["observation.state", "action"], SimpleNamespace(type="any"))
        statistics = {f"{key}.mean": 0 for key in config.statistics}
        self.steps = [SimpleNamespace(features=features, norm_map={"any": "MEAN_STD"}, state_dict=lambda: statistics)]

    def __call__(self, value):
        return value

    def reset(self):
        pass


@pytest.fixture(autouse=True)
def lerobot(monkeypatch):
    factory = SimpleNamespace(
        get_policy_class=lambda _: Network, make_pre_post_processors=lambda config, **_: [Pipeline(config)] * 2
    )
    configs = SimpleNamespace(PreTrainedConfig=SimpleNamespace(from_pretrained=read_config))
    for name, module in {"": SimpleNamespace(), ".configs.policies": configs, ".policies.factory": factory}.items():
        monkeypatch.setitem(sys.modules, f"lerobot{name}", module)


@pytest.fixture
def save(tmp_path):
    def save(kind="pi05", **config):
        torch.manual_seed(0)
        network, weights = Network(), tmp_path / "model.safetensors"
        save_model(network, weights)
        content = {"type": kind, "cameras": ["cam_high"], "statistics": ["observation.state", "action"]}
        (tmp_path / "config.json").write_text(json.dumps(content | config))
        return SimpleNamespace(url=f"lerobot:{tmp_path}", weights=weights, network=network)

    return save


@both
def test_a_whole_checkpoint_runs_though_its_weights_are_tied_renamed_or_rounded(kind, save, load, observation):
    saved = save(kind)
    if kind == "pi05":
        save_file({key.removeprefix("model."): each for key, each in load_file(saved.weights).items()}, saved.weights)
    expected = saved.network.model(torch.tensor(observation.state)).detach().numpy()
    assert load(saved.url).infer(observation)[0] == pytest.approx(expected, abs=0.05)


def test_a_lora_adapter_is_refused(save, load):
    saved = save(use_peft=True)
    saved.weights.rename(saved.weights.with_name("adapter_model.safetensors"))
    with pytest.raises(ConfigError, match=r"LoRA.*merge_and_unload"):
        load(saved.url)


def test_weights_that_are_cut_off_or_absent_are_refused(save, load):
    saved = save()
    saved.weights.write_bytes(saved.weights.read_bytes()[:-100])
    with pytest.raises(ConfigError, match="cut off"):
        load(saved.url)
    saved.weights.unlink()
    with pytest.raises(ConfigError, match=r"no model\.safetensors"):
        load(saved.url)


@both
@pytest.mark.parametrize("key", ["model.0.bias", "model.3.weight"])
def test_a_network_with_an_untrained_tensor_is_refused(kind, key, save, load):
    saved = save(kind)
    save_file({name: each for name, each in load_file(saved.weights).items() if name != key}, saved.weights)
    with pytest.raises(ConfigError, match=f"{key}.*untrained"):
        load(saved.url)


def test_a_checkpoint_without_action_statistics_is_refused(save, load):
    with pytest.raises(ConfigError, match="statistics for action"):
        load(save(statistics=["observation.state", "so100.buffer.action"]).url)


def test_a_vla_runs_without_a_camera_only_once_that_is_stated(save, load, observation):
    url = save(cameras=["cam_high", "camera3", "empty_camera_0"]).url
    with pytest.raises(PolicyError, match=r"masked_cameras: \[camera3\]"):
        load(url).infer(observation)
    assert load(url, masked_cameras=["camera3"]).infer(observation).shape == (5, 14)


def test_a_checkpoint_of_a_newer_lerobot_is_pointed_to_its_own_environment(save, load):
    with pytest.raises(ConfigError, match=r"Python 3\.12.*lerobot_server"):
        load(save(use_relative_actions=False).url)


def test_the_documented_server_gives_a_real_rig_what_the_checkpoint_gives(save, load, observation, tmp_path):
    from r2a_ros.policies.lerobot import LeRobotPolicy
    from r2a_ros.policies.lerobot_server import make_server

    url = save().url
    recipe = re.search(r"(?s)```yaml\n(cameras: null.*?)```", share_path("docs", "policies.md").read_text("utf-8"))
    (config := tmp_path / "served.yaml").write_text(yaml.safe_dump(yaml.safe_load(recipe[1])))
    hosted, listener = LeRobotPolicy(str(tmp_path), "cpu"), socket.create_server(("127.0.0.1", 0))
    address = f"openpi://127.0.0.1:{listener.getsockname()[1]}"
    with make_server(hosted, listener) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        with contextlib.closing(loading.load_rig_policy(address, load_rig("mobile_aloha"), config)) as policy:
            assert (policy.infer(observation) == load(url).infer(observation)).all()
    seen = hosted._policy.config.seen["observation.images.cam_high"][0].permute(1, 2, 0).numpy()
    assert (np.rint(seen * 255) == observation.images["cam_high"]).all()
