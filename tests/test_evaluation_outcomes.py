"""Outcomes as people save them give the right value for each polygon, or a message that names the cause."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from geovista.evaluation.outcomes import LeftOutWarning, join_outcomes
from geovista.evaluation.probe import held_out, make_task
from geovista.evaluation.units import labels_of

THREE, THIRTY = pd.Index([1, 2, 3], name="id"), pd.RangeIndex(1, 31, name="id")


@pytest.fixture
def saved(tmp_path):
    def saved(text, encoding="utf-8"):
        (path := tmp_path / "outcomes.csv").write_text(text, encoding)
        return path

    return saved


@pytest.mark.parametrize(
    "text, options",
    [
        ("id;rate;share\n1;850;0,5\n2;1.234;0,5\n3;k.A.;geheim\n", {}),
        ('id,rate,share\n1,850,0.5\n2,"1,234",0.5\n3,<10,0.5\n', {}),
        ("id;rate\n1;850\n2;1.234\n3;k.A.\n", {"decimal": ","}),
        ("id,rate\n1,850\n2,1234\n3,-888\n", {"missing": [-888]}),
        ("Décès\nid,rate\n1,850\n2,1234\n3,\n", {"encoding": "cp1252"}),
    ],
)
def test_an_outcome_is_read_in_its_files_format(saved, text, options):
    assert_array_equal(join_outcomes(THREE, saved(text, "cp1252"), [], **options)[1].rate, [850, 1234, np.nan])


def test_a_word_in_a_frame_is_missing_and_noted():
    rates = pd.Series([850.5, "1,234", "<10"], THREE, name="rate")
    assert_array_equal(join_outcomes(THREE, rates, notes := [])[1].rate, [850.5, 1234, np.nan])
    assert "Took 1 cell of 'rate' as missing: '<10'" in notes


def test_a_word_does_not_hide_an_ambiguous_number(saved):
    with pytest.raises(ValueError, match="could have decimals or thousands"):
        join_outcomes(THREE, saved("id;rate\n1;850\n2;1.234\n3;k.A.\n"), [])


def test_ids_that_are_words_among_numbers_are_kept(saved):
    polygons, text = pd.Index(["19", "21", "22", "2A", "NA"]), "area,rate\n19,.1\n21,.2\n22,.3\n2A,.4\nNA,.5\n"
    assert join_outcomes(polygons, saved(text), [])[1].rate.tolist() == [0.1, 0.2, 0.3, 0.4, 0.5]


def test_the_id_is_found_in_any_letter_case_and_not_among_row_numbers(saved):
    with pytest.warns(LeftOutWarning, match="Unnamed: 0"):
        joined = join_outcomes(THREE, saved('"",ID,rate\n1,3,0.1\n2,1,0.2\n3,2,0.3\n'), [])[1]
    assert joined.to_dict("list") == {"rate": [0.2, 0.3, 0.1]}


@pytest.mark.parametrize("header, last", [("rank", 2), ("", 2), ("", 9)])
def test_two_columns_that_could_be_the_id_are_refused(saved, header, last):
    path = saved(f"{header},area,rate\n1,3,0.1\n2,1,0.2\n3,{last},0.3\n")
    with pytest.raises(ValueError, match="and 'area' could hold the outcomes' ids"):
        join_outcomes(THREE, path, [])


def test_two_spellings_of_the_same_ids_are_no_tie(saved):
    assert join_outcomes(THREE, saved("a,b,rate\n3,03,.1\n1,01,.2\n2,02,.3\n"), [])[1].rate.tolist() == [0.2, 0.3, 0.1]


def test_labels_are_scored_only_if_asked_for(saved):
    values = np.random.default_rng(0).normal(size=(30, 2))
    frame = pd.DataFrame(values, columns=["lat", "rate"]).assign(id=THIRTY, STATEFP=THIRTY // 4, X=THIRTY + 5)
    path = saved(frame.to_csv())
    with pytest.warns(LeftOutWarning) as caught:
        assert make_task(THIRTY, path).outcomes.columns.tolist() == ["rate"]
    assert [str(warning.message).split("'")[1] for warning in caught] == ["Unnamed: 0", "lat", "STATEFP", "X"]
    assert make_task(THIRTY, path, columns=["lat"]).outcomes.columns.tolist() == ["lat"]
    assert make_task(THIRTY, frame.set_index("id").lat).outcomes.columns.tolist() == ["lat"]
    with pytest.raises(ValueError, match="ask for it by name"):
        make_task(THIRTY, frame[["id", "lat"]])


@pytest.mark.parametrize("prefix, expected", [("01", [True, False, False]), ("10", [False, True, False])])
def test_holdout_and_regions_read_integer_ids_alike(prefix, expected):
    counties = pd.Index([1001, 10001, 53033])
    assert held_out(counties, prefix, None).tolist() == (labels_of(counties, 2, "") == prefix).tolist() == expected
