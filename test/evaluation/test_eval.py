import json
import signal
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from r2a_ros.cli.main import main
from r2a_ros.config import share_path
from r2a_ros.errors import PlanningError, PolicyError
from r2a_ros.evaluation.episode import EpisodeRunner
from r2a_ros.evaluation.methods import CORRECTED, PaperCorrection
from r2a_ros.evaluation.summary import summarize
from r2a_ros.evaluation.trials import ABLATIONS, METHODS, Outcome, Trial, plan_trials
from r2a_ros.messages import Chunk, Mode, Query, Source
from r2a_ros.method.components import Components
from r2a_ros.method.store.folder import write_model
from r2a_ros.policies.loading import load_policy
from r2a_ros.policies.policy import Policy
from r2a_ros.policies.urls import STAND_INS
from r2a_ros.sim.simulation import Simulation
from r2a_ros.sim.tasks import TASKS


class Scripted(Policy):
    def __init__(self, answer):
        self.answer, self.seen = answer, []

    def infer(self, observation):
        self.seen.append(observation.state)
        return self.answer(observation)


@pytest.fixture(scope="module")
def simulation():
    simulation = Simulation()
    yield simulation
    simulation.close()


@pytest.fixture(scope="module")
def components(simulation):
    return Components.load(share_path("models", "aloha_sim"), simulation.robot)


@pytest.fixture(scope="module")
def stand_in(simulation):
    return load_policy("demo", simulation.robot)


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("delay_s", [0.03, 0.4])
def test_the_stand_in_solves_each_task_without_starving(simulation, stand_in, task, delay_s):
    outcome = EpisodeRunner(simulation, stand_in).run(Trial("none", "policy", task, 0, delay_s=delay_s))
    assert outcome.success and outcome.starved_ticks == 0


@pytest.mark.parametrize("method", METHODS[1:])
def test_the_policy_takes_over_near_a_demonstrated_start(simulation, stand_in, components, method):
    policy = Scripted(stand_in.infer)
    outcome = EpisodeRunner(simulation, policy, components).run(Trial("start", method, "hand_over", 0, 5))
    joints = simulation.robot.state_index(simulation.robot.joints)
    starts = components.starts(components.matcher.lookup("hand over the baton")).poses
    at_warm_up, at_first_step = (np.linalg.norm((starts - state)[:, joints], axis=1).min() for state in policy.seen[:2])
    assert at_warm_up > 1.5 and at_first_step < 0.3
    assert outcome.success


@pytest.mark.parametrize("url", STAND_INS)
def test_the_shipped_model_helps_each_stand_in(simulation, components, url):
    runner = EpisodeRunner(simulation, load_policy(url, simulation.robot), components)
    trials = plan_trials(["camera", "light"], ["policy", "r2a"], 3, seed=5000, strength=5)
    alone, helped = np.reshape([runner.run(trial).success for trial in trials], (-1, 2)).sum(0)
    assert helped >= alone + 2 and helped >= 4


@pytest.fixture(scope="module")
def aiming_wide(simulation, stand_in):
    """The stand-in, with the right arm's picks 0.1 rad to the side."""

    def answer(observation):
        chunk = stand_in.infer(observation)
        chunk[:, 7] += 0.1 * (observation.state[13] > 0.6)
        return chunk

    return Scripted(answer)


def test_a_missed_grasp_is_named_and_recovered_from(simulation, aiming_wide, components):
    runner = EpisodeRunner(simulation, aiming_wide, components)
    without, helped = (runner.run(Trial("none", method, "banana_to_pot", 1)) for method in ("no_recovery", "r2a"))
    assert (without.failure, helped.failure) == ("missed grasp", "")


def test_a_hand_over_waits_for_the_taker_after_a_retry(simulation, stand_in, components):
    runner = EpisodeRunner(simulation, stand_in, components)
    assert runner.run(Trial("camera", "no_alignment", "hand_over", 5011, 3)).success
    closed = np.array(runner.trace.commands)[:, [6, 13]] < 0.5
    (first_take, *later_takes), picks = (np.flatnonzero(np.diff(hand.astype(int)) > 0) for hand in closed.T)
    assert len(picks) > 1 and later_takes and closed[first_take : later_takes[-1] + 10, 1].all()


