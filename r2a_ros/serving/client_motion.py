"""Works out what a client's robot did between two observations, from the chunk that it was sent in between.

Neither protocol says when an episode starts, how much of a chunk was executed, or what happened meanwhile.
"""

import numpy as np

from r2a_ros.arrays import Floats
from r2a_ros.method.starts import as_action
from r2a_ros.robot.action_spaces import action_space
from r2a_ros.robot.description import Robot

# Distances are shares of the diagonal of the box that holds all demonstrated joint positions.
JUMP = 0.08
"""An arm this far outside everything that the last chunk asked of it has been reset."""
ON_PATH = 0.01
"""The path to a start is never resumed further ahead of the arm than this."""
STEP_MEMORY = 0.9


class ClientMotion:
    """Follows one robot. `steps` is how many steps of each chunk its client executes, or None to estimate that.

    `state_range` (2, S) holds the least and greatest demonstrated states. One step of a chunk lasts `stride` of the
    demonstrations' periods.
    """

    def __init__(self, robot: Robot, state_range: Floats, steps: int | None, stride: float) -> None:
        self._robot, self._steps, self._stride = robot, steps, stride
        self._measured, self._commanded = robot.state_index(robot.joints), robot.action_index(robot.joints)
        weights = action_space(robot).weights
        self._scale = weights / np.linalg.norm(np.ptp(state_range[:, self._measured], axis=0) * weights)
        self._misfit: Floats = np.empty(0)
        self.forget()

    def forget(self) -> None:
        """Starts an episode."""
        self._state: Floats = np.empty(0)
        self._sent: Floats = np.empty(0)
        self._played = 0

    def sent(self, state: Floats, chunk: Floats, steps: int) -> None:
        """Notes the chunk that answered `state`, which was reached by `steps` of the last one."""
        self._state, self._sent, self._played = state, chunk, self._played + steps

    def has_jumped(self, state: Floats) -> bool:
        """Whether the last chunk, if there was one, cannot have led here."""
        if not len(self._sent):
            return True
        visited = np.vstack([self._state[self._measured], self._sent[:, self._commanded]])
        joints = state[self._measured]
        outside = joints - np.clip(joints, visited.min(axis=0), visited.max(axis=0))
        return bool(np.linalg.norm(outside * self._scale) > JUMP)

    def executed_steps(self, state: Floats) -> int:
        """How much of the last chunk has been executed; none if the client has only asked again."""
        if not len(self._sent) or np.array_equal(state, self._state):
            return 0
        if self._steps:
            return min(self._steps, len(self._sent))
        # A still arm fits every step alike. Clients keep their habit, so earlier chunks decide then.
        earlier = self._misfit if len(self._misfit) == len(self._sent) else 0
        self._misfit = STEP_MEMORY * earlier + self._distances(state, self._sent) ** 2
        return int(self._misfit.argmin()) + 1

    def along(self, path: Floats, was_at: int, state: Floats, steps: int) -> int:
        """The step of a path to go on from. It keeps to the measured pose, so a lagging arm never leaps ahead."""
        if not steps or was_at >= len(path):
            return was_at
        distances = self._distances(state, path[: was_at + len(self._sent)])
        furthest = np.flatnonzero(distances <= distances.min() + ON_PATH)[-1]
        return max(was_at, int(np.clip(was_at + steps, distances.argmin() + 1, furthest + 1)))

    def history(self, state: Floats, steps: int, is_first: bool) -> tuple[Floats, Floats]:
        """The states (N, S) and commands (N, A) since the last observation, at the demonstrations' rate.

        Joints follow their commands, bent to end at the measured `state`. An episode's first history is that alone.
        """
        width = len(self._robot.action)
        if not steps:
            rows = slice(int(is_first))
            return state[None][rows], as_action(self._robot, state, np.zeros(width))[None][rows]
        commands = self._sent[:steps, :width]
        share = np.arange(1, steps + 1)[:, None] / steps
        states = self._state + share * (state - self._state)
        joints = commands[:, self._commanded]
        states[:, self._measured] = joints + share * (state[self._measured] - joints[-1])
        periods = round((self._played + steps) * self._stride) - round(self._played * self._stride)
        count = 1 if is_first else max(periods, 1)
        picked = np.ceil(np.arange(1, count + 1) * steps / count - 1e-9).astype(int) - 1
        return states[picked], commands[picked]

    def _distances(self, state: Floats, targets: Floats) -> Floats:
        return np.linalg.norm((targets[:, self._commanded] - state[self._measured]) * self._scale, axis=1)
