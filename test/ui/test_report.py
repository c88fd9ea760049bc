"""The pages, opened offline in a real browser."""

import html
import json
import os
import re
import shutil
import subprocess

import cv2
import numpy as np
import pytest

from r2a_ros import topic_names
from r2a_ros.cli.main import main

HOSTILE = "</script><img src=x onerror=\"document.title='run'\"> {{data}} & <b>stack</b> the cups"
OFFLINE = [
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--no-first-run",
]


@pytest.fixture
def browse(tmp_path):
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not installed")
    command = [chromium, "--headless", "--disable-gpu", f"--user-data-dir={tmp_path / 'profile'}", *OFFLINE]
    command += ["--no-sandbox"] if os.geteuid() == 0 else []

    def visit(url):
        """The page's elements once its script has run, and a picture of it."""
        picture = tmp_path / "page.png"
        options = ["--dump-dom", f"--screenshot={picture}", "--window-size=1240,1000", "--virtual-time-budget=3000"]
        dom = subprocess.run([*command, *options, url], capture_output=True, text=True, check=True).stdout
        return re.sub(r"(?s)<script.*?</script>", "", dom), cv2.imread(str(picture))

    return visit


def test_a_run_shows_its_frames_and_keeps_html_as_text(edited_run, browse):
    def edit(topic, message):
        if topic == topic_names.CONTROL:
            message.status.instruction = HOSTILE

    bag = edited_run(edit)
    assert main(["report", str(bag)]) == 0
    dom, picture = browse(f"{bag.with_suffix('.html').as_uri()}#180")
    assert f"running: {html.escape(HOSTILE, quote=False)}" in dom
    assert "<img" not in dom
    assert "<title>R2A report</title>" in dom
    table_pixels = np.abs(picture.astype(int) - (136, 154, 164)).max(axis=2) < 20
    executed_pixels = np.abs(picture[:, :420].astype(int) - (115, 191, 0)).max(axis=2) < 40
    assert table_pixels.sum() > 30_000
    assert executed_pixels[table_pixels[:, :420].sum(axis=1) > 100].sum() > 10


def test_an_evaluation_is_paired_by_shift_and_strength(tmp_path, browse):
    rows = [
        {
            "shift": "<i>light",
            "method": method,
            "task": "t",
            "seed": seed,
            "strength": 1 + seed % 2,
            "success": seed in won,
        }
        for method, won in (("policy", {0, 1}), ("r2a", {1, 2, 3}))
        for seed in range(4)
    ]
    (tmp_path / "trials.json").write_text(json.dumps(rows), encoding="utf-8-sig")
    assert main(["report", str(tmp_path / "trials.json")]) == 0
    dom, _ = browse((tmp_path / "trials.html").as_uri())
    assert "3/4, 75.0% (30.1 to 95.4), 2 fixed, 1 broken" in dom
    assert "&lt;i&gt;light, by strength" in dom


@pytest.mark.parametrize("content", ["", "[]", '[{"shift": "none"}]', '{"a": 1}'])
def test_a_file_that_is_no_evaluation_is_refused(tmp_path, capsys, content):
    (tmp_path / "trials.json").write_text(content)
    assert main(["report", str(tmp_path / "trials.json")]) == 1
    assert "r2a eval --json" in capsys.readouterr().err
