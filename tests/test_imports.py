"""Imports run one way, and the names in the manual are there after `import lineal`."""

import ast
import subprocess
import sys
from graphlib import TopologicalSorter
from pathlib import Path

import lineal

SOURCE = Path(lineal.__file__).parent
STAGES = ["data", "features", "preprocessing", "linear", "model", "training", "classifier", "report", "cli"]
# ImageClassifier.report and .export hand over to these when they are called.
HANDOVERS = {("classifier", "report")}


def imported(node):
    """The top-level parts of lineal that `node` imports when it runs."""
    if isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING":
        return
    if isinstance(node, ast.Import | ast.ImportFrom):
        assert not getattr(node, "level", 0)
        for alias in node.names:
            path = (f"{node.module}.{alias.name}" if isinstance(node, ast.ImportFrom) else alias.name).split(
                "."
            )
            if path[0] == "lineal":
                yield from path[1:2]
    for child in ast.iter_child_nodes(node):
        yield from imported(child)


def needs():
    graph = {}
    for file in SOURCE.rglob("*.py"):
        part = file.relative_to(SOURCE).parts[0].removesuffix(".py")
        others = set(imported(ast.parse(file.read_text("utf-8")))) - {part}
        graph.setdefault(part, set()).update(other for other in others if (part, other) not in HANDOVERS)
    return graph


def test_no_part_leads_back_to_itself_or_to_a_later_stage():
    graph, reached = needs(), {}
    for part in TopologicalSorter(graph).static_order():
        reached[part] = graph[part].union(*(reached[other] for other in graph[part]))
    for place, stage in enumerate(STAGES):
        assert not reached[stage] & set(STAGES[place:]), stage
    assert not reached["linear"] & {"data", "features"}
    assert "linear" in reached["cli"]


def test_modules_load_on_first_use():
    script = (
        "import sys, lineal; lineal.progress.reporting, lineal.report.write_explorer, lineal.__version__;"
        "assert 'numpy' not in sys.modules and not hasattr(lineal, 'nothing') and 'load' in dir(lineal)"
    )
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
