"""How much of a whole-graph search's top-8 weight is among the bounded search's candidates.

python benchmarks/bounded_search.py models/aloha_sim
"""

import argparse
from unittest import mock

import numpy as np
from correction import LENGTH, displaced

from r2a_ros import Corrector
from r2a_ros.method.components import Components
from r2a_ros.method.retrieval import search
from r2a_ros.method.retrieval.model import RetrievalModel
from r2a_ros.method.store.folder import read_model

SHARE = 0.3
"""The share of queries that are compared. A whole-graph pass is slow, and this spreads them over more episodes."""


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("--queries", type=int, default=200)
    args = parser.parse_args()
    model, rng = read_model(args.model)[1], np.random.default_rng(0)
    corrector, call = Corrector(Components(model)), RetrievalModel.__call__
    kept, apart = [], []

    def both(self, query):
        bounded = call(self, query)
        if rng.random() > SHARE:
            return bounded
        with mock.patch.object(search, "_seed", lambda graph, *_: np.arange(len(graph))[None]):
            whole = call(self, query)
        kept.append(whole.weights[np.isin(whole.nodes, search.find_candidates(self.graph, query).nodes)].sum())
        gap = (whole.reference - bounded.reference).reshape(LENGTH, -1) * self.graph.normalizer.unit
        apart.append(np.linalg.norm(gap, axis=1).mean())
        return bounded

    with mock.patch.object(RetrievalModel, "__call__", both):
        while len(kept) < args.queries:
            demo = displaced(model, model.demonstrations[rng.integers(len(model.demonstrations))], rng)
            corrector.reset(demo.instruction)
            for step, state in enumerate(demo.states):
                corrector.observe(state, demo.actions[max(step - 1, 0)])
                if step % 25 == 0:
                    corrector.correct(demo.actions.take(step + np.arange(LENGTH), 0, mode="clip"))
    print(f"Over {len(kept)} queries, the bounded search keeps {np.mean(kept):.1%} of the weight.")
    print(f"The two references are {np.mean(apart):.3f} apart on average, as a norm over the joints.")


if __name__ == "__main__":
    main()
