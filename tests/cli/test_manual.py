"""The manual and the command agree."""

import re
import shlex
from pathlib import Path

import numpy as np
import pytest
from typer.main import get_command

from lineal.cli.commands import app
from lineal.data import open_data

ROOT = Path(__file__).parents[2]
COMMANDS = get_command(app).commands
MANUAL = "".join(page.read_text("utf-8") for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))])
LINES = re.findall(
    r"^lineal ([^>\n]*)", "".join(re.findall(r"```sh\n(.*?)```", MANUAL, re.DOTALL)), re.MULTILINE
)


@pytest.mark.parametrize("line", LINES)
def test_each_command_line_is_understood(line):
    name, *arguments = shlex.split(line, comments=True)
    assert any(COMMANDS[name].make_context(name, arguments).params.values())


def test_each_option_is_in_the_reference():
    words = set(re.findall(r"[\w-]+", (ROOT / "docs/cli.md").read_text("utf-8")))
    for name, command in COMMANDS.items():
        assert name in words
        options = [option.opts for option in command.params if option.opts[0].startswith("-")]
        assert [names for names in options if words.isdisjoint(names)] == []


def test_the_course_runs_on_images_that_come_sorted_by_class(tmp_path, monkeypatch):
    digits = open_data("digits").train
    order = np.argsort(digits.labels)[::2]
    monkeypatch.chdir(tmp_path)
    np.savez("sorted.npz", X=np.asarray(digits.images)[order], y=digits.labels[order])
    course, names = (ROOT / "docs/course.md").read_text("utf-8").replace('"digits"', '"sorted.npz"'), {}
    for example in re.findall(r"```python\n(.*?)```", course, re.DOTALL):
        exec(example, names)
    assert len(set(names["y_train"])) == len(set(names["y_test"])) == 10