@pytest.mark.parametrize("task", TASKS)
def test_without_a_judge_a_solved_task_ends_as_finished(simulation, stand_in, components, monkeypatch, task):
    with monkeypatch.context() as patch:
        patch.setattr(Simulation, "success", False)
        outcome = EpisodeRunner(simulation, stand_in, components).run(Trial("none", "r2a", task, 0))
    assert outcome.reason == "finished" and outcome.seconds < 13 and simulation.success


def test_a_policy_that_stays_put_ends_as_stalled(simulation, components):
    def stay(observation):
        return np.tile(policy.seen[0], (50, 1))

    policy = Scripted(stay)
    outcome = EpisodeRunner(simulation, policy, components).run(Trial("none", "no_blending", "hand_over", 0))
    assert (outcome.reason, outcome.failure) == ("stalled", "never reached") and outcome.seconds < 6


def test_the_papers_rules_push_a_still_arm_and_ask_sooner_after_a_grasp(components):
    paper, pose = PaperCorrection(components), components.model.demonstrations[0].actions[30]

    def ask(pose):
        rows = np.tile(pose, (25, 1))
        query = Query(1, 0.0, "put the banana in the pot", Mode.CORRECT, False, rows, rows)
        paper.observe(query)
        return paper.answer(
            Chunk(1, 0.0, Source.POLICY, np.tile(pose, (50, 1)), 0.02, paper.robot.action)
        ).chunk.actions

    *_, second, third = (ask(pose) for _ in range(3))
    assert np.ptp(third, axis=0).max() > np.ptp(second, axis=0).max() and paper.query_period_s is None
    periods = [(ask(np.append(pose[:-1], 0)), paper.query_period_s)[1] for _ in range(4)]
    assert periods == [0.2, 0.2, 0.2, None]


def test_a_model_without_the_papers_gate_cannot_run_that_baseline(components, tmp_path, capsys):
    weights = {name: value for name, value in components.model.weights.items() if not name.startswith("published.")}
    write_model(tmp_path / "model", replace(components.model, weights=weights))
    assert main(["eval", "--model", str(tmp_path / "model"), "--methods", "policy,paper"]) == 1
    assert "--paper-gate" in capsys.readouterr().err


def test_every_named_method_exists():
    assert ("policy", *CORRECTED) == METHODS + ABLATIONS


def test_an_episode_repeats_exactly(simulation, stand_in, components):
    runner, trial = (
        EpisodeRunner(simulation, stand_in, components),
        Trial("noise", "r2a", "banana_to_pot", 1, 1),
    )
    first, commands = runner.run(trial), runner.trace.commands
    runner.run(Trial("layout", "r2a", "hand_over", 2, 1))
    assert runner.run(trial) == first and np.array_equal(runner.trace.commands, commands)


def test_a_chunk_takes_over_only_after_its_delay(simulation, stand_in):
    runner = EpisodeRunner(simulation, stand_in)
    runner.run(Trial("none", "policy", "banana_to_pot", 0, delay_s=0.4))
    assert runner.trace.switches[0] == 20
    assert not np.ptp(runner.trace.commands[:20], axis=0).any()


def test_a_policy_that_stands_still_runs_out_of_time(simulation):
    still = Scripted(lambda observation: np.tile(observation.state, (50, 1)))
    outcome = EpisodeRunner(simulation, still).run(Trial("none", "policy", "hand_over", 0))
    assert (outcome.success, outcome.reason, outcome.seconds) == (False, "time_limit", 20)


def test_a_refused_path_fails_the_episode_with_its_reason(simulation, stand_in, components, monkeypatch):
    def refuse(*_):
        raise PlanningError("Boxed in.")

    monkeypatch.setattr(components, "start_path", refuse)
    outcome = EpisodeRunner(simulation, stand_in, components).run(Trial("start", "r2a", "hand_over", 0))
    assert (outcome.success, outcome.reason, outcome.detail) == (False, "rectifier_failed", "Boxed in.")


def test_an_unreachable_policy_is_an_error_and_not_a_low_score(simulation):
    def fail(observation):
        raise PolicyError("Gone.")

    with pytest.raises(PolicyError):
        EpisodeRunner(simulation, Scripted(fail)).run(Trial("none", "policy", "hand_over", 0))


