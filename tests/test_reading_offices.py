"""Tables as statistical offices and spreadsheets lay them out, with made-up values."""

import csv
import gzip
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from geovista.data.tables.features import features_of
from geovista.data.tables.reading import read_table

NAN = np.nan


@pytest.fixture
def text_file(tmp_path):
    def text_file(rows, separator="\t"):
        with (path := tmp_path / "table.csv").open("w", encoding="utf-8", newline="") as file:
            csv.writer(file, delimiter=separator).writerows(rows)
        return path

    return text_file


@pytest.fixture
def workbook(tmp_path):
    def workbook(rows):
        book = openpyxl.Workbook()
        for row in rows:
            book.active.append(row)
        book.save(path := tmp_path / "table.xlsx")
        return path

    return workbook


def one_column(cells):
    return [["id", "v"], *([f"p{i}", cell] for i, cell in enumerate(cells))]


def features(source, id="id", **options):
    values, names, _ = features_of(read_table(source, id, **options), id)
    return dict(zip(names, np.nan_to_num(values.T, nan=-1).tolist(), strict=True))


@pytest.mark.parametrize(
    "cells, values",
    [
        (["2,500-", "31000", "250,000+"], [2500, 31000, 250_000]),
        (["2,500-", "31,000", "48,210"], [2500, 31000, 48210]),
        (["1939-", "1939-", "1975", "2014+"], [1939, 1939, 1975, 2014]),
        (["10.0-", "31.5", "50.0+"], [10, 31.5, 50]),
        (["$100-", "$850", "$3,500+"], [100, 850, 3500]),
        (["120-", "35-", "80"], [-120, -35, 80]),
        (["1939-", "0", "1975"], [1939, 0, 1975]),
        (["1.5-", "0.25"], [-1.5, 0.25]),
        (["12.50-", "80.00"], [-12.5, 80]),
        (["($1,200.50)", "$ 80", "-$ 5"], [-1200.5, 80, -5]),
        (["12,-", "8,50"], [12, 8.5]),
        (["\u20131.5", "\u22122"], [-1.5, -2]),
        (["101.7 e", "99.5 bep", ": c", ": @C", ":", "0 n"], [101.7, 99.5, NAN, NAN, NAN, 0]),
        (["12.3E", "4.5p", "F", "x", "..", "1E3"], [12.3, 4.5, NAN, NAN, NAN, 1000]),
        (["45 [p]", "[c]", "7 [note 2]", "8(r)", "9*", "2.5% p"], [45, NAN, 7, 8, 9, 2.5]),
        (["-99997", "-99995", "-99999999", "5", "31"], [NAN, NAN, NAN, 5, 31]),
        (["-888", "-7777", "5", "31"], [NAN, NAN, 5, 31]),
        (["-888", "-400", "1200"], [-888, -400, 1200]),
    ],
)
def test_marks_and_codes_give_the_right_values(text_file, workbook, cells, values):
    for save in text_file, workbook, lambda rows: text_file(rows, ","):
        assert_array_equal(read_table(save(one_column(cells)), "id")["v"], values)


@pytest.mark.parametrize("odd", ["5 k", "1.5 bn", "3 m", "33.9 S", "1-5", "<5"])
def test_a_unit_or_a_range_is_no_flag(text_file, odd):
    with pytest.raises(ValueError, match=f"holds numbers and also '{odd}'"):
        features(text_file(one_column([odd, "1.5", "2.5", "3.5"])))


def test_short_codes_and_scales_stay_categories(text_file):
    assert list(features(text_file(one_column(["1", "2", "3+"] * 3)))) == ["v=1", "v=2", "v=3+"]
    assert list(features(text_file(one_column(["4A", "5B", "1e"] * 3)))) == ["v=1e", "v=4a", "v=5b"]


def test_brackets_in_a_german_file_are_not_taken_for_negatives(text_file):
    with pytest.raises(ValueError, match="negative or only uncertain"):
        read_table(text_file(one_column(["(12)", "340"]), ";"), "id")


def test_points_that_may_mark_thousands_are_asked_about_in_every_source(text_file, workbook):
    rows = one_column(["900", "1.313", "1.726"])
    stored_beside = [[*row, cell] for row, cell in zip(rows, ["w", 0.5, 1.125, 2], strict=True)]
    frame = pd.DataFrame(stored_beside[1:], columns=stored_beside[0])
    for save in lambda: text_file(rows), lambda: text_file(rows, ","), lambda: workbook(stored_beside), lambda: frame:
        with pytest.raises(ValueError, match="set decimal"):
            read_table(save(), "id")
        assert features(save(), decimal=",")["v"] == [900, 1313, 1726]
    assert features(workbook(stored_beside), decimal=",")["w"] == [0.5, 1.125, 2]


def test_a_workbooks_stored_numbers_are_never_in_doubt(workbook):
    assert features(workbook(one_column([900, 1.125, "n/a"])))["v"] == [900, 1.125, -1]
    assert features(workbook(one_column([900, "1.313", 12.5e3])))["v"] == [900, 1313, 12500]
    assert features(workbook(one_column([12.5, "13,5"])))["v"] == [12.5, 13.5]
    with pytest.raises(ValueError, match="took points between thousands"):
        features(workbook(one_column([1.313, "1.313.000"])))


