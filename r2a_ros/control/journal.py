"""Notes what the command loop takes in between ticks, so that a replay can do the same again."""

import contextlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from r2a_ros.control.controller import Controller
from r2a_ros.control.episode import Episode
from r2a_ros.messages import Chunk, Goal, Hold, Mode, Reason, Source, Tick


@dataclass(frozen=True)
class Event:
    """The fields of r2a_msgs/ControlEvent."""

    kind: str
    time: float = 0.0
    name: str = ""
    text: str = ""
    episode: int = 0
    mode: str = ""
    timeout_s: float = 0.0
    stamp: float = 0.0


class JournalledController(Controller):
    """Lists in `events` each call that came from outside and took effect. Empty it after each tick."""

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.events: list[Event] = []
        self._inside = False

    def start(
        self, now: float, goal: Goal, instruction: str, mode: Mode, timeout_s: float = 0.0, holding: bool = False
    ) -> Episode:
        with self._noting(Event("start", now, goal.value, instruction, self.next_episode, mode.value, timeout_s)):
            return super().start(now, goal, instruction, mode, timeout_s, holding)

    def hold(self, hold: Hold) -> None:
        with self._noting(Event("hold", name=hold.reason.value, text=hold.detail)):
            super().hold(hold)

    def pause(self, paused: bool) -> None:
        with self._noting(Event("pause" if paused else "resume")):
            super().pause(paused)

    def reset(self) -> None:
        with self._noting(Event("reset")):
            super().reset()

    def on_chunk(self, chunk: Chunk, now: float) -> None:
        with self._noting(Event("chunk", now, chunk.source.value, episode=chunk.episode, stamp=chunk.stamp)):
            super().on_chunk(chunk, now)

    def tick(self, now: float) -> Tick:
        with self._noting(None):
            return super().tick(now)

    @contextlib.contextmanager
    def _noting(self, event: Event | None) -> Iterator[None]:
        inside, self._inside = self._inside, True
        try:
            yield
        finally:
            self._inside = inside
        if event and not inside:
            self.events.append(event)


def repeat(event: Event, controller: Controller, find: Callable[[Source, int, float], Chunk]) -> None:
    """Makes the call that an event noted. `find` gives a source's chunk by its episode and stamp."""
    if event.kind == "start":
        controller.watchdog.input_times = [event.time] * len(controller.watchdog.input_times)
        controller.next_episode = event.episode
        controller.reset()
        controller.start(event.time, Goal(event.name), event.text, Mode(event.mode), event.timeout_s, holding=True)
    elif event.kind == "hold":
        controller.hold(Hold(Reason(event.name), event.text))
    elif event.kind == "reset":
        controller.reset()
    elif event.kind == "chunk":
        controller.on_chunk(find(Source(event.name), event.episode, event.stamp), event.time)
    elif controller.episode:
        controller.pause(event.kind == "pause")
