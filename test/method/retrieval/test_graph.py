from dataclasses import replace

import numpy as np
import pytest

from r2a_ros.method.normalizer import Normalizer, measure_scales
from r2a_ros.method.retrieval import graph as graph_module
from r2a_ros.method.retrieval.graph import RELATION, MotionGraph
from r2a_ros.method.retrieval.search import RetrievalQuery, find_candidates
from r2a_ros.method.retrieval.shapes import SPANS
from r2a_ros.method.retrieval.tuning import RETRIEVAL


@pytest.fixture(scope="module")
def build(odd_robot):
    def build(demonstrations):
        normalizer = Normalizer(odd_robot, **measure_scales(odd_robot, demonstrations))
        return MotionGraph(demonstrations, np.arange(len(demonstrations)) % 2, normalizer)

    return build


@pytest.fixture(scope="module")
def graph(build, make_demo):
    return build([make_demo(seed) for seed in range(12)])


def test_edges_join_what_their_relation_says(graph):
    node, arm, column = np.nonzero(graph.neighbours >= 0)
    other, relation = graph.neighbours[node, arm, column], RELATION[column]
    temporal = relation < len(SPANS)
    assert set(relation) == set(RELATION)
    assert ((other - node)[temporal] == np.take(SPANS, relation[temporal])).all()
    assert ((graph.demonstration[node] == graph.demonstration[other]) == temporal).all()
    assert ((graph.task[node] != graph.task[other]) == (relation == RELATION.max())).all()
    closed = graph.actions[graph.frame, 0, -1] * graph.normalizer.travel <= 55
    assert (closed[node] == closed[other])[~temporal & (arm == 0)].all()


def test_a_node_never_spans_a_grasp(graph):
    closed = graph.actions[:, 0, -1] * graph.normalizer.travel <= 55
    assert (closed == closed[graph.frame[graph.node_at]]).all()


def test_a_pause_does_not_advance_progress(build, make_demo):
    demo = make_demo(0)
    frames = np.r_[:20, [20] * 60, 20 : len(demo.states)]
    graph = build([replace(demo, states=demo.states[frames], actions=demo.actions[frames])])
    assert (graph.progress[0], graph.progress[-1]) == (0, 1)
    assert (np.diff(graph.progress) >= 0).all()
    assert graph.progress[graph.node_at[20]] == graph.progress[graph.node_at[79]]


def test_candidates_carry_exactly_the_edges_among_them(graph):
    positions = graph.actions[np.array([[20], [150], [300]]) + np.arange(17)]
    query = RetrievalQuery(positions, positions, np.full(3, 16), positions, np.eye(2)[[0, 1, 1]], np.full((3, 8), -1))
    found = find_candidates(graph, query)
    rows, count = found.nodes.shape
    pairs = [(row, node, arm) for row in range(rows) for node in found.nodes[row] for arm in range(2)]
    expected = [
        ((row, other, arm), (row, node, arm), RELATION[column])
        for row, node, arm in set(pairs)
        for column, other in enumerate(graph.neighbours[node, arm])
        if other in found.nodes[row]
    ]
    edges = zip(*found.edges, found.relations, strict=True)
    assert len(expected) > rows * count
    assert sorted((pairs[source], pairs[target], kind) for source, target, kind in edges) == sorted(expected)


def query_at(graph, node, chunk=None):
    """The node's own moment, with its demonstration's chunk or another."""
    past, future = (
        graph.actions[graph.frames(np.array([node]), steps)] for steps in (np.arange(-17, 0), np.arange(17))
    )
    tasks = np.eye(2)[graph.task[[node]]]
    return RetrievalQuery(past, past, np.array([16]), future if chunk is None else chunk, tasks, np.full((1, 8), -1))


def test_a_moment_is_found_among_many_that_stand_at_the_same_positions(build, make_demo):
    demo = make_demo(0)
    frames = np.r_[:20, [20] * 150, 20 : len(demo.states)]
    graph = build([replace(demo, states=demo.states[frames], actions=demo.actions[frames])])
    for node in graph.node_at[160:170]:
        assert node in find_candidates(graph, query_at(graph, node)).nodes


def test_a_wrong_chunk_does_not_crowd_out_the_nodes_nearest_to_the_arms(graph, monkeypatch):
    monkeypatch.setattr(graph_module, "RETRIEVAL", replace(RETRIEVAL, search_slack=0))
    query = query_at(graph, graph.node_at[30], graph.actions[None, 60:77])
    key = graph.key(query.commands[:, -1], query.commands[:, -1 - graph.steps(RETRIEVAL.look_back_s)])
    assert np.isin(graph.nearest(key, RETRIEVAL.nearest_candidates, 0), find_candidates(graph, query).nodes).all()
