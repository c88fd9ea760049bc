"""The start stage: plans the move to a demonstrated start, or to the park pose."""

import numpy as np

from r2a_ros.arrays import Floats
from r2a_ros.messages import Chunk, Goal, Match, PathQuery, Source
from r2a_ros.method.components import Components
from r2a_ros.pipeline.stage import Stage
from r2a_ros.robot.description import Robot
from r2a_ros.robot.kinematics import named_pose
from r2a_ros.robot.planning import plan_path


class StartStage(Stage):
    """Turns path queries into paths. Without a model, the start is the arms' usual one."""

    source = Source.RECTIFIER

    def __init__(self, robot: Robot, components: Components | None) -> None:
        super().__init__(robot, components)
        if components:
            components.warm_up(retriever=False)

    def needs_match(self, query: PathQuery) -> bool:
        """Whether the answer must wait for the policy stage to match the instruction."""
        components = self.components
        return bool(components and query.goal is Goal.TASK and not components.matcher.lookup(query.instruction))

    def answer(self, query: PathQuery, match: Match | None = None) -> Chunk:
        """The path, which is empty if no move is needed. Raises PlanningError.

        A wording that is neither demonstrated nor matched leads to any demonstrated start.
        """
        state, command = query.state.astype(np.float32), query.command.astype(np.float32)
        if self.components and query.goal is not Goal.PARK:
            known = self.components.matcher.lookup(query.instruction or self.components.instructions[0])
            path = self._path_to_start(self.components, known or match, state, command)
        else:
            goal = named_pose(self.robot, "park" if query.goal is Goal.PARK else "start", command)
            path = plan_path(self.robot, command, goal, self.fps)
        return self._chunk(query, path, 1 / self.fps)

    def _path_to_start(self, components: Components, match: Match | None, state: Floats, command: Floats) -> Floats:
        return components.start_path(match, state, command if len(command) else None)
