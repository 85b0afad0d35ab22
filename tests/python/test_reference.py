"""The manual's Python reference is made from the docstrings, so none may be missing."""

import ast
import importlib
import inspect
import re
from itertools import pairwise

import pytest

from support import ROOT

PAGES = {"shoal": "shoal.md", "shoal.pyg": "pyg.md", "shoal.ray": "ray.md"}


@pytest.fixture(params=PAGES)
def module(request):
    return importlib.import_module(request.param)


def public_names(module):
    return [name for name in module.__all__ if not name.startswith("_")]


def members(cls):
    """The docstring, or None, of each public method and field that Shoal itself gives a class."""
    found = {}
    for base in reversed(cls.__mro__):
        if base.__module__.split(".")[0] != "shoal":
            continue
        # Error names the package as its module, so its source is found through a method.
        file = inspect.getsourcefile(base.__init__ if base.__module__ == "shoal" else base)
        with open(file, encoding="utf-8") as source:
            classes = [
                node for node in ast.parse(source.read()).body if isinstance(node, ast.ClassDef)
            ]
        (body,) = (node.body for node in classes if node.name == base.__name__)
        for node, after in pairwise([*body, None]):
            if isinstance(node, ast.FunctionDef):
                is_setter = any(
                    getattr(each, "attr", "") == "setter" for each in node.decorator_list
                )
                if not is_setter:
                    found[node.name] = ast.get_docstring(node)
            elif isinstance(node, ast.AnnAssign) and is_record(base):
                found[node.target.id] = after.value.value if isinstance(after, ast.Expr) else None
    return {name: text for name, text in found.items() if not name.startswith("_")}


def is_record(cls):
    return hasattr(cls, "__dataclass_fields__") or issubclass(cls, tuple | dict | int)


def test_every_public_name_has_a_docstring(module):
    texts = {}
    for name in public_names(module):
        value = getattr(module, name)
        texts[name] = vars(value).get("__doc__") if inspect.isclass(value) else value.__doc__
        if inspect.isclass(value):
            texts |= {f"{name}.{member}": text for member, text in members(value).items()}
    assert [name for name, text in texts.items() if not (text or "").strip().endswith(".")] == []


def test_every_public_name_is_in_the_reference(module):
    page = (ROOT / "docs" / "reference" / PAGES[module.__name__]).read_text()
    listed = re.findall(r"^::: (\S+)$", page, re.MULTILINE)
    assert sorted(listed) == sorted(f"{module.__name__}.{name}" for name in public_names(module))


def test_all_has_every_class_and_function_that_the_module_shows(module):
    shown = [name for name, value in vars(module).items() if callable(value) and name[0] != "_"]
    assert set(shown) - {"ModuleType"} <= set(module.__all__)
