"""Launch arguments are checked before any process starts. None of this needs ROS."""

import pytest

from r2a_ros.config import share_path
from r2a_ros.errors import R2AError
from r2a_ros.launcher.stack import parse_arguments, processes

MODEL = str(share_path("models", "aloha_sim"))


def commands(*arguments):
    return {process.name: process.command for process in processes(parse_arguments(arguments))}


def test_hardware_runs_the_same_nodes_without_the_simulation():
    simulated = commands()
    assert list(simulated) == ["sim_node", "vla_node", "rectifier_node", "retriever_node", "bridge_node"]
    assert list(commands("robot:=mobile_aloha", "policy:=demo", "mode:=off")) == list(simulated)[1:]


def test_text_reaches_ros_as_text():
    assert 'mode:="off"' in commands("mode:=off")["bridge_node"]
    assert "dry_run:=true" in commands("dry_run:=True")["bridge_node"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["dryrun:=true"], "Did you mean 'dry_run'"),
        (["dry_run:=maybe"], "dry_run cannot be"),
        (["speed=0.5"], "name:=value"),
        (["speed:=2"], "0.05 to 1"),
        (["speed:=nan"], "0.05 to 1"),
        (["mode:=shaddow"], "Did you mean 'shadow'"),
        (["robot:=mobile-aloha"], "Did you mean 'mobile_aloha'"),
        (["robot:=my_rig.yaml"], "There is no file /.*my_rig.yaml"),
        (["model:=nowhere"], "not a model folder"),
        (["nodes:=vla"], "vla_node"),
        (["robot:=mobile_aloha", "mode:=off"], "policy:=URL"),
        (["robot:=mobile_aloha", "policy:=demo"], "model:=DIR"),
        (["policy:=openpi://secret@localhost:8000"], "^(?!.*secret).*R2A_POLICY_TOKEN"),
        ([f"record:={MODEL}"], "never overwritten"),
        (["bag:=nowhere"], "not a bag"),
    ],
)
def test_a_mistake_is_named_with_its_remedy(arguments, message):
    with pytest.raises(R2AError, match=message):
        commands(*arguments)


@pytest.mark.parametrize("domain", ["lab", "-1", "233"])
def test_a_wrong_domain_is_named(monkeypatch, domain):
    monkeypatch.setenv("ROS_DOMAIN_ID", domain)
    with pytest.raises(R2AError, match="0 to 232"):
        commands()
