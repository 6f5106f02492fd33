"""Tables as people save them give the same features as clean ones, or a message that names the cause."""

import argparse
import csv
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from reading_files import boxes, noise, noted, write_raster

from geovista import Scene
from geovista.cli.data import add_commands
from geovista.data.export import write_table
from geovista.data.matching import match_scene, source_columns
from geovista.data.tables.features import features_of
from geovista.data.tables.reading import read_table

CLEAN = "id,income,rate,soil\n01,1200.5,0.25,clay\n02,980,,loam\n03,15000,-1.5,clay\n04,40,3,loam\n"
FEATURES = [[1200.5, 0.25, 1, 0], [980, np.nan, 0, 1], [15000, -1.5, 1, 0], [40, 3, 0, 1]]
POLYGONS = boxes(*[(i, 0, i + 1, 4) for i in range(4)])
HEADER, *ROWS = CLEAN.splitlines(keepends=True)
GERMAN = CLEAN.replace(",", ";").replace(".", ",")
AS_SAVED = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": GERMAN,
    "decimal commas and thousands": GERMAN.replace("1200", "1.200").replace("15000", "15.000"),
    "spaces in thousands": GERMAN.replace("15000", "15\u202f000"),
    "money and per cent": CLEAN.replace("1200.5", '"$1,200.50"').replace("0.25", "0.25%").replace("-1.5", "(1.5)"),
    "separator hint": "sep=;\n" + GERMAN,
    "byte-order mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "titles": 'Income by id, 2020\n"Prepared by: A, B",,,\n\n' + CLEAN,
    "second header": HEADER + "Geography,Estimate!!Income 2020,%,Soil\n" + "".join(ROWS),
    "header again": HEADER + ROWS[0] + HEADER + "".join(ROWS[1:]),
    "empty rows and columns": "".join(f",{line},,\n,,,,,,\n" for line in CLEAN.splitlines()),
    "total and footnotes": CLEAN + "Total,17220.5,,\n\nSource: a survey\n# made up\n",
    "footnote with commas": CLEAN + "Source: Census Bureau, 2020 ACS, table B19013\n",
    "stray spaces and case": CLEAN.replace(",", " , ").replace("id", "ID").replace("clay", "Clay", 1),
    "odd letters": CLEAN.replace("clay", "\uff43lay", 1).replace("loam", "loam.", 1),
    "index column": "," + HEADER + "".join(f"{i},{row}" for i, row in enumerate(ROWS)),
    "shuffled": HEADER + "".join(ROWS[::-1]),
    "lost zeros": CLEAN.replace("\n0", "\n"),
    "float ids": HEADER + "".join(row[1] + ".0" + row[2:] for row in ROWS),
    **{
        f"missing as {word}": CLEAN.replace(",,", f",{word},")
        for word in ["NA", "-", "(X)", "Suppressed", "-999", "-666666666", "inf"]
    },
}


@pytest.fixture
def read(tmp_path):
    raster = write_raster(tmp_path / "raster.tif", noise(4, 4))

    def read(table, polygons=POLYGONS, **options):
        if isinstance(table, str | bytes):
            (path := tmp_path / "table.csv").write_bytes(table.encode() if isinstance(table, str) else table)
            table = path
        return Scene.read(raster, polygons, table, id="id", **options)

    return read


def assert_clean(scene):
    assert scene.columns == ["income", "rate", "soil=clay", "soil=loam"]
    assert_array_equal(scene.table, FEATURES)


@pytest.mark.parametrize("form", AS_SAVED)
def test_a_text_file_as_saved_reads_like_the_clean_one(read, form):
    assert_clean(read(AS_SAVED[form]))


def test_frames_parquet_and_workbooks_read_like_the_clean_file(read, tmp_path):
    (path := tmp_path / "clean.csv").write_text(CLEAN)
    frame = pd.read_csv(path)
    frame.set_index("id").to_parquet(tmp_path / "table.parquet")
    with pd.ExcelWriter(tmp_path / "book.xlsx") as book:
        pd.DataFrame({"About": ["The id is on the next sheet"]}).to_excel(book, sheet_name="Read me", index=False)
        frame.to_excel(book, sheet_name="Data", index=False, startrow=3, startcol=1, na_rep="n/a")
        book.sheets["Data"]["A1"] = "Incomes"
    typed = frame.assign(
        income=frame["income"].map(Decimal), soil=frame["soil"].astype("category"), when=pd.Timestamp(0)
    )
    for table in [frame, frame.set_index("id"), frame.convert_dtypes(), frame.astype(object), typed, frame[::-1]]:
        untouched = table.copy()
        assert_clean(read(table))
        assert table.equals(untouched)
    assert_clean(read(tmp_path / "table.parquet"))
    assert_clean(read(tmp_path / "book.xlsx"))
    assert_clean(read(frame.rename(columns={"id": "FIPS"}), table_id="FIPS"))
    assert_clean(read(None, POLYGONS.assign(**frame.drop(columns="id"))))


