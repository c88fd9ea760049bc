"""Notices a missed grasp from the fingers' travel, and repeats a demonstrated grasp at the places around it."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from r2a_ros.arrays import Floats
from r2a_ros.method.recovery.belief import REACH, ObjectBelief
from r2a_ros.method.recovery.grasps import CLOSING, Grasps, Hand
from r2a_ros.robot.collision import CollisionModel
from r2a_ros.robot.description import Robot

MAX_RETRIES = 6
"""In one episode, for all arms together."""
EMPTY, DOUBTFUL = 0.15, 0.85
"""Fingers are empty, or may be, below these shares of the narrowest hold in the demonstrations."""
SQUEEZE_S = 0.4
BRUSH_S = 0.1
"""Fingers that were kept from closing for this long have touched something."""
BLOCKED = 0.05
"""So has a hand that stood this many widths higher above its command than in any demonstration."""
OBSTACLE = 0.45
"""A hand that stood this much higher has met something other than its object, and searches no further."""
NEAR = (1.0, 1.0, 0.6)
"""A closing is a grasp if it is within this many widths of a demonstrated one, in x, y and z."""
PLACES_TRIED = 8
HOLD_S, CREEP = 0.2, 0.02
"""Fingers hold something once they have stood short of their command for this long, moving by less than this."""
MOVED = 1.0
"""A hand gets no retry until the policy has taken it this many widths from where the episode began."""
STAYING = 0.1
"""A policy that asks for a place within this many widths of the hand's own asks it to stay."""


@dataclass
class _Closing:
    """A grasp that awaits its verdict, and what was felt in making it."""

    place: Floats
    rise: float
    brushed_s: float = 0.0
    squeezed: bool = False


@dataclass
class _Watch:
    """One hand's grasps of one kind, of which `left` are still expected in this episode.

    `missed` lasts from a miss until the hand next holds something. Its fingers have stood at `stopped_at` for
    `stopped_s`. The hand began at `origin`; `moved` is whether it has left there, and `led` whether the policy
    itself asked for that.
    """

    grasps: Grasps
    left: int
    closed: bool = True
    closing: _Closing | None = None
    whereabouts: ObjectBelief | None = None
    missed: bool = False
    stopped_at: float = np.inf
    stopped_s: float = 0.0
    origin: Floats | None = None
    moved: bool = False
    led: bool = False

    def is_near(self, place: Floats) -> bool:
        return bool(self.left and np.linalg.norm((self.grasps.places - place) / NEAR, axis=1).min() <= 1)


