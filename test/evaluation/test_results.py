"""What `r2a eval` does to a results file, and what the page makes of it. No episode is simulated."""

import json
import re

import pytest

from r2a_ros.cli.main import main
from r2a_ros.evaluation import workers
from r2a_ros.evaluation.trials import Outcome


@pytest.fixture
def path(tmp_path):
    return tmp_path / "results.json"


@pytest.fixture
def evaluate(path, monkeypatch):
    """Unshifted scenes always succeed, and shifted ones for seeds below 3 at the default delay."""

    def run_trials(subject, trials, jobs):
        for trial in trials:
            success = trial.shift == "none" or (trial.seed < 3 and trial.delay_s == 0.14)
            yield Outcome(trial, success, 1.0, "done", "", 0, "")

    monkeypatch.setattr(workers, "run_trials", run_trials)
    command = ["eval", "--shifts", "none,light", "--methods", "policy", "--episodes", "5", "--json", str(path)]
    return lambda *options: main([*command, *options])


def report(path):
    assert main(["report", str(path)]) == 0
    return re.search(r'id="data">(.*?)</script>', path.with_suffix(".html").read_text())[1]


def overall(path):
    return re.findall(r'"all shifts","cells":\[{"rate":[\d.]+,"text":"(.*?)"', report(path))


def rows(path):
    return json.loads(path.read_text())


def edit_rows(path, **changes):
    """A value of None drops its key."""
    path.write_text(json.dumps([{k: v for k, v in (row | changes).items() if v is not None} for row in rows(path)]))


def test_the_page_shows_each_delay(evaluate, path):
    assert evaluate() == evaluate("--resume", "--delay", "0.4") == 0
    assert [text.split(",")[0] for text in overall(path)] == ["3/5", "0/5"]
    assert all(text in report(path) for text in ("Delay 0.14 s", "Delay 0.4 s", "stand-in"))


def test_the_page_and_the_terminal_give_one_figure_under_shift(evaluate, path, capsys):
    assert evaluate() == 0
    printed = re.search(r"success \(95% interval\) *\| (.*?\))", capsys.readouterr().out)[1]
    assert overall(path) == [f"3/5, {printed}"]


def test_a_run_without_resume_replaces_only_what_it_reruns(evaluate, path, capsys):
    assert evaluate() == 0
    edit_rows(path, seconds=123)
    assert evaluate("--episodes", "2") == 0
    assert [row["seconds"] for row in rows(path)] == [1] * 4 + [123] * 6
    assert "6 other episode(s)" in capsys.readouterr().out
    assert evaluate() == 0
    assert [row["seconds"] for row in rows(path)] == [1] * 10


def test_two_runs_at_once_keep_each_others_results(evaluate, path, monkeypatch):
    run_trials = workers.run_trials

    def overtaken(*arguments):
        monkeypatch.setattr(workers, "run_trials", run_trials)
        assert evaluate("--seed", "5") == 0
        yield from run_trials(*arguments)

    monkeypatch.setattr(workers, "run_trials", overtaken)
    assert evaluate() == 0
    assert {row["seed"] for row in rows(path)} == set(range(10))


def test_another_policys_results_and_other_files_are_not_overwritten(evaluate, path, capsys):
    assert evaluate() == 0
    for content in (path.read_text(), "notes"):
        path.write_text(content)
        assert evaluate("--policy", "demo:flow") == 1
        assert "another file" in capsys.readouterr().err and path.read_text() == content


@pytest.mark.parametrize("release", [None, "0.0.9"])
def test_results_of_another_release_are_reported_but_not_resumed(evaluate, path, capsys, release):
    assert evaluate() == 0
    edit_rows(path, release=release)
    before = rows(path)
    assert evaluate("--resume", "--episodes", "6") == 1
    assert "another release" in capsys.readouterr().err and rows(path) == before
    assert overall(path)[0].startswith("3/5")


@pytest.mark.parametrize("change", [{"release": None}, {"subject": "policy demo with model 000000000000"}])
def test_the_same_command_runs_again_after_an_upgrade_or_an_add_and_keeps_the_old_file(evaluate, path, capsys, change):
    assert evaluate() == 0
    fresh = rows(path)
    edit_rows(path, **change)
    before = rows(path)
    assert evaluate("--episodes", "2") == 1
    assert evaluate() == 0
    assert "results.1.json" in capsys.readouterr().out
    assert (rows(path), rows(path.with_name("results.1.json"))) == (fresh, before)
