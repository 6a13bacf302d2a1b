"""The course shows what its code prints and draws, and its exercises can be solved.

`python tests/test_course.py` writes the course's output and pictures afresh.
"""

import io
import json
import re
from contextlib import chdir, redirect_stdout
from pathlib import Path

import pytest

DOCS = Path(__file__).resolve().parents[1] / "docs"
BLOCK = re.compile(r"(```python\n(.*?)```\n)(?:\n```text\n(.*?)```\n)?", re.DOTALL)
DECIMAL = re.compile(r"(-?\d+\.\d*)")
SOLUTION = re.compile(r"<details>.*?```python\n(.*?)```", re.DOTALL)


def printed_by(code, names):
    with redirect_stdout(io.StringIO()) as output:
        exec(code, names)
    return "".join(line.rstrip() + "\n" for line in output.getvalue().splitlines())


def agree(shown, printed):
    """Whether the texts are the same, but for one unit in a decimal's last place, as processors differ."""
    ours, theirs = DECIMAL.split(shown), DECIMAL.split(printed)
    return [words.split() for words in ours[::2]] == [words.split() for words in theirs[::2]] and all(
        abs(float(a) - float(b)) < 1.5 * 10 ** -max(len(a.split(".")[1]), len(b.split(".")[1]))
        for a, b in zip(ours[1::2], theirs[1::2], strict=True)
    )


def test_the_comparison_allows_only_rounding():
    assert agree("loss 0.97 of 10", "loss 0.98 of 10")
    assert not any(agree("loss 0.97 of 10", other) for other in ("loss 0.99 of 10", "loss 0.97 of 11", ""))


def test_the_course_shows_what_its_code_prints_and_draws(tmp_path):
    course, names = (DOCS / "course.md").read_text("utf-8"), {}
    with chdir(tmp_path):
        for _, code, shown in BLOCK.findall(course):
            printed = printed_by(code, names)
            assert agree(shown, printed), f"{code}\nprints\n{printed}\nbut the course shows\n{shown}"
    assert {file.name for file in tmp_path.iterdir()} == set(re.findall(r"\(images/course/(.*?)\)", course))


@pytest.mark.parametrize("solved", [False, True])
def test_the_exercises_run_and_pass_only_once_solved(solved):
    """Each exercise is a cell to fill in, a folded solution, and a cell that checks the answer."""
    names, printed, exercises = {}, "", 0
    for cell in json.loads((DOCS / "exercises.ipynb").read_text("utf-8"))["cells"]:
        source = "".join(cell["source"])
        if cell["cell_type"] == "code":
            printed += printed_by(source, names)
        elif solution := SOLUTION.search(source):
            exercises += 1
            printed += printed_by(solution[1] if solved else "", names)
    verdicts = re.findall(r"^(Correct|Not yet)", printed, re.MULTILINE)
    assert exercises
    assert verdicts == ["Correct" if solved else "Not yet"] * exercises


def refresh():
    def with_output(block):
        printed = printed_by(block[2], names)
        return f"{block[1]}\n```text\n{printed}```\n" if printed else block[1]

    course, names = DOCS / "course.md", {}
    with chdir(DOCS / "images" / "course"):
        course.write_text(BLOCK.sub(with_output, course.read_text("utf-8")), "utf-8")


if __name__ == "__main__":
    refresh()
