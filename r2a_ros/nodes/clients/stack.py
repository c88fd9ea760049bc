"""Talks to a running stack, for the command line."""

import contextlib
import signal
import time
from collections.abc import Callable, Iterator
from typing import Any

import rclpy
from rcl_interfaces.srv import GetParameters
from rclpy.action import ActionClient
from rclpy.executors import SingleThreadedExecutor
from rclpy.signals import SignalHandlerOptions
from std_srvs.srv import Trigger

from r2a_msgs.action import RunTask
from r2a_msgs.msg import Status
from r2a_msgs.srv import ResetScene
from r2a_ros.errors import RobotError
from r2a_ros.launcher.network import configure_dds
from r2a_ros.launcher.process import STOP_SIGNALS
from r2a_ros.messages import Phase, Reason
from r2a_ros.nodes import topics
from r2a_ros.recording.fields import to_seconds

REPLY_S = 10.0
SILENCE_S = 10.0
NO_STACK = "No bridge answers. Start the stack with `r2a up` or `ros2 launch`, in the same ROS_DOMAIN_ID."


class StackClient:
    """Every wait has a deadline. `watch` is called during each, and may raise to end it."""

    def __init__(self, watch: Callable[[], object]) -> None:
        self.node = rclpy.create_node(f"r2a_client_{time.time_ns()}", start_parameter_services=False)
        self.status: Status | None = None
        self._watch, self._heard_at = watch, time.monotonic()
        self._executor = SingleThreadedExecutor()
        self._executor.add_node(self.node)
        self.node.create_subscription(Status, topics.STATUS.name, self._on_status, topics.STATUS.qos)
        self._action = ActionClient(self.node, RunTask, topics.RUN_TASK)

    def wait(self, condition: Callable[[], Any], timeout_s: float) -> bool:
        """Handles messages until the condition holds, and says whether it did in time."""
        deadline = time.monotonic() + timeout_s
        while not condition():
            if time.monotonic() > deadline:
                return False
            self._watch()
            self._executor.spin_once(timeout_sec=0.02)
        return True

    def wait_until_ready(self, timeout_s: float) -> Status:
        """Waits for a task to be possible. Raises RobotError, at once if there is a fault."""
        self.wait(lambda: self.status and (self.status.phase == Phase.FAULT or not self.status.obstacle), timeout_s)
        if self.status is None or self.status.obstacle:
            raise RobotError(self.status.obstacle if self.status else NO_STACK)
        return self.status

    def request(self, name: str) -> None:
        """Makes an operator's request. For a move, waits until it has ended, and stops it on Ctrl-C."""
        response = self.call(Trigger, topics.request_service(name), Trigger.Request(), NO_STACK)
        if not response.success:
            raise RobotError(response.message)
        if response.message:
            self._follow_move(int(response.message))

    def reset_scene(self, task: str, seed: int, shift: str, strength: int) -> str:
        """Sets up a simulated scene, and returns its instruction once the bridge has seen it."""
        request = ResetScene.Request(task=task, seed=seed, shift=shift, strength=strength)
        response = self.call(ResetScene, topics.RESET_SCENE, request, "No simulation answers. Run `r2a up`.")
        if not response.success:
            raise RobotError(response.message)
        self.status = None
        if self.wait(lambda: self.status, REPLY_S):
            settled = self._time() + 0.3
            self.wait(lambda: self._time() > settled, REPLY_S)
        return str(response.message)

    def parameters(self, node: str, names: list[str], timeout_s: float) -> dict[str, str]:
        """A running node's text parameters; empty if it does not answer."""
        try:
            response = self.call(
                GetParameters, f"/{node}/get_parameters", GetParameters.Request(names=names), "", timeout_s
            )
        except RobotError:
            return {}
        return {name: value.string_value for name, value in zip(names, response.values, strict=False)}

    def run_task(
        self, instruction: str, mode: str = "", timeout_s: float = 0.0, holding: bool = False
    ) -> RunTask.Result:
        """Runs one episode. If anything ends the wait for it, Ctrl-C included, it is cancelled."""
        if not self.wait(self._action.server_is_ready, REPLY_S):
            raise RobotError(NO_STACK)
        goal = RunTask.Goal(instruction=instruction, mode=mode, timeout_s=timeout_s, holding=holding)
        sent = self._action.send_goal_async(goal)
        result = None
        try:
            self._wait_while_alive(sent.done)
            result = sent.result().get_result_async()
            self._wait_while_alive(result.done)
            return result.result().result
        finally:
            if not (result and result.done()):
                self._watch = lambda: None
                if self.wait(sent.done, 2.0):
                    self.wait(sent.result().cancel_goal_async().done, 2.0)

    def _follow_move(self, episode: int) -> None:
        def ended() -> bool:
            status = self.status
            return bool(status and (status.episode, bool(status.reason and not status.moving)) >= (episode, True))

        try:
            self._wait_while_alive(ended)
        except KeyboardInterrupt:
            self._watch = lambda: None
            self.request("stop")
            raise
        assert self.status is not None
        if (self.status.episode, self.status.reason) != (episode, Reason.DONE):
            raise RobotError(self.status.detail or "Another request took its place.")

    def _wait_while_alive(self, condition: Callable[[], bool]) -> None:
        self._heard_at = time.monotonic()
        while not self.wait(condition, 0.5):
            if time.monotonic() - self._heard_at > SILENCE_S:
                raise RobotError("The bridge has fallen silent. The arms keep their last command; see its log.")

    def call(self, kind: Any, name: str, request: Any, absent: str, timeout_s: float = REPLY_S) -> Any:
        client = self.node.create_client(kind, name)
        try:
            if not self.wait(client.service_is_ready, timeout_s):
                raise RobotError(absent)
            if not self.wait((reply := client.call_async(request)).done, REPLY_S):
                raise RobotError(f"{name} did not answer in {REPLY_S:g} s. See the node's log.")
            return reply.result()
        finally:
            self.node.destroy_client(client)

    def _time(self) -> float:
        return to_seconds(self.status.stamp) if self.status else 0.0

    def _on_status(self, status: Status) -> None:
        self.status, self._heard_at = status, time.monotonic()


@contextlib.contextmanager
def connect(watch: Callable[[], object] = lambda: None) -> Iterator[StackClient]:
    """A client. Signals raise KeyboardInterrupt between messages only, so that it can still cancel."""
    signals: list[int] = []

    def watch_signals() -> None:
        if signals:
            raise KeyboardInterrupt
        watch()

    handlers = {number: signal.signal(number, lambda received, _: signals.append(received)) for number in STOP_SIGNALS}
    configure_dds()
    rclpy.init(args=[], signal_handler_options=SignalHandlerOptions.NO)
    client = StackClient(watch_signals)
    try:
        yield client
    finally:
        client.node.destroy_node()
        rclpy.shutdown()
        for number, handler in handlers.items():
            signal.signal(number, handler)
