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
    {"config"},
    {"parameters", "robot"},
    {"control", "policies"},
    {"demos"},
    {"method"},
    {"training"},
    {"serving", "sim"},
    {"evaluation"},
    {"nodes"},
    {"cli"},
]
LEVEL = {name: level for level, names in enumerate(LAYERS) for name in names}
MODULES = sorted(path for path in SOURCE.rglob("*.py") if path != SOURCE / "__init__.py")


def imports(node):
    """The modules imported at run time."""
    if isinstance(node, ast.Import):
        yield from (alias.name for alias in node.names)
    elif isinstance(node, ast.ImportFrom):
        yield node.module
    elif not (isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING"):
        for child in ast.iter_child_nodes(node):
            yield from imports(child)


def test_imports_point_down_and_only_nodes_import_ros():
    wrong = []
    for path in MODULES:
        own = path.relative_to(SOURCE).parts[0].removesuffix(".py")
        for name in imports(ast.parse(path.read_text(encoding="utf-8"))):
            top, package = [*name.split("."), own][:2]
            upwards = top == "r2a_ros" and package != own and LEVEL[package] >= LEVEL[own]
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