def test_a_workbook_with_two_tables_needs_a_choice(tmp_path):
    with pd.ExcelWriter(path := tmp_path / "book.xlsx") as book:
        for year in (2019, 2020):
            pd.DataFrame({"id": ["a"], "value": [year]}).to_excel(book, sheet_name=str(year), index=False)
    with pytest.raises(ValueError, match="with sheet, among '2019', '2020'"):
        read_table(path, "id")
    assert read_table(path, "id", sheet="2020")["value"].tolist() == [2020]


@pytest.mark.parametrize(
    "text, message, remedy",
    [
        (CLEAN.replace("id", "key"), "no column 'id' in .*table.csv; its columns are 'key'", {"table_id": "key"}),
        (CLEAN.encode("utf-16"), "is not utf-8 text", {"encoding": "utf-16"}),
        (("Größe\n" + CLEAN).encode("cp1252"), "is not utf-8 text", {"encoding": "cp1252"}),
        (CLEAN.replace(",,", ",<5,"), "'rate' holds numbers and also '<5'", {"missing": ["<5"]}),
        ("id;people\n01;1.234\n", "'1.234' could have decimals or thousands", None),
        ('id,people\n01,"1,234"\n', "'1,234' could have decimals or thousands", None),
        (CLEAN.replace("0.25", '"0,25"'), "both '.' and ','", None),
        (CLEAN.replace("0.25", "0,25"), "Row 2 of .* has 5 cells", None),
        (CLEAN.replace("980", '"980'), "quotation mark out of place", None),
        (CLEAN + ROWS[0], "Duplicate ids in the table: '01'", None),
        (CLEAN + ROWS[0][1:], "Duplicate ids in the table: '01'", None),
        (CLEAN.replace("rate", "income"), "'income' stands more than once", None),
        (CLEAN.replace("\n0", "\nA"), r"No id of the polygons \('01'.*\('A1'", None),
        (CLEAN.replace("980", "1e300"), "too large", None),
        ("", "is empty", None),
        (HEADER, "has a header and no rows", None),
    ],
)
def test_an_ambiguous_or_broken_table_is_refused_with_the_cause(read, text, message, remedy):
    with pytest.raises(ValueError, match=message) as error:
        read(text)
    assert "\n" not in str(error.value)
    if remedy:
        assert_clean(read(text, **remedy))


@pytest.mark.parametrize("key", [1001, 1001.0, "1001", "1001.0", "1,001", "01001"])
def test_the_join_mends_and_reports_a_damaged_id(read, key):
    scene = read(pd.DataFrame({"id": [key], "rate": [7.0]}), POLYGONS.head(1).assign(id="01001"))
    assert (scene.ids.tolist(), scene.table.tolist()) == (["01001"], [[7]])
    assert noted(scene, "spells differently") == (key != "01001")


@pytest.mark.parametrize(
    "text", ["Place,Values,\nid,income,rate\n01,5,0.5\n02,6,1\n", ",income,rate\n01,5,0.5\n02,6,1\n"]
)
def test_the_header_is_found_without_an_id_to_look_for(tmp_path, text):
    (path := tmp_path / "outcomes.csv").write_text(text)
    assert_array_equal(read_table(path)[["income", "rate"]], [[5, 0.5], [6, 1]])


def test_changed_county_codes_are_reported_and_not_guessed(read):
    scene = read("id,rate\n09110,1\n01001,2\n", POLYGONS.head(2).assign(id=["09001", "01001"]))
    assert_array_equal(scene.table, [[np.nan], [2]])
    assert noted(scene, "Kept 1 polygon with no row, as missing cells: '09001'")
    assert noted(scene, "Left out 1 row with no polygon: '09110'")


def test_codes_for_missing_are_counted_and_can_be_kept(read):
    coded = AS_SAVED["missing as -999"]
    assert noted(read(coded), "Read -999 as missing in 1 cell of 'rate'")
    assert read(coded, keep_codes=True).table[1, 1] == -999
    assert_clean(read(CLEAN.replace(",,", ",-7,"), missing=["-7"]))
    assert np.isnan(read_table(pd.DataFrame({"rate": np.float32([1, -999.9, 8])}), missing=[8])["rate"][1:]).all()


