"""What all the nodes share: parameters, lifecycle, heartbeat, and a start and stop that leave no mess."""

import contextlib
import functools
import gc
import os
import secrets
import signal
import sys
import traceback
from collections.abc import Callable, Iterator
from typing import Any

import rclpy
from lifecycle_msgs.srv import ChangeState
from rcl_interfaces.msg import ParameterDescriptor, SetParametersResult
from rclpy.clock import Clock, ClockType
from rclpy.executors import SingleThreadedExecutor
from rclpy.lifecycle import LifecycleNode, TransitionCallbackReturn
from rclpy.signals import SignalHandlerOptions

from r2a_msgs.msg import Heartbeat
from r2a_ros.errors import R2AError
from r2a_ros.launcher.network import configure_dds
from r2a_ros.launcher.process import CONFIGURATION_FAILED, STOP_SIGNALS
from r2a_ros.nodes import topics
from r2a_ros.parameters import NODES, allowed, defaults, parse

HEARTBEAT_S = 0.2


class StackNode(LifecycleNode):
    """A lifecycle node with the parameters that `NODES` declares for it.

    Configuring loads models and creates topics, all of which are entered in `resources` so that cleaning
    up releases them. Parameters can be changed only in between. Only an active node acts.
    A node that has done its work sets `exit_status`.
    """

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.active = self.configured = False
        self.exit_status: int | None = None
        self.instance = secrets.randbits(63)
        self.model_hash = ""
        self.resources = contextlib.ExitStack()
        self._schema = NODES[name]
        for key, default in defaults(self._schema).items():
            field = self._schema.model_fields[key]
            # `parse` checks the type instead, and takes 1 for 1.0 as users expect.
            descriptor = ParameterDescriptor(
                description=field.description, additional_constraints=allowed(field), dynamic_typing=True
            )
            self.declare_parameter(key, default, descriptor)
        self.add_on_set_parameters_callback(self._check_change)
        for service in self.services:
            if service.srv_type is ChangeState:
                service.callback = functools.partial(self._change_state, service.callback)

    def configure(self, values: Any) -> None:
        """Loads and connects everything, given the node's own class of parameters. Raises R2AError."""
        raise NotImplementedError

    def activate(self) -> None:
        """Prepares to act."""

    def deactivate(self) -> None:
        """Comes to a safe stop."""

    def publisher(self, topic: topics.Topic) -> Any:
        """A publisher that lasts until clean-up."""
        publisher = self.create_publisher(topic.type, topic.name, topic.qos)
        self.resources.callback(self.destroy_publisher, publisher)
        return publisher

    def subscribe(self, topic: topics.Topic, callback: Callable[[Any], None]) -> None:
        """A subscription that lasts until clean-up."""
        subscription = self.create_subscription(topic.type, topic.name, callback, topic.qos)
        self.resources.callback(self.destroy_subscription, subscription)

    def serve(self, kind: Any, name: str, callback: Callable[[Any, Any], Any]) -> None:
        """A service that lasts until clean-up."""
        self.resources.callback(self.destroy_service, self.create_service(kind, name, callback))

    def client(self, kind: Any, name: str) -> Any:
        """A service's client that lasts until clean-up."""
        client = self.create_client(kind, name)
        self.resources.callback(self.destroy_client, client)
        return client

    def every(self, period_s: float, callback: Callable[[], None], simulated: bool = False) -> None:
        """A timer that lasts until clean-up, on the steady clock unless it follows the simulation's."""
        clock = self.get_clock() if simulated else Clock(clock_type=ClockType.STEADY_TIME)
        self.resources.callback(self.destroy_timer, self.create_timer(period_s, callback, clock=clock))

    def on_configure(self, state: Any) -> TransitionCallbackReturn:
        try:
            with _kept_from_collection():
                given = {key: self.get_parameter(key).value for key in self._schema.model_fields}
                self.configure(parse(self._schema, given))
        except Exception as error:  # rclpy would swallow it without a word.
            self.get_logger().error(str(error) if isinstance(error, R2AError) else traceback.format_exc())
            self.resources.close()
            return TransitionCallbackReturn.FAILURE
        heartbeats = self.publisher(topics.HEARTBEAT)
        heartbeat = Heartbeat(node=self.get_name(), instance=self.instance, model=self.model_hash)
        self.every(HEARTBEAT_S, lambda: heartbeats.publish(heartbeat) if self.active else None)
        self.configured = True
        return TransitionCallbackReturn.SUCCESS

    def on_activate(self, state: Any) -> TransitionCallbackReturn:
        self.activate()
        self.active = True
        return TransitionCallbackReturn.SUCCESS

    def on_deactivate(self, state: Any) -> TransitionCallbackReturn:
        if self.active:
            self.deactivate()
        self.active = False
        return TransitionCallbackReturn.SUCCESS

    def on_cleanup(self, state: Any) -> TransitionCallbackReturn:
        self.configured = False
        self.resources.close()
        gc.unfreeze()
        return TransitionCallbackReturn.SUCCESS

    def on_shutdown(self, state: Any) -> TransitionCallbackReturn:
        self.exit_status = 0  # `run_node` cleans up, once an interrupted goal has its result.
        return self.on_deactivate(state)

    def _change_state(self, change: Callable[[Any, Any], Any], request: Any, response: Any) -> Any:
        """Humble's rclpy lets the error for an impossible transition end the process."""
        with contextlib.suppress(RuntimeError):
            return change(request, response)
        return response

    def _check_change(self, parameters: list[Any]) -> SetParametersResult:
        changes = {
            parameter.name: parameter.value for parameter in parameters if parameter.name in self._schema.model_fields
        }
        try:
            parse(self._schema, changes)
        except R2AError as error:
            return SetParametersResult(successful=False, reason=str(error))
        if self.configured:
            return SetParametersResult(successful=False, reason="Deactivate the node and clean it up first.")
        return SetParametersResult(successful=True)


@contextlib.contextmanager
def _kept_from_collection() -> Iterator[None]:
    """Hides what is loaded from the garbage collector, whose passes over it slow the start and later stall a tick."""
    gc.disable()
    try:
        yield
        gc.freeze()
    finally:
        gc.enable()


def run_node(make: Callable[[], StackNode]) -> None:
    """Configures and activates a node, and spins it until a signal comes.

    rclpy's own handler would close the context before the bridge could brake the arms.
    """
    configure_dds()
    rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    node = make()
    executor = SingleThreadedExecutor()
    executor.add_node(node)
    status = CONFIGURATION_FAILED
    for number in STOP_SIGNALS:  # Nothing moves yet, so there is nothing to finish.
        signal.signal(number, lambda *_: os._exit(0))
    if node.trigger_configure() == TransitionCallbackReturn.SUCCESS:
        signals: list[int] = []
        for number in STOP_SIGNALS:
            signal.signal(number, lambda received, _: signals.append(received))
        node.trigger_activate()
        node.get_logger().info("Active.")
        try:
            while not signals and node.exit_status is None:
                executor.spin_once(timeout_sec=0.05)
        finally:
            with node.resources:  # Even after a crash, so that the recording and the black box are saved.
                node.on_deactivate(None)
                for _ in range(20):  # Lets an interrupted goal's result reach its client.
                    executor.spin_once(timeout_sec=0.005)
                node.configured = False
        status = node.exit_status or 0
    node.destroy_node()
    rclpy.shutdown()
    sys.stdout.flush()
    os._exit(status)  # A worker may still be inside a hung call, which would crash a normal exit.
