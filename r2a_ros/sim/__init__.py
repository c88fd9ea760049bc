"""A MuJoCo Mobile ALOHA with three tasks, scripted experts and distribution shifts."""

from importlib.util import find_spec

from r2a_ros.errors import ConfigError

if find_spec("mujoco") is None:
    raise ConfigError("The simulation is not installed. Run: pip install mujoco gym-aloha")
