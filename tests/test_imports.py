"""Imports run one way, no class name is used twice, and modules load on first use."""

import ast
import inspect
import re
import subprocess
import sys
from collections import defaultdict
from graphlib import TopologicalSorter
from pathlib import Path

import lineal

SOURCE = Path(lineal.__file__).parent
STAGES = [
    *("errors", "progress", "version", "_support", "data", "features", "preprocessing", "linear", "losses"),
    *("logistic", "model", "training", "report", "app", "classifier", "cli", "__main__"),
]


def parsed_modules():
    """Each module's statements. Those of a lazy package include its stub's."""
    modules = defaultdict(list)
    for file in [*SOURCE.rglob("*.py"), *SOURCE.rglob("*.pyi")]:
        name = ".".join(file.relative_to(SOURCE.parent).with_suffix("").parts).removesuffix(".__init__")
        modules[name] += ast.walk(ast.parse(file.read_text("utf-8")))
    return dict(modules)


MODULES = parsed_modules()


def imports_of(name):
    """Every import counts: type-only and deferred ones, and "module:name" in a registry."""
    for node in MODULES[name]:
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            home = ".".join(filter(None, [name if node.level else None, node.module]))
            yield from (f"{home}.{a.name}" if f"{home}.{a.name}" in MODULES else home for a in node.names)
        elif isinstance(node, ast.Constant) and (entry := re.fullmatch(r"([\w.]+):\w+", str(node.value))):
            yield entry[1]


GRAPH = {name: set(imports_of(name)) & MODULES.keys() - {name} for name in MODULES}


def test_no_module_leads_back_to_itself():
    order = list(TopologicalSorter(GRAPH).static_order())
    assert order.index("lineal.features.sift") < order.index("lineal.features.recipes")
    assert order.index("lineal.report.page") < order.index("lineal.classifier")


def test_no_stage_imports_a_later_one():
    def stage(name):
        return STAGES.index("classifier" if name == "lineal" else name.split(".")[1])

    assert [(name, other) for name in GRAPH for other in GRAPH[name] if stage(other) > stage(name)] == []


def test_the_solver_knows_nothing_of_images():
    needed = {other for name in GRAPH if name.startswith("lineal.linear") for other in GRAPH[name]}
    assert not [name for name in needed if name.startswith(("lineal.data", "lineal.features"))]


def test_no_public_class_name_is_used_twice():
    homes = defaultdict(list)
    for name, nodes in MODULES.items():
        for node in nodes:
            if isinstance(node, ast.ClassDef) and not node.name.startswith("_"):
                homes[node.name].append(name)
    assert {name: found for name, found in homes.items() if len(found) > 1} == {}


def test_modules_load_on_first_use():
    script = (
        "import sys, lineal; lineal.progress.reporting, lineal.report.write_explorer, lineal.__version__;"
        "assert 'numpy' not in sys.modules and not hasattr(lineal, 'nothing') and 'load' in dir(lineal);"
        "[getattr(lineal.features, name) for name in lineal.features.__all__];"
        "import lineal.model.file, lineal.model.prediction; assert 'sklearn' not in sys.modules"
    )
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


def test_public_signatures_can_be_read():
    """Reading one evaluates its annotations, so a name that only type checkers import must be quoted."""
    public = [getattr(lineal, name) for name in lineal.__all__]
    methods = [method for kind in filter(inspect.isclass, public) for method in vars(kind).values()]
    signatures = [inspect.signature(function) for function in filter(inspect.isfunction, public + methods)]
    assert "Exported" in [signature.return_annotation for signature in signatures]
