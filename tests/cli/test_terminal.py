import unicodedata

from hypothesis import given
from hypothesis import strategies as st

from lineal._support.text import plain
from lineal.cli import terminal
from lineal.cli.predictions import cell


@given(st.text(st.characters(max_codepoint=0x2100) | st.characters(categories=["Cs"])))
def test_plain_text_has_nothing_that_a_terminal_acts_on(text):
    assert not {unicodedata.category(letter) for letter in plain(text)} & {"Cc", "Cs", "Zl", "Zp"}


@given(st.text("=+-@ \t\r;a"))
def test_no_cell_starts_a_formula(text):
    assert not any(part.lstrip().startswith(tuple("=+-@")) for part in cell(text).split(";"))


def test_ordinary_names_are_unchanged():
    names = ["café", "猫", "-1", "a-b=c", "C:\\photos\\1.jpg"]
    assert [cell(name) for name in names] == names


def test_a_terminal_gets_progress_bars(capsys, monkeypatch):
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    monkeypatch.setenv("TERM", "xterm")
    task = terminal.reporter()
    with task("Reading [images]", 1500) as advance, task("Solving", None) as step:
        advance(1200)
        step(1)
        task.__self__._display.refresh()
    out, err = capsys.readouterr()
    assert out == ""
    assert all(text in err for text in ("Reading [images]", "1,200 of 1,500", "Solving"))


def test_a_log_gets_a_line_only_when_work_is_slow(capsys, monkeypatch):
    with terminal.reporter()("Reading", 30) as advance:
        advance(10)
        monkeypatch.setattr(terminal, "_LOG_SECONDS", 0)
        advance(10)
    assert capsys.readouterr().err == "Reading: 20 of 30\n"
