"""Keeps DDS on this machine unless the user opens it to the lab."""

import contextlib
import importlib.metadata
import os
import random
import socket

from r2a_ros.config import share_path
from r2a_ros.errors import ConfigError
from r2a_ros.launcher.interfaces import preload
from r2a_ros.parameters import LaunchArguments, parse

VARIABLE = "R2A_NETWORK"
MAX_DOMAIN = 232


def network() -> str:
    """`local` or `lab`. Launching sets it for the nodes; a user sets it for commands on another machine."""
    return parse(LaunchArguments, {"network": os.environ.get(VARIABLE, "local")}).network


def domain() -> int:
    """This process's ROS domain. ROS itself ends with a traceback for a wrong one."""
    text = os.environ.get("ROS_DOMAIN_ID") or "0"
    if not (text.strip().isdecimal() and int(text) <= MAX_DOMAIN):
        raise ConfigError(f"ROS_DOMAIN_ID cannot be {text!r}. Choose from 0 to {MAX_DOMAIN}.")
    return int(text)


def configure_dds() -> None:
    """Chooses the transports and loads the messages' type support. Call before `rclpy.init`."""
    domain()
    preload()
    variables = ("FASTRTPS_DEFAULT_PROFILES_FILE", "FASTDDS_DEFAULT_PROFILES_FILE")
    # Kilted, with rclpy 9, renamed the variable and complains about the old one.
    renamed = any(int(each.version.partition(".")[0]) >= 9 for each in importlib.metadata.distributions(name="rclpy"))
    profile = dict.fromkeys(variables[renamed:], str(share_path("config", "dds", f"{network()}.xml")))
    if network() == "lab":
        if not any(name in os.environ for name in variables):
            os.environ.update(profile)
    elif "fastrtps" in os.environ.get("RMW_IMPLEMENTATION", "fastrtps"):
        # Any other discovery range adds a transport that listens on every interface.
        os.environ.update(profile, ROS_AUTOMATIC_DISCOVERY_RANGE="SYSTEM_DEFAULT")
    else:
        os.environ.update(ROS_LOCALHOST_ONLY="1", ROS_AUTOMATIC_DISCOVERY_RANGE="LOCALHOST")


def unused_domain() -> int:
    """A ROS domain with no node on this machine, going by the port that a domain's first node takes."""
    for number in random.sample(range(50, 102), 52):
        with socket.socket(type=socket.SOCK_DGRAM) as probe, contextlib.suppress(OSError):
            probe.bind(("127.0.0.1", 7410 + 250 * number))
            return number
    raise ConfigError("No free ROS domain was found. Check that the loopback interface is up.")
