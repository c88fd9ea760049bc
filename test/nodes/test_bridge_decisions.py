"""The bridge's decisions that need no ROS."""

import pytest

from r2a_ros.messages import Reason
from r2a_ros.nodes.bridge.peers import Peers
from r2a_ros.nodes.bridge.stalls import StallMonitor


@pytest.mark.parametrize(("lost_s", "holds"), [(8.0, True), (0.02, False)])
def test_a_stall_is_reported_once_if_the_robots_time_ran_on_and_not_blamed_on_the_clock(lost_s, holds):
    stalls = StallMonitor(now=0.0)
    assert stalls.ticked(0.0, 100.0) is None
    stalls.wake(8.0)
    assert stalls.check_clock(8.0) is None
    hold = stalls.ticked(8.0, 100.0 + lost_s)
    assert (hold and hold.reason) is (Reason.BRIDGE_STALLED if holds else None)
    assert stalls.ticked(8.02, 100.02 + lost_s) is None


def test_ticks_that_cease_while_the_process_runs_are_a_stopped_clock():
    stalls = StallMonitor(now=1.0)
    stalls.ticked(1.0, 100.0)
    assert not any(stalls.wake(now) or stalls.check_clock(now) for now in (step / 4 for step in range(4, 25)))
    assert stalls.check_clock(6.1).reason is Reason.CLOCK_JUMP


@pytest.mark.parametrize(
    ("node", "instance", "simulated_time", "holds"),
    [
        ("bridge_node", 1, False, False),
        ("bridge_node", 2, True, True),
        ("sim_node", 2, True, False),
        ("sim_node", 2, False, True),
        ("player_node", 2, False, True),
        ("vla_node", 2, False, False),
    ],
)
def test_a_second_bridge_or_a_stand_in_beside_real_arms_holds(node, instance, simulated_time, holds):
    hold = Peers("bridge_node", 1, "", ["vla_node"], simulated_time).hear(node, instance, "")
    assert (hold and hold.reason) == (Reason.SECOND_DRIVER if holds else None)


def test_a_stage_on_another_model_is_an_obstacle_until_it_is_restarted():
    peers = Peers("bridge_node", 1, "abc", ["vla_node"], False)
    peers.hear("vla_node", 2, "")
    assert peers.obstacle.startswith("vla_node runs model none, and the bridge abc.")
    peers.hear("vla_node", 3, "abc")
    assert not peers.obstacle
