"""Judges the other nodes on the network by their heartbeats."""

from collections.abc import Collection

from r2a_ros.messages import Hold, Reason

STAND_INS = ("sim_node", "player_node")
"""The nodes that publish joint states in the robot's place."""


class Peers:
    """Finds nodes that must not run beside this bridge, and stages that run another model than it does.

    `name`, `instance` and `model_hash` are the bridge's own. `stages` are the names of the nodes that send it chunks.
    """

    def __init__(
        self, name: str, instance: int, model_hash: str, stages: Collection[str], simulated_time: bool
    ) -> None:
        self._name, self._instance, self._model_hash = name, instance, model_hash
        self._stages, self._simulated_time = stages, simulated_time
        self._models: dict[str, str] = {}

    @property
    def obstacle(self) -> str:
        """Why nothing that needs the model may start, or an empty string."""
        others = sorted(node for node, model in self._models.items() if model != self._model_hash)
        if not (self._model_hash and others):
            return ""
        theirs = self._models[others[0]][:12] or "none"
        return (
            f"{others[0]} runs model {theirs}, and the bridge {self._model_hash[:12]}. "
            "Restart every node with the same model and mode."
        )

    def hear(self, node: str, instance: int, model_hash: str) -> Hold | None:
        """Takes a heartbeat, and gives the hold that its sender calls for."""
        if node in self._stages:
            self._models[node] = model_hash
        elif node == self._name and instance != self._instance:
            return Hold(Reason.SECOND_DRIVER, "Another bridge is on the network. Stop one of them.")
        elif node in STAND_INS and not self._simulated_time:
            detail = f"{node} publishes this robot's joint states. Stop it, or give it its own ROS_DOMAIN_ID."
            return Hold(Reason.SECOND_DRIVER, detail)
        return None
