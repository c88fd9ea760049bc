"""What the parameters that name a rig, a model and a policy stand for. Launching and every node read them alike."""

from dataclasses import dataclass
from pathlib import Path

from r2a_ros.config import share_path
from r2a_ros.errors import ConfigError
from r2a_ros.method.store.folder import Manifest, read_manifest
from r2a_ros.parameters import PolicySettings, StackParameters
from r2a_ros.policies.urls import KINDS, address, kind_of
from r2a_ros.robot.rig import Rig, load_rig


@dataclass(frozen=True)
class Setup:
    """What the `robot`, `model` and `mode` parameters stand for. There is no model when the mode is off."""

    rig: Rig
    model: Path | None
    manifest: Manifest | None

    @property
    def fps(self) -> float:
        """The demonstrations' rate."""
        return self.manifest.fps if self.manifest else self.rig.robot.fps


def load_setup(values: StackParameters) -> Setup:
    """Loads the rig, and refuses a model that was made for another robot."""
    rig = load_rig(values.robot)
    if values.mode == "off" and not values.model:
        return Setup(rig, None, None)
    if not (values.model or rig.simulated):
        raise ConfigError("Give this robot's R2A model as model:=DIR, or leave R2A out with mode:=off.")
    model = Path(values.model or share_path("models", "aloha_sim"))
    manifest = read_manifest(model)
    manifest.require_robot(rig.robot)
    return Setup(rig, None if values.mode == "off" else model, manifest)


def policy_url(values: PolicySettings, rig: Rig) -> str:
    """The policy to run. The stand-in has only seen the simulation, so it is no default elsewhere."""
    if not (values.policy or rig.simulated):
        raise ConfigError("Give this robot's policy as policy:=URL, such as policy:=openpi://HOST:8000.")
    url = str(values.policy or "demo")
    if KINDS[kind := kind_of(url)].port:
        address(url, kind)  # Refuses a token before a log or a recording can show it.
    return url
