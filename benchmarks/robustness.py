"""The robustness benchmark: three stand-in policies, five methods, and the ablations.

    python benchmarks/robustness.py [FOLDER]

Outcomes are kept in FOLDER (runs/robustness), and an interrupted run goes on where it stopped. Two ablations train
models of their own, from the demonstrations that scripts/build_models leaves in runs/.
"""

import sys
from dataclasses import replace
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from scipy.stats import binomtest

from r2a_ros.cli.main import main as r2a
from r2a_ros.config import share_path
from r2a_ros.datasets.loading import load_demonstrations
from r2a_ros.evaluation.summary import gain, markdown, read_outcomes, share, summarize
from r2a_ros.evaluation.trials import ABLATIONS, METHODS, Outcome
from r2a_ros.method.store.folder import read_model, write_model
from r2a_ros.policies.loading import load_policy
from r2a_ros.policies.urls import STAND_INS
from r2a_ros.sim.shifts import SHIFTS
from r2a_ros.training.fitting import TrainingConfig
from r2a_ros.training.replay import replay
from r2a_ros.training.train import train

SEED, EPISODES, ABLATED_EPISODES = 30_000, 105, 60
"""Multiples of 15, so that every task meets every strength equally often."""
RETRAINED = {"no_gnn": TrainingConfig(messages=False), "no_ranking": TrainingConfig(ranking=False)}
COLOURS = ("#999999", "#c5c5c5", "#e69f00", "#56b4e9", "#009e73")


def evaluate(
    path: Path, episodes: int, shifts: tuple[str, ...], methods: tuple[str, ...], *options: str
) -> list[Outcome]:
    """Runs whatever the file does not hold yet."""
    scenes = ["--seed", str(SEED), "--episodes", str(episodes), "--shifts", ",".join(shifts)]
    if status := r2a(["eval", *scenes, "--methods", ",".join(methods), "--json", str(path), "--resume", *options]):
        sys.exit(status)
    return read_outcomes(path)


def retrain(folder: Path, config: TrainingConfig) -> None:
    """The shipped model, with its networks trained by another config."""
    shipped = read_model(share_path("models", "aloha_sim"))[1]
    demonstrations = load_demonstrations([share_path("runs", "first_100")], shipped.robot).demonstrations
    proposals = replay(load_policy("demo", shipped.robot), "demo None", shipped.robot, demonstrations)
    model = train(shipped.robot, demonstrations, proposals, config=config)[0]
    write_model(folder, replace(model, weights=shipped.weights | model.weights))


def ablate(folder: Path, default: list[Outcome]) -> str:
    """Each ablation beside `r2a`, with the first stand-in."""
    outcomes = evaluate(folder / "ablations.json", ABLATED_EPISODES, SHIFTS[1:], ABLATIONS)
    for name, config in RETRAINED.items():
        if not (folder / name).exists():
            retrain(folder / name, config)
        own = evaluate(folder / f"{name}.json", ABLATED_EPISODES, SHIFTS[1:], ("r2a",), "--model", str(folder / name))
        outcomes += [replace(each, trial=replace(each.trial, method=name)) for each in own]
    outcomes += [each for each in default if each.trial.seed < SEED + ABLATED_EPISODES and each.trial.shift != "none"]
    rows = [
        [name, rate(outcomes, name), gain(outcomes, name, "r2a")] for name in ("r2a", *ABLATIONS, *RETRAINED, "policy")
    ]
    return markdown([["variant", "success (95% interval)", "against r2a"], *rows])


def successes(outcomes: list[Outcome], method: str) -> list[bool]:
    return [each.success for each in outcomes if each.trial.method == method]


def rate(outcomes: list[Outcome], method: str) -> str:
    own = successes(outcomes, method)
    return share(sum(own), len(own))


def without(outcomes: list[Outcome], *shifts: str) -> list[Outcome]:
    return [each for each in outcomes if each.trial.shift not in shifts]


def draw(outcomes: list[Outcome], path: Path) -> None:
    """Success by shift and method, with 95% Wilson intervals."""
    figure, axes = plt.subplots(figsize=(10, 3.4), layout="constrained")
    for index, (method, colour) in enumerate(zip(METHODS, COLOURS, strict=True)):
        cells = [successes([each for each in outcomes if each.trial.shift == shift], method) for shift in SHIFTS]
        rates = np.array([np.mean(cell) for cell in cells])
        bounds = np.array([binomtest(sum(cell), len(cell)).proportion_ci(method="wilson") for cell in cells])
        places, errors = np.arange(len(SHIFTS)) + 0.16 * (index - 2), 100 * np.abs(bounds.T - rates)
        axes.bar(places, 100 * rates, 0.16, yerr=errors, color=colour, label=method, error_kw={"linewidth": 0.7})
    axes.set(xticks=range(len(SHIFTS)), xticklabels=SHIFTS, ylim=(0, 102), ylabel="success, %")
    axes.set_title("Three stand-in policies in simulation, pooled", loc="left")
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside right center", frameon=False)
    figure.savefig(path, dpi=110)


def main() -> None:
    folder = Path(sys.argv[1] if sys.argv[1:] else "runs/robustness")
    by_policy = {
        url: evaluate(folder / f"{kind}.json", EPISODES, SHIFTS, METHODS, "--policy", url)
        for url, kind in STAND_INS.items()
    }
    ablations = ablate(folder, by_policy["demo"])
    pooled = [each for outcomes in by_policy.values() for each in outcomes]
    rows = [["policy", "unshifted", "alone", "with r2a", "gain", "without start", "over knn", "over paper"]]
    for url, outcomes in (by_policy | {"pooled": pooled}).items():
        shifted, unshifted = without(outcomes, "none"), successes(without(outcomes, *SHIFTS[1:]), "policy")
        rates = [f"{np.mean(own):.1%}" for own in (unshifted, *(successes(shifted, m) for m in ("policy", "r2a")))]
        leads = [gain(shifted, "r2a", baseline) for baseline in ("knn", "paper")]
        rows.append([url, *rates, gain(shifted, "r2a"), gain(without(shifted, "start"), "r2a"), *leads])
    print("\nAll policies", summarize(pooled), markdown(rows), ablations, sep="\n\n")
    draw(pooled, folder / "robustness.png")


if __name__ == "__main__":
    main()
