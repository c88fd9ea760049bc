"""Notices a missed grasp from the fingers' travel, and repeats a demonstrated grasp at the positions around it."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from r2a_ros.arrays import Floats
from r2a_ros.method.recovery.belief import ObjectBelief
from r2a_ros.method.recovery.grasps import DemonstratedGrasps
from r2a_ros.method.recovery.hand import Hand
from r2a_ros.method.recovery.tuning import RECOVERY
from r2a_ros.method.tuning import GRIPPERS
from r2a_ros.robot.collision import CollisionModel
from r2a_ros.robot.description import Robot


@dataclass
class _PendingGrasp:
    """A grasp that awaits its verdict, and what was felt in making it."""

    position: Floats
    rise: float
    contact_s: float = 0.0
    squeezed: bool = False


@dataclass
class _GraspState:
    """One hand's grasps of one kind, of which `remaining` are still expected in this episode.

    `missed` lasts from a miss until the hand next holds something. Its fingers have stood at `stopped_at` for
    `stopped_s`. The hand began at `origin`; `moved` is whether it has left there, and `policy_led` whether the policy
    itself asked for that.
    """

    grasps: DemonstratedGrasps
    remaining: int
    closed: bool = True
    pending: _PendingGrasp | None = None
    belief: ObjectBelief | None = None
    missed: bool = False
    stopped_at: float = np.inf
    stopped_s: float = 0.0
    origin: Floats | None = None
    moved: bool = False
    policy_led: bool = False

    def is_near(self, position: Floats) -> bool:
        """Whether a closing with the tool at `position` (3,) is one of the grasps that are still expected."""
        offsets = (self.grasps.positions - position) / RECOVERY.grasp_range
        return bool(self.remaining and np.linalg.norm(offsets, axis=1).min() <= 1)


class Recovery:
    """Follows one episode. Get one from `Corrector.recovery`, `observe` at `fps`, and `take_over` for each chunk.

    With `max_retries` at 0 it never takes over, but `take_over` still judges each grasp for `empty_handed`.
    """

    def __init__(
        self, robot: Robot, fps: float, grasps: Sequence[DemonstratedGrasps], max_retries: int = RECOVERY.max_retries
    ) -> None:
        self.retries, self._max_retries = 0, max_retries
        self._robot, self._fps = robot, fps
        self._tracked = [_GraspState(kind, kind.max_count) for kind in grasps]
        self._plan: Floats = np.empty((0, len(robot.action)))

    @property
    def empty_handed(self) -> bool:
        """Whether a hand has missed a grasp, and has held nothing since."""
        return any(tracked.missed and not self._is_pressing(tracked.grasps) for tracked in self._tracked)

    def observe(self, state: Floats, command: Floats) -> None:
        """Records one control step: what was measured, and the last command sent."""
        self._state, self._command = state.astype(float), command[: len(self._robot.action)].astype(float)
        self._plan = self._plan[1:]
        for tracked in self._tracked:
            grasps, hand = tracked.grasps, tracked.grasps.hand
            measured, commanded = self._state[hand.state_columns], self._command[hand.action_columns]
            if (commanded[-1] < GRIPPERS.closed_below) != tracked.closed:
                tracked.closed, tracked.pending = not tracked.closed, None
                position, reached = hand.tool_positions(np.stack([commanded, measured]))
                if tracked.closed and tracked.is_near(position):
                    tracked.pending = _PendingGrasp(position, reached[2] - position[2] - grasps.rise)
            if tracked.pending and self._is_pressing(grasps):
                tracked.pending.contact_s += 1 / self._fps
            self._update_hold(tracked)
            if not tracked.moved:
                position = hand.tool_positions(commanded[None])[0]
                tracked.origin = position if tracked.origin is None else tracked.origin
                tracked.moved = bool(np.linalg.norm(position - tracked.origin) > RECOVERY.min_travel)

    def take_over(self, chunk: Floats, proposed: Floats | None = None) -> Floats | None:
        """Actions to play in place of a chunk (H, D), with the same shape and timing, or None to play the chunk.

        If the chunk has been corrected, give the policy's own as `proposed`, so that motion which the correction
        added does not pass for the policy's.
        """
        for tracked in self._tracked:
            tracked.policy_led = tracked.policy_led or proposed is None or self._policy_leads(tracked, proposed)
        active = [each for each in self._tracked if not each.grasps.giver or self._is_offered(each.grasps.giver)]
        for tracked in active:
            if tracked.pending:
                self._judge_grasp(tracked, tracked.pending)
        if len(self._plan):
            steps = self._plan[np.minimum(np.arange(len(chunk)), len(self._plan) - 1)]
            return np.pad(steps, ((0, 0), (0, chunk.shape[1] - steps.shape[1])))
        for tracked in active:
            giver = tracked.grasps.giver
            if giver and self.retries < self._max_retries and self._is_unproven(tracked, chunk):
                waiting, gripper = chunk.copy(), giver.action_columns[-1]
                waiting[:, gripper] = np.minimum(chunk[:, gripper], self._command[gripper])
                if len(letting_go := np.flatnonzero(chunk[:, gripper] >= GRIPPERS.closed_below)):
                    waiting[letting_go[0] :, giver.action_columns] = waiting[letting_go[0], giver.action_columns]
                return waiting
        return None

    def _policy_leads(self, tracked: _GraspState, proposed: Floats) -> bool:
        """Whether the policy asks for the hand to be somewhere other than where it began, and than where it is."""
        if tracked.origin is None:
            return False
        hand = tracked.grasps.hand
        asked = hand.tool_positions(proposed[:, hand.action_columns])
        here = hand.tool_positions(np.stack([self._command[hand.action_columns], self._state[hand.state_columns]]))
        leaves = np.linalg.norm(asked[:, None] - here, axis=2).min(1) > RECOVERY.stay_distance
        return bool((leaves & (np.linalg.norm(asked - tracked.origin, axis=1) > RECOVERY.min_travel)).any())

    def _update_hold(self, tracked: _GraspState) -> None:
        """Clears a miss once the fingers rest on something. Empty ones lag their command too, but keep moving."""
        reading = self._state[tracked.grasps.hand.state_columns[-1]]
        at_rest = abs(reading - tracked.stopped_at) < RECOVERY.finger_creep
        if tracked.closed and at_rest and self._is_stopped(tracked.grasps):
            tracked.stopped_s += 1 / self._fps
        else:
            tracked.stopped_at, tracked.stopped_s = reading, 0.0
        if tracked.stopped_s >= GRIPPERS.hold_s:
            tracked.missed = False

    def _is_offered(self, giver: Hand) -> bool:
        """Hand-overs are followed only after a retry, which may have caught the object off its middle."""
        return self.retries > 0 and any(
            self._is_pressing(tracked.grasps) for tracked in self._tracked if tracked.grasps.hand is giver
        )

    def _finger_error(self, grasps: DemonstratedGrasps) -> float:
        """How much wider than their command the fingers read."""
        return float(self._state[grasps.hand.state_columns[-1]] - self._command[grasps.hand.action_columns[-1]])

    def _is_pressing(self, grasps: DemonstratedGrasps) -> bool:
        return self._finger_error(grasps) > (grasps.narrowest_hold - grasps.squeeze) / 2

    def _is_stopped(self, grasps: DemonstratedGrasps) -> bool:
        """Whether the fingers are neither empty nor at their command, however lightly they press."""
        reading = self._state[grasps.hand.state_columns[-1]]
        return bool(min(reading, self._finger_error(grasps)) >= GRIPPERS.empty_share * grasps.narrowest_hold)

    def _is_unproven(self, tracked: _GraspState, chunk: Floats) -> bool:
        """Whether the hand is making a grasp, or makes one in this chunk, that is not yet known to hold."""
        if tracked.pending:
            return not (tracked.pending.squeezed or self._is_pressing(tracked.grasps))
        hand = tracked.grasps.hand
        commands = chunk[:, hand.action_columns]
        closed = commands[commands[:, -1] < GRIPPERS.closed_below]
        return bool(len(closed)) and not tracked.closed and tracked.is_near(hand.tool_positions(closed[:1])[0])

    def _judge_grasp(self, tracked: _GraspState, pending: _PendingGrasp) -> None:
        grasps, hand = tracked.grasps, tracked.grasps.hand
        commanded = self._command[hand.action_columns]
        share = self._state[hand.state_columns[-1]] / grasps.narrowest_hold
        may_act = self.retries < self._max_retries and tracked.moved and tracked.policy_led
        if pending.rise > RECOVERY.obstacle_height:
            tracked.pending, tracked.remaining = None, 0
        elif np.linalg.norm((hand.tool_positions(commanded[None])[0] - pending.position)[:2]) > RECOVERY.search_radius:
            # The hand has moved on, and what it drops from here could lie anywhere.
            tracked.pending, tracked.belief, tracked.remaining = None, None, tracked.remaining - 1
        elif share < GRIPPERS.empty_share:
            tracked.belief = self._update_belief(tracked, pending)
            tracked.pending, tracked.missed = None, True
            if may_act:
                self._retry(grasps, tracked.belief, pending.position)
        elif share < RECOVERY.doubtful_share and not may_act:
            # With no squeeze to settle it, fingers that have freely closed past the narrowest hold are empty.
            tracked.missed |= not self._is_stopped(grasps)
        elif share < RECOVERY.doubtful_share and not (pending.squeezed or len(self._plan)):
            # A policy may stop closing half way. Squeezing as the demonstrations do shows whether anything is there.
            pending.squeezed = True
            self._plan = np.tile(self._command, (round(RECOVERY.squeeze_s * self._fps), 1))
            ramp = commanded[-1] - grasps.top_speeds[-1] * np.arange(len(self._plan))
            self._plan[:, hand.action_columns[-1]] = np.maximum(ramp, min(grasps.squeeze, commanded[-1]))

    def _update_belief(self, tracked: _GraspState, miss: _PendingGrasp) -> ObjectBelief:
        """The belief after a miss. One far from the earlier misses starts a new belief, half way to any giver."""
        hand, giver, belief = tracked.grasps.hand, tracked.grasps.giver, tracked.belief
        if not belief or np.linalg.norm(belief.centre - miss.position[:2]) > 2 * RECOVERY.search_radius:
            towards = giver.tool_positions(self._command[None, giver.action_columns])[0] if giver else miss.position
            yaw = hand.finger_yaw(self._command[hand.action_columns])
            belief = ObjectBelief(tracked.grasps, (miss.position + towards)[:2] / 2, yaw)
        touched = miss.rise > RECOVERY.contact_height or miss.contact_s >= RECOVERY.contact_s
        belief.update_on_miss(miss.position[:2], touched)
        return belief

    def _retry(self, grasps: DemonstratedGrasps, belief: ObjectBelief, missed_at: Floats) -> None:
        """Plans the likeliest grasp that is in reach and free of collisions. Every other column stands still."""
        hand, collision = grasps.hand, CollisionModel(self._robot)
        here = self._command[None, hand.action_columns]
        min_distances = np.minimum(collision.signed_distances(self._command[None]), 0)
        for position in itertools.islice(belief.ranked_positions(), RECOVERY.max_targets):
            nearest = np.linalg.norm(grasps.positions - (*position, missed_at[2]), axis=1).argmin()
            grasp = hand.solve_ik(grasps.motions[nearest], np.append(position - grasps.positions[nearest, :2], 0))
            lift = max(hand.tool_positions(grasps.motions[nearest][:1])[0, 2] - hand.tool_positions(here)[0, 2], 0)
            above = hand.solve_ik(here, np.array([0, 0, lift]))
            if grasp is None or above is None:
                continue
            transfer = _bezier_transfer(here[0], above[0], grasp[0], grasps.top_speeds)
            path = np.vstack([transfer, _retime(grasp, grasps.top_speeds)])
            plan = np.tile(self._command, (len(path), 1))
            plan[:, hand.action_columns] = path
            if (collision.signed_distances(plan) >= min_distances - 1e-6).all():
                self._plan, self.retries = plan, self.retries + 1
                return


def _bezier_transfer(start: Floats, corner: Floats, end: Floats, top_speeds: Floats) -> Floats:
    """Joint positions (N, J + 1) from rest at `start` to just before `end`, within `top_speeds` per step.

    The path is a quadratic Bézier curve with `corner` as its control point, timed by smoothstep.
    """

    def curve(times: Floats) -> Floats:
        share = (times**2 * (3 - 2 * times))[:, None]
        return (1 - share) ** 2 * start + 2 * share * (1 - share) * middle + share**2 * end

    middle = np.append(corner[:-1], (start[-1] + end[-1]) / 2)
    steps = int(np.ceil((np.abs(np.diff(curve(np.linspace(0, 1, 101)), axis=0)) * 100 / top_speeds).max()))
    return curve(np.linspace(0, 1, steps, endpoint=False))


def _retime(motion: Floats, top_speeds: Floats) -> Floats:
    """The motion (T, J + 1) resampled, with any step that is faster than `top_speeds` drawn out."""
    times = np.append(0, np.maximum((np.abs(np.diff(motion, axis=0)) / top_speeds).max(1), 1).cumsum())
    return np.stack([np.interp(np.arange(times[-1] + 1), times, column) for column in motion.T], 1)
