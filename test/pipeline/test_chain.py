"""The three stages, given the queries of a simulated episode in dim light whose policy aims wide."""

import types
from dataclasses import replace

import numpy as np
import pytest

from r2a_ros.config import share_path
from r2a_ros.errors import PolicyError
from r2a_ros.evaluation.episode import EpisodeRunner
from r2a_ros.evaluation.trials import Trial
from r2a_ros.messages import Goal, Match, Mode, PathQuery
from r2a_ros.method.components import Components
from r2a_ros.pipeline.chain import Pipeline
from r2a_ros.policies.loading import load_policy
from r2a_ros.sim.simulation import Simulation


@pytest.fixture(scope="module")
def episode():
    """A runner, the stand-in behind its policy, and each query with its observation and answers."""
    simulation, heard, answer = Simulation(), [], Pipeline.answer
    stand_in = load_policy("demo", simulation.robot)
    policy = types.SimpleNamespace(reset=stand_in.reset)
    policy.infer = lambda seen: stand_in.infer(seen) + np.float32(0.1 * (seen.state[13] > 0.6) * np.eye(14)[7])
    components = Components.load(share_path("models", "aloha_sim"), simulation.robot)
    runner = EpisodeRunner(simulation, policy, components)

    def noted(pipeline, query, observation):
        heard.append((query, observation, answer(pipeline, query, observation)))
        return heard[-1][2]

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Pipeline, "answer", noted)
        runner.run(Trial("light", "r2a", "banana_to_pot", 1, 5))
    simulation.close()
    assert heard[-1][2].corrected.retries and heard[-1][2].proposed.aligned
    return types.SimpleNamespace(runner=runner, policy=policy, components=components, heard=heard)


def test_shadow_mode_gives_what_correct_executed_beside_the_untouched_policys_chunk(episode):
    pipeline = episode.runner.pipeline("r2a")
    for query, observation, executed in episode.heard:
        answers = pipeline.answer(replace(query, mode=Mode.SHADOW), observation)
        np.testing.assert_array_equal(answers.corrected.chunk.actions, executed.corrected.chunk.actions)
        np.testing.assert_array_equal(answers.proposed.actions, episode.policy.infer(observation))


def test_the_second_call_is_left_out_without_time_for_it(episode):
    stage, (query, observation, _) = episode.runner.pipeline("r2a").policy, episode.heard[1]
    query = replace(query, mode=Mode.SHADOW)
    assert stage.answer_aligned(query, observation, stage.answer(query, observation), lambda: False) is None


def test_a_reworded_instruction_is_matched_once_for_all_three_stages(episode, monkeypatch):
    asked, banana = [], Match(np.float32([1, 0, 0]), 1.0, "put the banana in the pot")
    monkeypatch.setattr(episode.components.matcher, "match", lambda text: asked.append(text) or banana)
    pipeline, first = episode.runner.pipeline("r2a"), episode.heard[0][0]
    pipeline.plan(PathQuery(first.episode, 0, "fruit to pan", Goal.TASK, first.states[-1], first.commands[-1]))
    for query, observation, executed in episode.heard[:5]:
        answers = pipeline.answer(replace(query, instruction="fruit to pan"), observation)
        np.testing.assert_array_equal(answers.corrected.chunk.actions, executed.corrected.chunk.actions)
    assert asked == ["fruit to pan"]


def test_a_query_that_failed_can_be_asked_again(episode, monkeypatch):
    def fail(_):
        raise PolicyError("Gone.")

    pipeline = episode.runner.pipeline("r2a")
    for query, observation, executed in episode.heard[:5]:
        with monkeypatch.context() as patch, pytest.raises(PolicyError):
            patch.setattr(episode.policy, "infer", fail)
            pipeline.answer(query, observation)
        chunk = pipeline.answer(query, observation).corrected.chunk
        np.testing.assert_array_equal(chunk.actions, executed.corrected.chunk.actions)
