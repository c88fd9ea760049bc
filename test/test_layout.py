"""Imports point one way, and what should be light stays so."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

import r2a_ros
from r2a_ros.launcher.interfaces import ensure_built

SOURCE = Path(r2a_ros.__file__).parent
LAYERS = [
    {"arrays", "errors"},
    {"config", "messages"},
    {"parameters", "robot", "topic_names"},
    {"chunks"},
    {"control", "policies", "recording"},
    {"datasets"},
    {"method"},
    {"pipeline", "training"},
    {"serving", "sim"},
    {"evaluation"},
    {"launcher", "ui"},
    {"nodes"},
    {"cli", "__init__"},
]
LEVEL = {name: level for level, names in enumerate(LAYERS) for name in names}


def imports(path):
    """Every module or name that a file imports, wherever it does so and if only for annotations."""
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{path} has a relative import"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_imports_point_down_and_only_nodes_import_ros():
    wrong = []
    for path in sorted(SOURCE.rglob("*.py")):
        own = path.relative_to(SOURCE).parts[0].removesuffix(".py")
        for name in imports(path):
            top, package = [*name.split("."), "__init__"][:2]
            upwards = top == "r2a_ros" and package != own and LEVEL.get(package, len(LAYERS)) >= LEVEL[own]
            ros = top == "rclpy" or top.endswith(("_msgs", "_srvs", "_interfaces"))
            if upwards or (ros and own != "nodes"):
                wrong.append(f"{path.relative_to(SOURCE)} imports {name}")
    assert not wrong


@pytest.mark.parametrize(
    ("module", "heavy"),
    [("r2a_ros.cli.main", "numpy"), ("r2a_ros.launcher.process", "pydantic"), ("r2a_ros.launcher.stack", "torch")],
)
def test_light_modules_stay_light(module, heavy):
    subprocess.run([sys.executable, "-c", f"import sys, {module}; sys.exit({heavy!r} in sys.modules)"], check=True)


def test_the_reference_is_up_to_date():
    pytest.importorskip("rclpy")
    ensure_built()
    root = Path(__file__).parents[1]
    made = subprocess.run([sys.executable, root / "scripts/write_reference"], capture_output=True, check=True).stdout
    assert made == (root / "docs/reference.md").read_bytes()