def test_a_footnote_makes_no_category_of_small_numbers_or_of_yes_and_no(read):
    scene = read("id,rooms,coastal\n01,1,yes\n02,2,no\n03,1,no\n04,2,no\nSource: Census Bureau, 2020 ACS, table 4\n")
    assert scene.columns == ["rooms", "coastal"]
    assert_array_equal(scene.table.T, [[1, 2, 1, 2], [1, 0, 0, 0]])


def test_na_is_a_level_among_codes_and_is_reported_among_words(read):
    text = "id,continent,soil\n01,EU,clay\n02,NA,NA\n03,NA,clay\n04,EU,clay\n"
    scene = read(text)
    assert scene.columns == ["continent=eu", "continent=na", "soil=clay"]
    assert_array_equal(scene.table.T[1:], [[0, 1, 1, 0], [1, np.nan, 1, 1]])
    assert noted(scene, "Kept 'NA' as a code in 'continent'") and noted(scene, "1 cell of 'soil' as missing: 'NA'")
    assert read(text, missing=["NA"]).columns == ["continent=eu", "soil=clay"]


def test_names_ids_and_coordinates_are_not_features():
    labels = ["OBJECTID", "GEOID10", "STATEFP", "tractId", "ZIP", "NAME_1", "INTPTLAT", "Longitude", "County Name"]
    measures = ["valid", "humid_days", "population", "rurality_code", "state_tax", "x", "latent_heat", "A00", "2020"]
    table = pd.DataFrame(noise(9, 18), columns=labels + measures).assign(id=list("abcdefghi"), flat=1.0, blank=np.nan)
    assert features_of(read_table(table, "id"), "id")[1] == [*measures, "flat", "blank"]


def test_too_many_columns_are_refused():
    with pytest.raises(ValueError, match="more than 2,000 feature columns"):
        features_of(pd.DataFrame(noise(2, 2001)).add_prefix("v").assign(id=["a", "b"]), "id")


def test_a_new_region_is_matched_to_the_training_columns(read):
    trained = read(CLEAN)
    wanted = source_columns(trained.columns, trained.categories)
    new = read("SOIL,extra,RATE,id,income\nloam,1,2,01,3\npeat,4,5,02,6\n", POLYGONS.head(2), columns=wanted)
    matched = match_scene(new, trained.columns, trained.categories, ["band_1"], 0.64, False)
    assert_array_equal(matched.table, [[3, 2, 0, 1], [6, 5, np.nan, np.nan]])


@pytest.mark.parametrize("text", ["=cmd|' /C calc'!A0", "+1+1", "-2+3", "@SUM(A1)", "\t=1", " =1", "\r=1"])
def test_text_in_a_csv_file_cannot_become_a_formula(tmp_path, text):
    frame = pd.DataFrame({text: [-1.5], "kind": pd.Categorical([text])}, pd.Index([text], name="id"))
    write_table(frame, tmp_path / "out.csv")
    with (tmp_path / "out.csv").open(newline="") as file:
        assert list(csv.reader(file)) == [["id", f"'{text}", "kind"], [f"'{text}", "-1.5", f"'{text}"]]


def test_prepare_stores_what_inspect_shows_and_overwrites_only_if_asked(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_raster(tmp_path / "raster.tif", noise(4, 4))
    POLYGONS.to_file("places.gpkg")
    (tmp_path / "table.csv").write_text(AS_SAVED["missing as -999"])
    add_commands((parser := argparse.ArgumentParser()).add_subparsers())

    def run(line):
        (args := parser.parse_args(line.split())).run(args)
        return capsys.readouterr().out

    data = "--raster raster.tif --polygons places.gpkg --table table.csv --id id"
    run(f"prepare {data} --out scene")
    assert run("inspect --scene scene") == (shown := run(f"inspect {data}"))
    assert "Read -999 as missing" in shown and ["rate", "25.0%", "-1.5", "0.25", "3"] in map(
        str.split, shown.splitlines()
    )
    with pytest.raises(FileExistsError):
        run(f"prepare {data} --exclude soil --out scene")
    with pytest.raises(ValueError, match="pixel_km is -1"):
        run(f"prepare {data} --pixel-km -1 --out scene --overwrite")
    assert_clean(Scene.load("scene"))
    run(f"prepare {data} --exclude soil --out scene --overwrite")
    assert Scene.load("scene").columns == ["income", "rate"]
