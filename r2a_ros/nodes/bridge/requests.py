"""The operator's side of the bridge: the RunTask action, and a service for each other request."""

import functools
from collections.abc import Callable
from typing import Any

from rclpy.action import ActionServer, CancelResponse
from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.task import Future
from std_srvs.srv import Trigger

from r2a_msgs.action import RunTask
from r2a_msgs.msg import Status
from r2a_msgs.srv import RefuseTask
from r2a_ros.control.episode import Episode
from r2a_ros.errors import ConfigError, R2AError, RobotError
from r2a_ros.messages import Goal, Hold, Mode, Phase, Reason
from r2a_ros.nodes import topics
from r2a_ros.nodes.bridge.interlock import Interlock
from r2a_ros.nodes.lifecycle import StackNode
from r2a_ros.parameters import BridgeParameters, parse
from r2a_ros.policies.requests import MAX_INSTRUCTION_LENGTH


class Requests:
    """Turns requests into calls on the controller, through the interlock for a start, a stop or a reset."""

    def __init__(self, node: StackNode, interlock: Interlock, mode: Mode) -> None:
        controller, start = interlock.controller, interlock.start
        self._node, self._controller, self._mode, self._start = node, controller, mode, start
        self._goals: list[tuple[Any, Episode, Future]] = []
        self._instruction = ""
        self._shares: dict[int, float] = {}
        requests: dict[str, Callable[[], object]] = {
            "pause": lambda: controller.pause(True),
            "resume": lambda: controller.pause(False),
            "stop": interlock.stop,
            "reset": interlock.reset,
            "finish": self._finish,
            "start": lambda: start(Goal.START, self._instruction, mode, 0.0, False),
            "park": lambda: start(Goal.PARK, "", mode, 0.0, False),
            "release": lambda: start(Goal.RELEASE, "", mode, 0.0, False),
        }
        for name, act in requests.items():
            node.serve(Trigger, topics.request_service(name), functools.partial(self._serve, act))
        node.serve(RefuseTask, topics.REFUSE_TASK, self._refuse)

    def update(self, status: Status) -> None:
        """Sends feedback, and releases the result of each goal whose episode has ended and come to rest."""
        for entry in list(self._goals):
            handle, episode, ended = entry
            if status.episode == episode.number:
                self._shares[episode.number] = status.share
            if episode.hold is None:
                handle.publish_feedback(RunTask.Feedback(status=status))
            elif self._controller.episode or not self._controller.moving:
                self._goals.remove(entry)
                ended.set_result(None)

    def _serve(self, act: Callable[[], object], _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        try:
            episode = act()
            response.success, response.message = (
                True,
                str(episode.number) if isinstance(episode, Episode) else "",
            )
        except R2AError as error:
            response.message = str(error)
        return response

    def _finish(self) -> None:
        episode = self._controller.episode
        if not (self._controller.awaits_confirmation or (episode and episode.phase is Phase.RUNNING)):
            raise RobotError("No task is running.")
        self._controller.hold(Hold(Reason.DONE, "The task was reported done."))

    def _refuse(self, request: RefuseTask.Request, response: RefuseTask.Response) -> RefuseTask.Response:
        episode = self._controller.episode
        response.success = bool(episode and episode.number == request.episode)
        if response.success:
            self._controller.hold(Hold(Reason.REFUSED, request.detail))
        return response

    def cancel(self, handle: Any) -> CancelResponse:
        """Ends a goal's episode."""
        if any(own is handle and episode.hold is None for own, episode, _ in self._goals):
            self._controller.hold(Hold(Reason.CANCELLED, "The goal was cancelled."))
        return CancelResponse.ACCEPT

    async def execute(self, handle: Any) -> RunTask.Result:
        """Runs a goal until its episode has ended and the arms rest."""
        # Every goal is accepted, because a rejection cannot carry its reason.
        if handle.is_cancel_requested:
            handle.canceled()
            return RunTask.Result(reason=Reason.CANCELLED.value, detail="The goal was cancelled.")
        try:
            episode = self._begin(handle.request)
        except R2AError as error:
            handle.abort()
            return RunTask.Result(fault=True, reason=Reason.REFUSED.value, detail=str(error))
        ended = Future(executor=self._node.executor)
        self._goals.append((handle, episode, ended))
        await ended
        assert episode.hold is not None
        reason = episode.hold.reason
        if handle.is_cancel_requested:
            handle.canceled()
        elif reason in (Reason.DONE, Reason.FINISHED, Reason.TIME_LIMIT):
            handle.succeed()
        else:
            handle.abort()
        return RunTask.Result(
            success=reason is Reason.DONE,
            fault=reason.is_fault or reason is Reason.REFUSED,
            reason=reason.value,
            detail=episode.hold.detail,
            elapsed_s=episode.elapsed_s,
            share=self._shares.pop(episode.number, 0.0),
        )

    def _begin(self, goal: RunTask.Goal) -> Episode:
        if not 0 < len(goal.instruction.strip()) <= MAX_INSTRUCTION_LENGTH:
            raise ConfigError(f"Give an instruction of 1 to {MAX_INSTRUCTION_LENGTH} characters.")
        if goal.timeout_s:
            parse(BridgeParameters, {"episode_timeout_s": round(goal.timeout_s, 6)})
        mode = parse(BridgeParameters, {"mode": goal.mode}).mode if goal.mode else self._mode
        if list(Mode).index(mode) > list(Mode).index(self._mode):
            raise ConfigError(f"The stack runs with mode:={self._mode.value}. Start it with mode:={mode.value}.")
        episode = self._start(Goal.TASK, goal.instruction, mode, goal.timeout_s, goal.holding)
        self._instruction = goal.instruction
        return episode


def serve_tasks(node: StackNode, current: Callable[[], Requests]) -> ActionServer:
    """The RunTask server. It outlives a clean-up, which could otherwise come before an interrupted goal's result."""

    async def execute(handle: Any) -> RunTask.Result:
        return await current().execute(handle)

    return ActionServer(
        node,
        RunTask,
        topics.RUN_TASK,
        execute,
        callback_group=ReentrantCallbackGroup(),
        cancel_callback=lambda handle: current().cancel(handle),
    )
