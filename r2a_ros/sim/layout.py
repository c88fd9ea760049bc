"""Where the props start. Every scene holds every task's props."""

from dataclasses import dataclass

import numpy as np

from r2a_ros.arrays import Floats

Layout = dict[str, Floats]
"""Each body's x, y and yaw on the table."""

_REACH = (0.19, 0.56)
"""How near and how far from its mount an arm can grasp from above."""
_LEFT, _RIGHT = (0.0, 0.25), (0.0, -0.25)


@dataclass(frozen=True)
class Zone:
    """The places that a prop can start in, and the room that it and the fingers around it need.

    `footprint` is a set of circles (x, y, radius) in the prop's frame. `mount` is the arm that must reach it.
    """

    x: tuple[float, float]
    y: tuple[float, float]
    yaw: float
    footprint: tuple[tuple[float, float, float], ...]
    mount: tuple[float, float] | None = None

    def holds(self, place: Floats) -> bool:
        """Whether a place is inside the zone."""
        return bool(self.x[0] <= place[0] <= self.x[1] and self.y[0] <= place[1] <= self.y[1])


ZONES = {
    # The first circle keeps free the lane along which the drawer is pushed.
    "cabinet": Zone((0.36, 0.42), (0.25, 0.42), 0, ((-0.09, 0, 0.05), (0, 0, 0.09), (0.12, 0, 0.1)), _LEFT),
    "pot": Zone((0.25, 0.5), (-0.2, 0.08), 0, ((0, 0, 0.09),), _RIGHT),
    "baton": Zone((0.18, 0.52), (-0.4, -0.04), 0.3, ((0, -0.04, 0.055), (0, 0.05, 0.04)), _RIGHT),
    "banana": Zone((0.18, 0.52), (-0.42, 0.0), 0.5, ((0, 0, 0.062),), _RIGHT),
    "cube": Zone((0.18, 0.52), (-0.02, 0.42), 0.4, ((0, 0, 0.058),), _LEFT),
}
_DISTRACTOR = Zone((0.15, 0.6), (-0.45, 0.45), np.pi, ((0, 0, 0.033),))


def sample_layout(rng: np.random.Generator, item: str, beyond: float = 0.0, distractors: int = 0) -> Layout:
    """Random places that do not overlap. With `beyond`, `item` lies up to that far outside its zone."""
    zones = ZONES | {f"distractor_{index}": _DISTRACTOR for index in range(distractors)}
    while True:
        layout: Layout = {}
        taken = np.empty((0, 3))
        for name, zone in zones.items():
            found = _find_place(rng, zone, taken, beyond if name == item else 0.0)
            if found is None:
                break
            layout[name] = found
            taken = np.vstack([taken, _circles(zone, found)])
        else:
            return layout


def _find_place(rng: np.random.Generator, zone: Zone, taken: Floats, beyond: float) -> Floats | None:
    lower = np.array([zone.x[0] - beyond, zone.y[0] - beyond, -zone.yaw])
    upper = np.array([zone.x[1] + beyond, zone.y[1] + beyond, zone.yaw])
    for place in rng.uniform(lower, upper, (100, 3)):
        if beyond and zone.holds(place):
            continue
        if zone.mount and not _REACH[0] < np.linalg.norm(place[:2] - zone.mount) < _REACH[1]:
            continue
        circles = _circles(zone, place)[:, None]
        if (np.linalg.norm(circles[..., :2] - taken[:, :2], axis=-1) > circles[..., 2] + taken[:, 2]).all():
            return place
    return None


def on_prop(place: Floats, x: float, y: float) -> Floats:
    """Where a point of the prop's own frame is on the table."""
    cos, sin = np.cos(place[2]), np.sin(place[2])
    return place[:2] + np.array([cos * x - sin * y, sin * x + cos * y])


def _circles(zone: Zone, place: Floats) -> Floats:
    return np.array([[*on_prop(place, x, y), radius] for x, y, radius in zone.footprint])
