from hypothesis import given, settings
from hypothesis import strategies as st

from lineal._support.cells import escaped, unescaped


@settings(max_examples=300)
@given(st.text("=+-@';\" \ta", max_size=8))
def test_a_cell_starts_no_formula_and_reads_back(text):
    cell = escaped(text)
    assert unescaped(cell) == text
    assert not any(part.lstrip(' \t"').startswith(tuple("=+-@")) for part in cell.split(";"))


def test_ordinary_text_and_numbers_stay_as_they_are():
    assert [escaped(text) for text in ("o'clock", "a-b", "-1.5", "=1+1")] == [
        "o'clock",
        "a-b",
        "-1.5",
        "'=1+1",
    ]
