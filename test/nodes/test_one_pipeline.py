"""A live run's observations give the same chunks wherever they are fed.

With network:=lab, the nodes see the very JPEG images that the recording keeps. The machine's network is its own.
"""

import signal
import sys
import time
import types
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from r2a_ros import topic_names
from r2a_ros.config import share_path
from r2a_ros.evaluation.episode import EpisodeRunner
from r2a_ros.evaluation.replay import replay
from r2a_ros.messages import Mode, Source
from r2a_ros.method.components import Components
from r2a_ros.pipeline.policy import PolicyStage
from r2a_ros.policies.loading import load_policy
from r2a_ros.recording.bag import Bag
from r2a_ros.recording.chunks import read_chunks, stamp_key
from r2a_ros.robot.rig import load_rig
from r2a_ros.serving.session import Session, SessionSettings

BANANA, POLICY = "put the banana in the pot", "python:fickle:Fickle"
LAB = {"R2A_NETWORK": "lab"}


@pytest.fixture(scope="module")
def live(new_machine):
    """A bag of a corrected episode with a retry, and a shadow one; in dim light, and with a cap on the gate."""
    machine = new_machine()
    machine.environment |= LAB
    (machine.folder / "behaviour").write_text("wide")
    scene = {"shift": "light", "strength": 5, "seed": 1, "camera_rate_hz": 5}
    common, bag = {"network": "lab", "policy": POLICY}, machine.folder / "bag"
    try:
        machine.start_nodes(nodes="sim_node,vla_node,rectifier_node,bridge_node", record=str(bag), **common, **scene)
        machine.start_nodes(nodes="retriever_node", max_gate=0.8, **common)
        machine.r2a("run", BANANA, "--timeout", "7")
        machine.r2a("scene", "--shift", "light", "--strength", "5")
        machine.r2a("run", BANANA, "--mode", "shadow", "--timeout", "3")
        time.sleep(0.3)
        machine.nodes["bridge_node"].send_signal(signal.SIGINT)
        machine.nodes["bridge_node"].wait()
    finally:
        machine.close()

    # Replay rebuilds each query from the recorded ticks, and so lends them to the other paths.
    asked, answer = [], PolicyStage.answer
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(machine.folder)
        patch.setattr(sys, "path", [*sys.path, str(Path(__file__).parent / "peers")])
        patch.setattr(PolicyStage, "answer", lambda *given: asked.append(given[1:]) or answer(*given))
        replayed = replay(bag, policy=POLICY)
        patch.setattr(PolicyStage, "answer", answer)
        robot = load_rig("sim").driven_robot
        components, policy = Components.load(share_path("models", "aloha_sim"), robot), load_policy(POLICY, robot)
        yield types.SimpleNamespace(
            bag=Bag(bag),
            asked=asked,
            replayed=replayed,
            components=components,
            policy=policy,
            chunks=read_chunks(Bag(bag)),
        )
        policy.close()


def published(live, source, query):
    return live.chunks.get((source, query.episode, stamp_key(query.stamp)))


def evaluations_pipeline(live):
    environment = types.SimpleNamespace(robot=live.components.robot)
    pipeline = EpisodeRunner(environment, live.policy, live.components).pipeline("r2a")
    pipeline.correction.corrector.max_gate = 0.8
    return pipeline


def test_the_nodes_evaluation_replay_and_serve_give_the_same_chunks(live):
    asked = [(query, seen) for query, seen in live.asked if query.mode is Mode.CORRECT]
    assert max(message.retries for _, _, message in live.bag.read([topic_names.RETRIEVAL])) > 0
    assert published(live, Source.POLICY, asked[-1][0]).aligned == ("cam_high: light", "cam_low: light")
    live.replayed.require_same()
    assert live.replayed.stages["retriever"].compared >= len(asked) - 1

    pipeline = evaluations_pipeline(live)
    session = Session("test", live.components, live.policy, SessionSettings(rectify=False))
    session.pipeline.correction.corrector.max_gate = 0.8
    for query, observation in asked:
        evaluated = pipeline.answer(query, observation).corrected.chunk.actions
        if not query.warm_up and (expected := published(live, Source.RETRIEVER, query)):
            # A client sends no history, so the one that serve would estimate gives way to the real one.
            session.motion.history = lambda *_, query=query: (query.states, query.commands)
            np.testing.assert_allclose(evaluated, expected.actions, atol=1e-5)
            np.testing.assert_allclose(session.answer(observation).actions, expected.actions, atol=1e-5)


def test_shadow_mode_publishes_what_correct_would_have_executed_and_executes_the_policy(live):
    pipeline, compared = evaluations_pipeline(live), 0
    for query, observation in ((query, seen) for query, seen in live.asked if query.mode is Mode.SHADOW):
        executed, shadow = (published(live, source, query) for source in (Source.POLICY, Source.RETRIEVER))
        np.testing.assert_allclose(executed.actions, live.policy.infer(observation), atol=1e-5)
        if shadow:
            would = pipeline.answer(replace(query, mode=Mode.CORRECT), observation).corrected.chunk.actions
            np.testing.assert_allclose(shadow.actions, would, atol=1e-5)
            compared += np.abs(shadow.actions - executed.actions).max() > 0.01
        else:
            pipeline.correction.observe(query)
    assert compared


def test_the_recording_keeps_what_each_stage_really_ran_with(live):
    report = live.bag.report(Source.RETRIEVER)
    assert report.settings["max_gate"] == 0.8 and report.model_hash == live.components.hash
    assert live.bag.report(Source.POLICY).settings["policy"] == POLICY
    replay(live.bag.path).require_same()
