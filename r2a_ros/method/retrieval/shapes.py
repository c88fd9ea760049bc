"""The layout of the networks' inputs and weights. None of this is tuning: stored models depend on every value.

A *track* samples one moment: the measured past up to NOW, the last COMMAND, and a chunk's knots from CHUNK on.

Shapes in this package: B queries, N candidates, E edges, A arms, J joints of an arm, C its joints and grippers,
T steps of history, H steps of a chunk, R retrieved segments, S shortlisted ones.
"""

import numpy as np

PAST = np.array([1.0, 0.5, 0.2, 0.0])
"""The moments of the history in a track, as shares of it before now."""
KNOTS = 8
"""The steps of a chunk in a track, spread evenly over whatever length it has."""
NOW, COMMAND, CHUNK = len(PAST) - 1, len(PAST), len(PAST) + 1
TRACK = CHUNK + KNOTS

SPANS = (1, 2, 4, 8, 16, -1, -2, -4, -8, -16)
"""The nodes that each temporal relation spans. Two spatial relations follow them."""
SAME_TASK, OTHER_TASK = len(SPANS), len(SPANS) + 1
RELATIONS = len(SPANS) + 2

RETRIEVER_WIDTH = 32
HARMONIZER_WIDTH = 64
CONTROL_POINTS = 5
"""Of each Bézier curve along a chunk."""
JOINT_FEATURES = 2 * TRACK + 4 * KNOTS + 1
ARM_FEATURES = TRACK + 5
