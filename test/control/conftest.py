import numpy as np
import pytest

from r2a_ros.control.controller import Controller
from r2a_ros.messages import Chunk, Goal, Mode, Phase, Source
from r2a_ros.parameters import ControlSettings
from r2a_ros.robot.kinematics import named_pose
from r2a_ros.robot.planning import plan_path


class Bench:
    """A controller on a fake clock, with an ideal robot and nodes that can each be made to fail."""

    def __init__(self, robot, pose=None, delay_s=0.04, history_fps=50, **settings):
        self.robot, self.delay_s = robot, delay_s
        self.controller = Controller(robot, ControlSettings(**settings), history_fps, ["cam"], list(Source))
        self.period = self.controller.settings.period_s
        self.home = named_pose(robot, "start", np.full(len(robot.action), 0.8))
        self.pose = self.home.copy() if pose is None else pose
        self.now = 100.0
        self.silent = set()
        self.hung = set()
        self.stuck = []
        self.policy = self.sway
        self.step_s = 0.02
        self.names = robot.action
        self.commands, self.queries, self.path_queries, self.answers = [], [], [], []
        self.poses = [self.pose]
        self.step()

    def sway(self, query):
        """Turns the first waist at 0.2 rad/s from where it was seen, with the grippers closed."""
        chunk = np.tile(query.states[-1], (50, 1))
        chunk[:, 0] += 0.2 * self.step_s * np.arange(1, 51)
        chunk[:, self.robot.action_index(self.robot.grippers)] = 0.0
        return chunk

    def start(self, goal=Goal.TASK, mode=Mode.CORRECT, timeout_s=0.0):
        return self.controller.start(self.now, goal, "wave", mode, timeout_s)

    def running(self, **options):
        episode = self.start(**options)
        self.until(lambda: self.controller.phase is Phase.RUNNING)
        self.run(1.5)
        return episode

    def step(self):
        self.now += self.period
        watchdog = self.controller.watchdog
        for arm in self.robot.arms:
            if arm.name not in self.silent:
                watchdog.on_joints(arm.name, self.pose[self.robot.state_index(arm.joints + arm.grippers)], self.now)
        for times in (watchdog.image_times, watchdog.heartbeat_times):
            times.update({name: self.now for name in times if name not in self.silent})
        while self.answers and self.answers[0].stamp + self.delay_s <= self.now + 1e-9:
            self.controller.on_chunk(self.answers.pop(0), self.now)
        tick = self.controller.tick(self.now)
        self.commands.append(tick.command)
        if tick.command and not self.controller.settings.dry_run:
            self.pose = np.where(np.isin(self.robot.action, self.stuck), self.pose, tick.command.pose)
        self.poses.append(self.pose)
        if query := tick.path_query:
            self.path_queries.append(query)
            goal = named_pose(self.robot, "park" if query.goal is Goal.PARK else "start", query.command)
            path = plan_path(self.robot, query.command, goal, 50)
            self.answer(query, Source.RECTIFIER, path if len(path) > 1 else path[:0], 0.02, self.robot.action)
        if query := tick.query:
            self.queries.append(query)
            chunk = self.policy(query)
            if self.answer(query, Source.POLICY, chunk, self.step_s, self.names) and query.mode is not Mode.OFF:
                self.answer(query, Source.RETRIEVER, self.retriever(chunk), self.step_s, self.names)

    def retriever(self, chunk):
        return chunk

    def answer(self, query, source, actions, step_s, names):
        if source not in self.hung:
            self.answers.append(Chunk(query.episode, query.stamp, source, actions, step_s, names))
        return source not in self.hung

    def run(self, seconds):
        for _ in range(round(seconds / self.period)):
            self.step()

    def until(self, condition, limit_s=30.0):
        """Steps until the condition holds, and returns how long that took."""
        began = self.now
        while not condition():
            assert self.now - began < limit_s
            self.step()
        return self.now - began

    def derivative(self, order, since=0):
        return np.diff(self.poses[since:], order, axis=0) / self.period**order


@pytest.fixture(scope="session")
def make_bench(robot):
    return lambda other=None, **options: Bench(other or robot, **options)


@pytest.fixture
def bench(make_bench):
    return make_bench()
