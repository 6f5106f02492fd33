"""What `import geovista` offers, and whether `help` explains it."""

import ast
import inspect
import re
import subprocess
import sys
from pathlib import Path

import pytest
from torch import nn

import geovista


def callables():
    for name in geovista.__all__:
        if callable(value := getattr(geovista, name)):
            yield pytest.param(value, id=name)
        if inspect.isclass(value) and not issubclass(value, nn.Module):  # a layer's steps are explained in its lesson
            members = (member for member in vars(value) if not member.startswith("_"))
            for member in members:
                if callable(method := getattr(value, member, None)):
                    yield pytest.param(method, id=f"{name}.{member}")


@pytest.mark.parametrize("function", callables())
def test_help_explains_every_argument(function):
    assert function.__doc__
    headings = re.findall(r"^(\*{0,2}\w+(?:, \*{0,2}\w+)*)(?: ?:.*)?\n +\S", inspect.getdoc(function), re.MULTILINE)
    explained = set(re.findall(r"\w+", " ".join(headings)))
    unexplained = inspect.signature(function).parameters.keys() - explained - {"self"}
    assert not unexplained


def test_scene_read_shows_its_real_arguments():
    assert {"pixel_km", "exclude", "encoding"} <= inspect.signature(geovista.Scene.read).parameters.keys()


def test_editors_see_the_same_names_from_the_same_places():
    nodes = ast.walk(ast.parse(Path(geovista.__file__).read_text()))
    imports = [node for node in nodes if isinstance(node, ast.ImportFrom) and node.level]
    assert {alias.name: node.module for node in imports for alias in node.names} == geovista._HOMES


def test_importing_the_package_loads_nothing_heavy():
    script = "import sys, geovista; assert not {'torch', 'pandas', 'numpy'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", script], check=True)
