"""The three functions through which RoboTwin 2.0's `script/eval_policy.py` drives a policy.

RoboTwin speaks neither openpi nor GR00T, so this module runs in its process and asks any policy URL:
`r2a serve` for a run with R2A, or the policy's own server for a run without.
"""

from dataclasses import dataclass
from typing import Any

from r2a_ros.errors import ConfigError
from r2a_ros.policies.loading import load_policy
from r2a_ros.policies.policy import Observation, Policy
from r2a_ros.robot.description import load_robot

__all__ = ["eval", "get_model", "reset_model"]


@dataclass(frozen=True)
class Model:
    """A policy, and how many steps of each chunk to execute."""

    policy: Policy
    steps: int


def get_model(usr_args: dict[str, Any]) -> Model:
    """Reads `policy_url`, `steps` and optionally `policy_config` from RoboTwin's deploy_policy.yml."""
    url, steps = usr_args.get("policy_url"), usr_args.get("steps")
    if not isinstance(url, str) or not isinstance(steps, int) or steps < 1:
        raise ConfigError("Set `policy_url` and a positive whole number of `steps` in deploy_policy.yml.")
    return Model(load_policy(url, load_robot("robotwin"), usr_args.get("policy_config")), steps)


def reset_model(model: Model) -> None:
    """Starts an episode."""
    model.policy.reset()


def eval(environment: Any, model: Model, observation: dict[str, Any]) -> None:
    """Asks for one chunk and executes its first steps."""
    images = {name: camera["rgb"] for name, camera in observation["observation"].items() if "rgb" in camera}
    state = observation["joint_action"]["vector"]
    for action in model.policy.infer(Observation(state, images, environment.get_instruction()))[: model.steps]:
        environment.take_action(action)