@given(st.integers(1, 40), st.integers(0, 10**6), st.lists(st.sampled_from(METHODS), min_size=1))
def test_every_method_meets_the_same_scenes_once(episodes, seed, methods):
    trials = plan_trials(["none", "light"], methods, episodes, seed)
    scenes = {replace(trial, method="") for trial in trials}
    assert len(scenes) == 2 * episodes
    assert len(trials) == len(set(trials)) == len(scenes) * len(set(methods))


def test_the_table_counts_wins_and_losses_by_scene():
    results = {"policy": [True, False, False, True], "r2a": [False, True, True, True]}
    outcomes = [
        Outcome(Trial("light", method, "hand_over", seed), success, 1.0, "done", "", 0, "" if success else "dropped")
        for method, successes in results.items()
        for seed, success in enumerate(successes)
    ]
    rows = [[cell.strip() for cell in line.split("|")[1:-1]] for line in summarize(outcomes).splitlines()]
    assert ["light", "2/4", "3/4 (+2 -1)"] in rows and ["dropped", "2", "1"] in rows
    assert ["success (95% interval)", "50.0% (15.0 to 85.0)", "75.0% (30.1 to 95.4)"] in rows
    assert ["gain in points (95%)", "", "+25.0 ± 152.3"] in rows


def test_the_command_prints_a_table_and_writes_json(tmp_path, capsys):
    path = tmp_path / "new" / "results.json"
    arguments = ["--shifts", "none, start", "--methods", "policy", "--episodes", "1", "--seed", "3"]
    assert main(["eval", *arguments, "--jobs", "1", "--json", str(path)]) == 0
    rows = json.loads(path.read_text())
    assert [(row["shift"], row["method"], row["task"], row["seed"]) for row in rows] == [
        (shift, "policy", "banana_to_pot", 3) for shift in ("none", "start")
    ]
    printed = capsys.readouterr().out
    assert "stand-in" in printed and f"| start | {rows[1]['success']:d}/1" in printed


def test_a_resumed_run_keeps_earlier_outcomes_and_refuses_another_policy(tmp_path, capsys):
    path = tmp_path / "results.json"
    arguments = ["eval", "--shifts", "none", "--methods", "policy", "--jobs", "1", "--json", str(path), "--resume"]
    assert main([*arguments, "--episodes", "1"]) == 0
    earlier = json.loads(path.read_text())[0] | {"seconds": 123}
    path.write_text(json.dumps([earlier]))
    assert main([*arguments, "--episodes", "2"]) == main([*arguments, "--episodes", "1"]) == 0
    assert main([*arguments, "--policy-config", "openpi_aloha"]) == 1
    assert "another file" in capsys.readouterr().err
    first, second = json.loads(path.read_text())
    assert first == earlier and second["seed"] == 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--shifts", "camra"], "Did you mean 'camera'"),
        (["--methods", "oracle"], "Choose from: policy, start, knn, paper, r2a"),
        (["--resume"], "does not hold results"),
        (["--methods", ""], "at least one"),
        (["--episodes", "0"], "from 1 to"),
        (["--env", "alhoa"], "Did you mean 'aloha'"),
        (["--seed", "-1"], "0 or more"),
        (["--strength", "0"], "1 to 5"),
        (["--delay", "nan"], "delay from 0"),
        (["--jobs", "0"], "1 or more"),
        (["--model", "absent", "--jobs", "1"], "not a model folder"),
    ],
)
def test_wrong_arguments_are_explained_and_keep_earlier_results(tmp_path, capsys, arguments, message):
    path = tmp_path / "results.json"
    path.write_text("earlier")
    assert main(["eval", *arguments, "--json", str(path)]) == 1
    assert message in capsys.readouterr().err and path.read_text() == "earlier"


def test_interrupting_a_hung_policy_ends_the_run_and_its_workers(tmp_path):
    (tmp_path / "hung.py").write_text(
        "import time\n\ndef make():\n    print('hung', flush=True)\n    time.sleep(300)\n"
    )
    command = [sys.executable, "-c", "from r2a_ros.cli.main import main; raise SystemExit(main())"]
    command += ["eval", "--policy", "python:hung:make", "--methods", "policy"]
    with subprocess.Popen(
        command,
        cwd=tmp_path,
        stdout=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        assert process.stdout.readline() == "hung\n"
        process.send_signal(signal.SIGINT)
        process.communicate(timeout=120)  # The pipe closes only once the workers have gone too.
    assert process.returncode == 130