class Recovery:
    """Follows one episode. Get one from `Corrector.recovery`, `observe` at `fps`, and `take_over` for each chunk.

    With `max_retries` at 0 it never takes over, but `take_over` still judges each grasp for `empty_handed`.
    """

    def __init__(self, robot: Robot, fps: float, hands: Sequence[Grasps], max_retries: int = MAX_RETRIES) -> None:
        self.retries, self._max_retries = 0, max_retries
        self._robot, self._fps = robot, fps
        self._watches = [_Watch(grasps, grasps.most) for grasps in hands]
        self._plan: Floats = np.empty((0, len(robot.action)))

    @property
    def empty_handed(self) -> bool:
        """Whether a hand has missed a grasp, and has held nothing since."""
        return any(watch.missed and not self._is_pressing(watch.grasps) for watch in self._watches)

    def observe(self, state: Floats, command: Floats) -> None:
        """Records one control step: what was measured, and the last command sent."""
        self._state, self._command = state.astype(float), command[: len(self._robot.action)].astype(float)
        self._plan = self._plan[1:]
        for watch in self._watches:
            grasps, hand = watch.grasps, watch.grasps.hand
            measured, pose = self._state[hand.measured], self._command[hand.columns]
            if (pose[-1] < CLOSING) != watch.closed:
                watch.closed, watch.closing = not watch.closed, None
                place, reached = hand.places(np.stack([pose, measured]))
                if watch.closed and watch.is_near(place):
                    watch.closing = _Closing(place, reached[2] - place[2] - grasps.rise)
            if watch.closing and self._is_pressing(grasps):
                watch.closing.brushed_s += 1 / self._fps
            self._notice_hold(watch)
            if not watch.moved:
                place = hand.places(pose[None])[0]
                watch.origin = place if watch.origin is None else watch.origin
                watch.moved = bool(np.linalg.norm(place - watch.origin) > MOVED)

    def take_over(self, chunk: Floats, proposed: Floats | None = None) -> Floats | None:
        """Actions to play in place of a chunk (H, D), with the same shape and timing, or None to play the chunk.

        If the chunk has been corrected, give the policy's own as `proposed`, so that motion which the correction
        added does not pass for the policy's.
        """
        for watch in self._watches:
            watch.led = watch.led or proposed is None or self._leads(watch, proposed)
        watches = [watch for watch in self._watches if not watch.grasps.giver or self._is_offered(watch.grasps.giver)]
        for watch in watches:
            if watch.closing:
                self._judge(watch, watch.closing)
        if len(self._plan):
            steps = self._plan[np.minimum(np.arange(len(chunk)), len(self._plan) - 1)]
            return np.pad(steps, ((0, 0), (0, chunk.shape[1] - steps.shape[1])))
        for watch in watches:
            if (giver := watch.grasps.giver) and self.retries < self._max_retries and self._is_unproven(watch, chunk):
                waiting, gripper = chunk.copy(), giver.columns[-1]
                waiting[:, gripper] = np.minimum(chunk[:, gripper], self._command[gripper])
                if len(letting_go := np.flatnonzero(chunk[:, gripper] >= CLOSING)):
                    waiting[letting_go[0] :, giver.columns] = waiting[letting_go[0], giver.columns]
                return waiting
        return None

    def _leads(self, watch: _Watch, proposed: Floats) -> bool:
        """Whether the policy asks for the hand to be somewhere other than where it began, and than where it is."""
        if watch.origin is None:
            return False
        hand = watch.grasps.hand
        asked = hand.places(proposed[:, hand.columns])
        here = hand.places(np.stack([self._command[hand.columns], self._state[hand.measured]]))
        leaves = np.linalg.norm(asked[:, None] - here, axis=2).min(1) > STAYING
        return bool((leaves & (np.linalg.norm(asked - watch.origin, axis=1) > MOVED)).any())

    def _notice_hold(self, watch: _Watch) -> None:
        """Clears a miss once the fingers rest on something. Empty ones lag their command too, but keep moving."""
        reading = self._state[watch.grasps.hand.measured[-1]]
        if watch.closed and self._is_stopped(watch.grasps) and abs(reading - watch.stopped_at) < CREEP:
            watch.stopped_s += 1 / self._fps
        else:
            watch.stopped_at, watch.stopped_s = reading, 0.0
        if watch.stopped_s >= HOLD_S:
            watch.missed = False

    def _is_offered(self, giver: Hand) -> bool:
        """Hand-overs are watched only after a retry, which may have caught the object off its middle."""
        return self.retries > 0 and any(
            self._is_pressing(watch.grasps) for watch in self._watches if watch.grasps.hand is giver
        )

    def _shortfall(self, grasps: Grasps) -> float:
        """How much wider than their command the fingers read."""
        return float(self._state[grasps.hand.measured[-1]] - self._command[grasps.hand.columns[-1]])

    def _is_pressing(self, grasps: Grasps) -> bool:
        return self._shortfall(grasps) > (grasps.held - grasps.squeeze) / 2

    def _is_stopped(self, grasps: Grasps) -> bool:
        """Whether the fingers are neither empty nor at their command, however lightly they press."""
        reading = self._state[grasps.hand.measured[-1]]
        return bool(min(reading, self._shortfall(grasps)) >= EMPTY * grasps.held)

    def _is_unproven(self, watch: _Watch, chunk: Floats) -> bool:
        """Whether the hand is making a grasp, or makes one in this chunk, that is not yet known to hold."""
        if watch.closing:
            return not (watch.closing.squeezed or self._is_pressing(watch.grasps))
        poses = chunk[:, watch.grasps.hand.columns]
        closed = poses[poses[:, -1] < CLOSING]
        return bool(len(closed)) and not watch.closed and watch.is_near(watch.grasps.hand.places(closed[:1])[0])

    def _judge(self, watch: _Watch, closing: _Closing) -> None:
        grasps, hand = watch.grasps, watch.grasps.hand
        pose = self._command[hand.columns]
        share = self._state[hand.measured[-1]] / grasps.held
        may_act = self.retries < self._max_retries and watch.moved and watch.led
        if closing.rise > OBSTACLE:
            watch.closing, watch.left = None, 0
        elif np.linalg.norm((hand.places(pose[None])[0] - closing.place)[:2]) > REACH:
            # The hand has moved on, and what it drops from here could lie anywhere.
            watch.closing, watch.whereabouts, watch.left = None, None, watch.left - 1
        elif share < EMPTY:
            if not watch.whereabouts or np.linalg.norm(watch.whereabouts.centre - closing.place[:2]) > 2 * REACH:
                giver = grasps.giver
                towards = giver.places(self._command[None, giver.columns])[0] if giver else closing.place
                watch.whereabouts = ObjectBelief(grasps, (closing.place + towards)[:2] / 2, hand.heading(pose))
            watch.whereabouts.missed(closing.place[:2], closing.rise > BLOCKED or closing.brushed_s >= BRUSH_S)
            watch.closing, watch.missed = None, True
            if may_act:
                self._retry(grasps, watch.whereabouts, closing.place)
        elif share < DOUBTFUL and not may_act:
            # With no squeeze to settle it, fingers that have freely closed past the narrowest hold are empty.
            watch.missed |= not self._is_stopped(grasps)
        elif share < DOUBTFUL and not (closing.squeezed or len(self._plan)):
            # A policy may stop closing half way. Squeezing as the demonstrations do shows whether anything is there.
            closing.squeezed = True
            self._plan = np.tile(self._command, (round(SQUEEZE_S * self._fps), 1))
            ramp = pose[-1] - grasps.speeds[-1] * np.arange(len(self._plan))
            self._plan[:, hand.columns[-1]] = np.maximum(ramp, min(grasps.squeeze, pose[-1]))

    def _retry(self, grasps: Grasps, whereabouts: ObjectBelief, missed: Floats) -> None:
        """Plans the likeliest grasp that is in reach and free of collisions. Every other column stands still."""
        hand, collision = grasps.hand, CollisionModel(self._robot)
        here = self._command[None, hand.columns]
        least_gaps = np.minimum(collision.signed_distances(self._command[None]), 0)
        for place in itertools.islice(whereabouts.likeliest(), PLACES_TRIED):
            nearest = np.linalg.norm(grasps.places - (*place, missed[2]), axis=1).argmin()
            motion = hand.shifted(grasps.motions[nearest], np.append(place - grasps.places[nearest, :2], 0))
            lift = max(hand.places(grasps.motions[nearest][:1])[0, 2] - hand.places(here)[0, 2], 0)
            above = hand.shifted(here, np.array([0, 0, lift]))
            if motion is None or above is None:
                continue
            path = np.vstack([_swing(here[0], above[0], motion[0], grasps.speeds), _slowed(motion, grasps.speeds)])
            plan = np.tile(self._command, (len(path), 1))
            plan[:, hand.columns] = path
            if (collision.signed_distances(plan) >= least_gaps - 1e-6).all():
                self._plan, self.retries = plan, self.retries + 1
                return


def _swing(start: Floats, corner: Floats, end: Floats, speeds: Floats) -> Floats:
    """Poses from rest at `start` to just before `end`, on a curve that leans to `corner`, within `speeds`."""

    def curve(times: Floats) -> Floats:
        share = (times**2 * (3 - 2 * times))[:, None]
        return (1 - share) ** 2 * start + 2 * share * (1 - share) * middle + share**2 * end

    middle = np.append(corner[:-1], (start[-1] + end[-1]) / 2)
    steps = int(np.ceil((np.abs(np.diff(curve(np.linspace(0, 1, 101)), axis=0)) * 100 / speeds).max()))
    return curve(np.linspace(0, 1, steps, endpoint=False))


def _slowed(motion: Floats, speeds: Floats) -> Floats:
    """The motion, with any step that is faster than `speeds` drawn out."""
    times = np.append(0, np.maximum((np.abs(np.diff(motion, axis=0)) / speeds).max(1), 1).cumsum())
    return np.stack([np.interp(np.arange(times[-1] + 1), times, column) for column in motion.T], 1)
