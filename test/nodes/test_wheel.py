"""The wheel, installed in a new environment that holds only what it asks for."""

import re
import shutil
import subprocess
import sys
import sysconfig
from importlib import metadata
from pathlib import Path

import av
import numpy as np
import pytest
from packaging.requirements import Requirement

ROOT = Path(__file__).parents[2]
SITE = Path(sysconfig.get_path("purelib"))
# The ROS wheels put this environment's libraries on the path, and a workspace would lend its messages.
OUTSIDE = ["env", "-uLD_LIBRARY_PATH", "-u_ROS_WHEELS_BOOTSTRAP_COMPLETE", "-uPYTHONPATH", "-uAMENT_PREFIX_PATH"]


def pip(*arguments):
    subprocess.run([*OUTSIDE, sys.executable, "-m", "pip", "--quiet", *arguments], check=True)


def requirements(distribution, extras):
    for requirement in map(Requirement, distribution.requires or []):
        if not requirement.marker or any(requirement.marker.evaluate({"extra": extra}) for extra in ("", *extras)):
            yield requirement


def installed_here(requirement):
    found = next(iter(metadata.distributions(name=requirement.name, path=[str(SITE)])), None)
    return found if found and requirement.specifier.contains(found.version, prereleases=True) else None


def lend(distribution, extras, site, lent):
    """Links in what a distribution depends on from this environment, which saves downloading gigabytes."""
    for requirement in requirements(distribution, extras):
        if (key := (requirement.name, *requirement.extras)) in lent:
            continue
        lent.add(key)
        if not (found := installed_here(requirement)):
            pytest.skip(f"{requirement} is not in this environment's own folder")
        # A package is one link. The ROS wheels also have files beside site-packages, in folders that they share.
        names = [line.rsplit(",", 2)[0] for line in found.read_text("RECORD").splitlines()]
        for name in {name if name.startswith("..") else name.partition("/")[0] for name in names}:
            (site / name).resolve().parent.mkdir(parents=True, exist_ok=True)
            if not ((site / name).is_symlink() or "../bin/" in name or name == "__pycache__"):
                (site / name).symlink_to((SITE / name).resolve())
        lend(found, requirement.extras, site, lent)


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    source = shutil.copytree(
        ROOT, folder / "source", ignore=shutil.ignore_patterns(".*", "*.egg-info", "build", "runs")
    )
    pip("wheel", "--no-deps", "--no-build-isolation", "--wheel-dir", folder, source)
    shutil.rmtree(source)
    return next(folder.glob("*.whl"))


@pytest.fixture
def install(wheel, tmp_path):
    """Installs the wheel with some extras, and returns its `r2a` command."""

    def run(*extras):
        prefix = tmp_path / "my environment"
        subprocess.run([sys.executable, "-m", "venv", "--without-pip", prefix], check=True)
        (distribution,) = metadata.distributions(name="r2a_ros", path=[str(wheel)])
        lend(distribution, extras, prefix / SITE.relative_to(sys.prefix), set())
        pip(
            "--python",
            prefix / "bin/python",
            "install",
            "--no-index",
            f"r2a_ros[{','.join(extras)}] @ {wheel.as_uri()}",
        )
        return [*OUTSIDE, prefix / "bin/r2a"]

    return run


def test_the_wheel_holds_every_file_that_the_product_reads(wheel):
    (distribution,) = metadata.distributions(name="r2a_ros", path=[str(wheel)])
    packed = {re.sub(".*/share/r2a_ros/", "", str(file)) for file in distribution.files}
    files = (
        path for name in ("r2a_ros", "r2a_msgs", "config", "launch", "models") for path in ROOT.glob(f"{name}/**/*")
    )
    assert {str(path.relative_to(ROOT)) for path in files if path.is_file() and path.suffix != ".pyc"} <= packed


def test_the_base_package_replays_without_ros_or_mujoco_and_names_the_extras(install, recorded_run, tmp_path):
    command = install()

    def r2a(*arguments):
        return subprocess.run([*command, *arguments], cwd=tmp_path, capture_output=True, text=True)

    assert re.search(r"^retriever +[1-9]", r2a("replay", recorded_run).stdout, re.MULTILINE)
    assert re.fullmatch("r2a: .*`ros` extra.*\n", r2a("run", "wave").stderr)
    assert re.fullmatch("r2a: The simulation is not installed.*\n", r2a("eval").stderr)


# Beside any other ROS, the extra `ros` has nothing to be lent.
HAS_EXTRA = all(map(installed_here, requirements(metadata.distribution("r2a_ros"), ["ros"])))


@pytest.mark.parametrize("source", ["wheel" if HAS_EXTRA else "checkout"])
def test_the_demo_prints_both_outcomes_and_saves_a_video(machine, install, source):
    if source == "wheel":
        machine.r2a_command = install("ros", "sim")
    output = machine.r2a("demo", "--out", "my demo", "--record", "my bag")
    assert ("Building r2a_msgs" in output) == (source == "wheel")
    assert len(re.findall(r"(policy alone|With R2A): +(succeeded|failed) after [\d.]+ s", output)) == 2
    with av.open(str(machine.folder / "my demo/demo.mp4")) as video:
        frames = [frame.to_ndarray(format="rgb24") for frame in video.decode(video=0)]
    assert len(frames) > 50
    assert frames[0].shape[1] > 1280
    assert np.abs(frames[0].astype(int) - frames[-1]).mean() > 1
    assert "No difference over 1e-05" in machine.r2a("replay", "my bag")
    assert "never overwritten" in machine.r2a("demo", "--record", "my bag", status=1)
