"""Ordinary mistakes give one clear message."""

import subprocess
import sys

import pytest

from r2a_ros.cli.main import main
from r2a_ros.config import share_path
from r2a_ros.errors import R2AError
from r2a_ros.robot.rig import load_rig

RIG = "# Café\n" + share_path("config/rigs/sim.yaml").read_text()

# As some libraries do, this module takes any exception for a missing optional part.
CARELESS = """
import os, signal, time
try:
    os.kill(os.getpid(), signal.SIGINT)
    time.sleep(0.1)
except BaseException:
    pass
"""
COMMAND = """
import signal, sys, time
from r2a_ros.cli import inspect, main
signal.signal(signal.SIGINT, signal.default_int_handler)
inspect.run = lambda _: (__import__("careless"), time.sleep(60))
sys.exit(main.main())
"""


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_yaml_saved_on_windows_reads_the_same(tmp_path, encoding):
    (path := tmp_path / "my rig.yaml").write_text(RIG, encoding, newline="\r\n")
    assert load_rig(path) == load_rig("sim")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (RIG.encode("cp1252"), "Save it as UTF-8"),
        (RIG.replace("cameras:", "camras:").encode(), "camras: unknown key.*Did you mean 'cameras'"),
        (RIG.replace("topic:", "topc:").encode(), "cam_high.topc: unknown key.*Did you mean 'topic'"),
    ],
    ids=["code page", "key", "nested key"],
)
def test_a_wrong_file_is_named_with_its_remedy(tmp_path, content, message):
    (path := tmp_path / "rig.yaml").write_bytes(content)
    with pytest.raises(R2AError, match=message):
        load_rig(path)


@pytest.mark.parametrize(("words", "message"), [(["trian"], "Did you mean 'train'"), (["demo", "--sift"], "[--shift")])
def test_a_mistyped_word_shows_the_right_one(capsys, words, message):
    with pytest.raises(SystemExit, match="2"):
        main(words)
    assert message in capsys.readouterr().err


def test_ctrl_c_during_an_import_is_not_lost(tmp_path):
    (tmp_path / "careless.py").write_text(CARELESS)
    done = subprocess.run([sys.executable, "-c", COMMAND, "inspect", "."], cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (130, "r2a: interrupted\n")
