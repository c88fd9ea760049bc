"""Shows the arms and each correction as markers, for RViz and Foxglove. Nothing is computed unless someone looks."""

from collections.abc import Callable

import numpy as np
from geometry_msgs.msg import Point
from std_msgs.msg import ColorRGBA
from visualization_msgs.msg import Marker, MarkerArray

from r2a_ros.arrays import Floats
from r2a_ros.nodes.lifecycle import StackNode
from r2a_ros.nodes.topics import Topic
from r2a_ros.robot.collision import CollisionModel
from r2a_ros.robot.description import Robot
from r2a_ros.robot.kinematics import tool_positions

FRAME = "world"
ARMS_PERIOD_S = 0.1
STRIDE = 3
# The report uses the same three colours for the same three paths.
STYLES = {
    "policy": ((0.90, 0.62, 0.0, 1.0), 0.004),
    "reference": ((0.34, 0.71, 0.91, 1.0), 0.004),
    "executed": ((0.0, 0.75, 0.45, 1.0), 0.006),
    "segments": ((0.34, 0.71, 0.91, 0.35), 0.002),
    "graph": ((0.7, 0.7, 0.7, 0.6), 0.005),
}


def show_arms(node: StackNode, robot: Robot, pose: Callable[[], Floats]) -> None:
    """Publishes the measured arms as the spheres that collision checks use, with the keep-out boxes."""
    publisher = node.publisher(Topic("/r2a/view/arms", MarkerArray, latched=False))
    collision = CollisionModel(robot)

    def publish() -> None:
        if not publisher.get_subscription_count():
            return
        centres, radii = collision.spheres(pose())
        sizes = np.round(2 * radii, 2)  # A marker's spheres share one size, so these are grouped to the centimetre.
        markers = [
            _marker("arms", index, Marker.SPHERE_LIST, centres[sizes == size], (0.55, 0.57, 0.62, 1.0), size)
            for index, size in enumerate(np.unique(sizes).tolist())
        ]
        for index, box in enumerate(robot.keep_out):
            marker = _marker(
                "keep_out", index, Marker.CUBE_LIST, np.mean([[box.lower, box.upper]], 1), (1, 0, 0, 0.3), 0
            )
            marker.scale.x, marker.scale.y, marker.scale.z = np.subtract(box.upper, box.lower).tolist()
            markers.append(marker)
        publisher.publish(MarkerArray(markers=markers))

    node.every(ARMS_PERIOD_S, publish)


class CorrectionView:
    """The tools' paths under each chunk."""

    def __init__(self, node: StackNode, robot: Robot) -> None:
        self._robot = robot
        self._publisher = node.publisher(Topic("/r2a/view/correction", MarkerArray, latched=False))

    @property
    def watched(self) -> bool:
        """Whether anyone subscribes."""
        return bool(self._publisher.get_subscription_count())

    def show(self, paths: dict[str, list[Floats]], graph: Floats) -> None:
        """Draws chunks (H, A) by their style's name as lines, and the poses (N, A) of nearby nodes as dots."""
        markers = [_marker("graph", 0, Marker.SPHERE_LIST, self._tools(graph).reshape(-1, 3), *STYLES["graph"])]
        for name, chunks in paths.items():
            lines = [line for chunk in chunks for line in self._tools(chunk[::-STRIDE]).swapaxes(0, 1)]
            markers += [
                _marker(name, index, Marker.LINE_STRIP, line, *STYLES[name]) for index, line in enumerate(lines)
            ]
        self._publisher.publish(MarkerArray(markers=markers))

    def _tools(self, poses: Floats) -> Floats:
        return tool_positions(self._robot, poses)


def _marker(name: str, index: int, kind: int, points: Floats, colour: tuple[float, ...], size: float) -> Marker:
    marker = Marker(ns=name, id=index, type=kind, color=ColorRGBA(**dict(zip("rgba", map(float, colour), strict=True))))
    marker.header.frame_id = FRAME
    marker.scale.x = marker.scale.y = marker.scale.z = float(size)
    marker.points = [Point(x=x, y=y, z=z) for x, y, z in points.tolist()]
    return marker
