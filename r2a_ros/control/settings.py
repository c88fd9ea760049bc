"""The command loop's settings. config/nodes.yaml holds each one's default, range and meaning."""

import dataclasses
from typing import Any

from r2a_ros.parameters import resolve


@dataclasses.dataclass(frozen=True)
class ControlSettings:
    """Build with `control_settings`, which checks the values."""

    dry_run: bool
    speed: float
    episode_timeout_s: float
    command_rate_hz: float
    query_period_s: float
    joint_timeout_s: float
    image_timeout_s: float
    reply_timeout_s: float
    warm_up_timeout_s: float
    node_timeout_s: float
    tracking_error_rad: float
    tracking_timeout_s: float
    base_speed_m_s: float
    base_turn_rad_s: float

    @property
    def period_s(self) -> float:
        """The time between commands."""
        return 1 / self.command_rate_hz


def control_settings(**given: Any) -> ControlSettings:
    """The defaults, with the given parameters changed."""
    values = resolve(given)
    return ControlSettings(**{field.name: values[field.name] for field in dataclasses.fields(ControlSettings)})
