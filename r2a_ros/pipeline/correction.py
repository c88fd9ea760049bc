"""What the retriever and rectifier answer to the command loop, for live nodes and replays alike."""

from typing import TYPE_CHECKING

import numpy as np

from r2a_ros.arrays import Floats
from r2a_ros.chunks import resampled
from r2a_ros.messages import Goal, Reason
from r2a_ros.method.attribution import MotionShare
from r2a_ros.robot.description import Robot
from r2a_ros.robot.kinematics import named_pose
from r2a_ros.robot.planning import plan_path

if TYPE_CHECKING:
    from r2a_ros.method.corrector import Correction, Corrector


class Follower:
    """Keeps a corrector, and each episode's `recovery` and ending, in step with the command loop's queries.

    `verdict` is why the last chunk should end the episode, if it should.
    """

    def __init__(self, corrector: "Corrector", retry: bool = True, end: bool = True) -> None:
        self.corrector, self._retry, self._end = corrector, retry, end
        self.verdict: Reason | None = None
        self._run: tuple[int, bool] | None = None

    def observe(self, episode: int, warm_up: bool, instruction: str, states: Floats, commands: Floats) -> None:
        """Takes one query's history. A warm-up leaves no trace in the episode that follows it."""
        if self._run != (episode, warm_up):
            self.corrector.reset(instruction)
            self._run = episode, warm_up
            self.recovery, self._ending = (
                self.corrector.recovery() if self._retry else self.corrector.recovery(0),
                self.corrector.ending(),
            )
            self.motion = MotionShare(self.corrector.robot)
        for state, command in zip(states.astype(np.float32), commands.astype(np.float32), strict=True):
            self.corrector.observe(state, command)
            self.recovery.observe(state, command)
        self._ending.observe(states.astype(np.float32), commands.astype(np.float32))
        self.motion.play(len(commands))

    def correct(self, actions: Floats, period_s: float) -> tuple[Floats, "Correction"]:
        """The corrected actions at the policy's rate, and the correction at the demonstrations'.

        Only the change is resampled back, so that columns left alone stay exactly as the policy gave them.
        During a recovery, its actions take their place, and the correction is the one that was not played.
        """
        stride = 1 / (self.corrector.fps * period_s)
        chunk = resampled(actions, stride, int(np.ceil(len(actions) / stride - 1e-6)))
        correction, self.verdict = self.corrector.correct(chunk), None
        if (retry := self.recovery.take_over(correction.actions, chunk)) is not None:
            self.motion.plan(np.zeros_like(retry), retry)
            return resampled(retry, 1 / stride, len(actions)), correction
        self.motion.plan(chunk, correction.actions - chunk)
        if self._end:
            self.verdict = self._ending.judge(
                correction.actions, correction.progress, correction.confidence, self.recovery.empty_handed
            )
        return actions + resampled(correction.actions - chunk, 1 / stride, len(actions)), correction


def find_path(
    robot: Robot,
    fps: float,
    corrector: "Corrector | None",
    goal: Goal,
    instruction: str,
    state: Floats,
    command: Floats,
) -> Floats:
    """The path to a goal, at `fps`. Without a corrector, the start is the arms' usual one. Resets the corrector."""
    state, pose = state.astype(np.float32), command.astype(np.float32)
    if corrector and goal is not Goal.PARK:
        corrector.reset(instruction or corrector.instructions[0])
        return corrector.rectify(state, pose)
    return plan_path(robot, pose, named_pose(robot, "park" if goal is Goal.PARK else "start", pose), fps)