CENSUS = [
    ["GEO_ID", "NAME", "B25035_001E", "B25035_001EA", "B25035_001M", "B25035_001MA", "DP03_0009PE", "DP03_0009PM", ""],
    [
        "Geography",
        "Geographic Area Name",
        "Estimate!!Year",
        "Annotation of Estimate!!Year",
        "Margin of Error!!Year",
        "Annotation of Margin of Error!!Year",
        "Percent!!Jobless",
        "Percent Margin of Error!!Jobless",
        "",
    ],
    ["1400000US01001020100", "Tract 201; Autauga", "1939-", "1939-", "***", "***", "2.5", "1.9", ""],
    ["1400000US01001020200", "Tract 202; Autauga", "1978", "null", "4", "null", "-", "**", ""],
]


def test_a_census_download_reads_as_it_is(text_file, tmp_path):
    with zipfile.ZipFile(tmp_path / "download.zip", "w") as archive:
        archive.write(path := text_file(CENSUS, ","), "ACSDT5Y2022.B25035-Data.csv")
        archive.writestr("ACSDT5Y2022.B25035-Column-Metadata.csv", "Column Name,Label\nGEO_ID,Geography\n")
        archive.writestr("ACSDT5Y2022.B25035-Table-Notes.txt", "Notes")
    for source in path, tmp_path / "download.zip", pd.read_csv(path):
        assert features(source, "GEOID") == {"B25035_001E": [1939, 1978], "DP03_0009PE": [2.5, -1]}
    assert list(features(text_file(CENSUS[1:], ","), "Geography")) == ["Estimate!!Year", "Percent!!Jobless"]


def test_eurostats_file_reads_as_it_is(tmp_path):
    text = "freq,sex,geo\\TIME_PERIOD\t2019 \t2020 \nA,F,AT11\t84.5 \t: \nA,F,AT12\t83 b\t82.5 ep\nA,M,AT12\t79 \t78 \n"
    (tmp_path / "life.tsv").write_text(text)
    (tmp_path / "life.tsv.gz").write_bytes(gzip.compress(text.encode()))
    expected = {"F 2019": [84.5, 83], "M 2019": [-1, 79], "F 2020": [-1, 82.5], "M 2020": [-1, 78]}
    assert features(tmp_path / "life.tsv", "geo") == features(tmp_path / "life.tsv.gz", "NUTS_ID") == expected


GROUPED = ["Men n", "Men %", "Women n", "Women %"]
HEADERS = {
    "id above": ([["id", "Men", None, "Women", None], [None, "n", "%", "n", "%"]], GROUPED),
    "id below": ([["Title"], [None, "Men", None, "Women", None], ["id", "n", "%", "n", "%"]], GROUPED),
    "id in both": ([["id", "Men", "Men", "Women", "Women"], ["id", "n", "%", "n", "%"]], GROUPED),
    "id in its own row": ([[None, "Men", None, "Women", None], [None, "n", "%", "n", "%"], ["id"]], GROUPED),
    "one wide group": ([["id", "Age", None, None, None], [None, *"abcd"]], ["Age a", "Age b", "Age c", "Age d"]),
    "years": (
        [["id", "In", None, "Out", None], [None, 2019, 2020, 2019, 2020]],
        ["In 2019", "In 2020", "Out 2019", "Out 2020"],
    ),
    "three rows": (
        [["id", "A", None, None, None], [None, "Men", None, "Women", None], [None, "n", "%", "n", "%"]],
        [f"A {name}" for name in GROUPED],
    ),
    "ranges": (
        [["id", "Age", None, None, None], [None, "0-14", "15-39", "40-64", "65+"]],
        ["Age 0-14", "Age 15-39", "Age 40-64", "Age 65+"],
    ),
    "repeated per cent": ([["id", "Men", "%", "Women", "%"]], ["Men", "Men %", "Women", "Women %"]),
    "no second row": ([["id", "Men", None, "Women", None]], ["Men", "Unnamed: 2", "Women", "Unnamed: 4"]),
}


@pytest.mark.parametrize("form", HEADERS)
def test_merged_and_repeated_headers_name_every_column(text_file, workbook, form):
    header, names = HEADERS[form]
    rows = [*header, ["a", 410, 48.5, 432, 51.5], ["b", 98, 49.25, 101, 50.75]]
    expected = dict(zip(names, [[410, 98], [48.5, 49.25], [432, 101], [51.5, 50.75]], strict=True))
    assert features(text_file(rows)) == features(workbook(rows)) == expected


def test_flags_in_columns_of_their_own_are_no_features(workbook):
    rows = [["TIME", "TIME", 2019, None, 2020, None], ["GEO (Codes)", "GEO (Labels)"]]
    rows += [[f"AT1{i}", f"Land {i}", 1.5 + i, "e", ":", "c" * (i % 2)] for i in range(4)]
    assert features(workbook(rows), "GEO (Codes)") == {"2019": [1.5, 2.5, 3.5, 4.5], "2020": [-1] * 4}


def test_measurements_that_resemble_margins_or_codes_stay():
    steps = np.arange(40.0) ** 2
    sectors = {f"JOBS_{letter}": steps + 0.5 for letter in "EFM"}
    vast = {"methane": 9.1e11 + steps * 123_456_789, "ALAND": 2e11 + 7 * steps}
    table = pd.DataFrame({**sectors, **vast, "buffer_500M": steps, "id": [f"p{i}" for i in range(40)]})
    assert list(features(table)) == list(table)[:-1]


def test_a_bound_settles_the_whole_file_and_plus_minus_marks_a_margin(text_file):
    rows = [["id", "v", "w", "m"], *([f"p{i}", "250,000+" if i else "31,000", "1,200", "±120"] for i in range(4))]
    assert features(text_file(rows, ",")) == {"v": [31000, 250_000, 250_000, 250_000], "w": [1200] * 4}
