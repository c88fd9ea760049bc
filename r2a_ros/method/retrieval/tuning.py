"""The tuning of retrieval. What fixes the shapes of stored weights is in `shapes`."""

from dataclasses import dataclass


@dataclass(frozen=True)
class RetrievalTuning:
    """The graph, the search and the networks' use.

    Stored weights load under any values, but were trained under these: train again after a change.
    """

    # Graph
    node_s: float = 0.1
    """A node's duration: short enough to locate a grasp, and several frames at usual rates."""
    look_back_s: float = 0.3
    """A search key holds the positions this long ago too, which tells the way out from the way back."""
    key_size: int = 10
    """Principal components in a search key. KD-trees slow down sharply in more dimensions."""
    same_task_neighbours: int = 8
    """Spatial edges, for each node and arm, to other demonstrations of its task."""
    other_task_neighbours: int = 4
    """Those to other tasks. They are fewer, since they say less about what comes next."""
    search_slack: float = 1.0
    """To save time, tree searches may return neighbours up to 1 + this times as far as the true ones."""

    # Search
    history_s: float = 0.8
    """The past that a query holds, which shows the direction and speed of the arms."""
    horizon_s: float = 4.0
    """The networks see this much of a chunk at most, since its knots would otherwise lie too far apart."""
    memory_s: float = 3.0
    """An answer older than this no longer seeds the next search: the robot may be anywhere by then."""
    pool_near_arms: int = 128
    """Nodes of the likeliest task, near the arms, in the pool. It is large since a pause fills it quickly."""
    pool_near_goal: int = 32
    """Those that lead to the chunk's end, which find the moment when the arms are off the demonstrated path."""
    pool_candidates: int = 40
    """Nodes of the pool that become candidates. The networks' cost grows with this."""
    nearest_candidates: int = 24
    """This many of those are the nearest to the arms, whatever the chunk, which may be wrong."""
    any_task_candidates: int = 12
    """Further candidates near the arms in any task, in case the instruction misleads."""

    # Networks
    message_rounds: int = 3
    """Rounds of message passing. Temporal edges span up to 16 nodes, so a few reach far."""
    shortlist: int = 24
    """Candidates that are rescored. Their spread shows the gate how demonstrations vary here."""
    segments: int = 8
    """The best of the shortlist, which are averaged so that no one demonstration's quirks are followed."""
    fade_s: float = 0.5
    """Past the horizon, the gate closes over this time, so that the correction ends without a jump."""
    progress_tolerance: float = 0.15
    """Nodes this near in progress, from 0 to 1, count as one answer to where the robot is."""


RETRIEVAL = RetrievalTuning()
