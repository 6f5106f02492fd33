"""Whatever numbers and ids are written, in whatever way, they are read back or asked about, and never misread."""

import numpy as np
import pandas as pd
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from geovista.data.splits import held_out
from geovista.data.tables.ids import TEXT, match_ids
from geovista.data.tables.numbers import is_number, parse_numbers

quick = settings(max_examples=60, derandomize=True, deadline=None, database=None)
LOCALES = [("", "."), ("", ","), (",", "."), (".", ","), (" ", ","), ("\u202f", ","), ("'", ".")]
DRESSES = ["{}", " {} ", "${}", "{} €", "{}%", "{} e", "{} bp", "{}E", "{} [p]", "{}*"]
DAMAGES = ["{}", "{}.0", " {:011} ", "1400000US{:011}", '="{:011}"', "'{:011}", "{:,}"]


def parse(cells, **options):
    return parse_numbers(pd.DataFrame({"v": cells}, dtype=TEXT), **options)["v"]


@quick
@given(
    st.lists(st.tuples(st.integers(-(10**9), 10**9), st.sampled_from(DRESSES)), min_size=1, max_size=6),
    st.integers(0, 4),
    st.sampled_from(LOCALES),
    st.sampled_from(["\t", ";", None]),
)
def test_a_number_is_read_back_or_asked_about(drawn, places, locale, separator):
    values, marks = [whole / 10**places for whole, _ in drawn], str.maketrans(dict(zip(",.", locale, strict=True)))
    cells = [
        dress.format(f"{value:,.{places}f}".translate(marks)) for value, (_, dress) in zip(values, drawn, strict=True)
    ]
    assert_allclose(parse(cells, decimal=locale[1], separator=separator), values, rtol=1e-12)
    try:
        assert_allclose(parse(cells, separator=separator), values, rtol=1e-12)
    except ValueError as error:
        assert "set decimal" in str(error) and places in (0, 3)


@quick
@given(st.lists(st.integers(2501, 249_999), max_size=5), st.sampled_from(["{}", "{:,}"]))
def test_open_ends_leave_the_other_medians_alone(medians, style):
    assert parse(["2,500-", *map(style.format, medians), "250,000+"]).tolist() == [2500, *medians, 250_000]


@quick
@given(st.lists(st.text("0123456789.,-+() eEp:%$x", max_size=7), min_size=1, max_size=3))
def test_any_cells_give_numbers_or_text_or_a_message_about_the_column(cells):
    try:
        read = parse(cells)
    except ValueError as error:
        assert "olumn 'v'" in str(error)
    else:
        assert read.dtype != float or is_number(pd.Series(cells))[read.notna()].all()


@quick
@given(st.dictionaries(st.integers(1, 10**11 - 1), st.sampled_from(DAMAGES), min_size=2, max_size=8), st.randoms())
def test_damaged_ids_find_their_own_rows_and_no_other(damages, random):
    absent, *present = numbers = list(damages)
    random.shuffle(present)
    rows = match_ids([f"{number:011}" for number in numbers], [damages[number].format(number) for number in present])
    assert rows.tolist() == [-1 if number == absent else present.index(number) for number in numbers]


@quick
@given(st.lists(st.integers(1001, 56999), max_size=8), st.sampled_from([int, str, "{:05}".format, "{}.0".format]))
def test_a_holdout_takes_one_state_however_the_ids_are_written(others, write):
    counties = np.unique([4001, 40001, *others])
    for state in 4, 40:
        assert_array_equal(held_out([write(county) for county in counties], f"{state:02}"), counties // 1000 == state)
