"""Outcomes as people save them give the right value for each polygon, or a message that names the cause."""

import zipfile
from dataclasses import replace

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from geovista.data.splits import held_out
from geovista.data.toy import toy_scene
from geovista.evaluation.outcomes import LeftOutWarning, join_outcomes
from geovista.evaluation.probe import make_task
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
    path = saved("a,b,rate\n3,03,.1\n1,01,.2\n2,02,.3\n")
    assert join_outcomes(THREE, path, [], columns=["rate"])[1].rate.tolist() == [0.2, 0.3, 0.1]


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
@pytest.mark.parametrize("kind", [int, str])
def test_holdout_and_regions_read_ids_that_lost_a_zero_alike(prefix, expected, kind):
    counties = pd.Index([1001, 10001, 53033]).astype(kind)
    assert held_out(counties, prefix, None).tolist() == (labels_of(counties, 2, "") == prefix).tolist() == expected


def test_a_census_download_gives_its_estimates_with_their_bounds(saved):
    path = saved(
        '"GEO_ID","NAME","B19013_001E","B19013_001M",\n'
        '"Geography","Geographic Area Name","Estimate!!Median income","Margin of Error!!Median income",\n'
        '"0500000US01001","Autauga County, Alabama","2,500-","***",\n'
        '"0500000US01003","Baldwin County, Alabama","250,000+","***",\n'
        '"0500000US01005","Barbour County, Alabama","36422","2431",\n'
        '"0500000US01007","Bibb County, Alabama","-","**",\n'
    )
    tracts = pd.Index([f"0100{county}020100" for county in (1, 3, 5, 7)], name="GEOID")
    with zipfile.ZipFile(path.with_suffix(".zip"), "w") as archive:
        archive.write(path, "B19013-Data.csv")
        archive.writestr("B19013-Column-Metadata.csv", "Column Name,Label\nGEO_ID,Geography\n")
    for source in path, path.with_suffix(".zip"), pd.read_csv(path):
        with pytest.warns(LeftOutWarning, match="NAME|margins of error"):
            joined = join_outcomes(tracts, source, [])[1]
        assert joined.columns.tolist() == ["B19013_001E"]
        assert_array_equal(joined["B19013_001E"], [2500, 250_000, 36422, np.nan])


@pytest.mark.parametrize(
    "text, names",
    [
        ("freq,geo\\TIME_PERIOD\t2019 \t2020 \nA,1\t1.5 e\t: c\nA,2\t2.5 \t4.5 bp\n", ["2019", "2020"]),
        ("id,Rate,\n,2019,2020\n1,1.5,-99997\n2,2.5,4.5\n", ["Rate 2019", "Rate 2020"]),
        (",Men,Women\nid,%,%\n1,1.5,[x]\n2,2.5,4.5\n", ["Men %", "Women %"]),
    ],
)
def test_offices_layouts_read_as_outcomes(saved, text, names):
    joined = join_outcomes(THREE[:2], saved(text), [])[1]
    assert joined.columns.tolist() == names
    assert_array_equal(joined, [[1.5, np.nan], [2.5, 4.5]])


@pytest.mark.parametrize(
    "cells, options, expected",
    [
        (["Town", "farm", "Town"], {}, None),
        (["yes", "no", "maybe"], {}, None),
        (["F", "M", "M"], {}, None),
        (["1", "2", "3+"], {}, None),
        (["01", "02", "02"], {}, None),
        ([True, False, True], {}, ["True", "False", "True"]),
        ([1, 0, 0], {}, ["1", "0", "0"]),
        ([11, 42, 90], {"classes": ["Kind"]}, ["11", "42", "90"]),
        (["1", "2", "other"], {"classes": "kind"}, None),
    ],
)
def test_classes_are_categoricals_from_a_frame_and_from_a_file(saved, cells, options, expected):
    frame = pd.DataFrame({"kind": cells * 10}, THIRTY)[::-1]
    for source in frame, frame.kind, frame.astype("category"), saved(frame.to_csv()):
        kind = join_outcomes(THIRTY, source, [], **options)[1].kind
        assert kind.dtype == "category" and kind.tolist() == (expected or cells) * 10


def test_a_few_whole_numbers_are_asked_about():
    frame = pd.DataFrame({"cover": [11, 42, 90] * 10, "rate": THIRTY / 7}, THIRTY)
    with pytest.raises(ValueError, match=r"classes=\['cover'\]"):
        join_outcomes(THIRTY, frame, [])
    with pytest.raises(ValueError, match="no column 'cuver'"):
        join_outcomes(THIRTY, frame, [], classes=["cuver"])
    assert join_outcomes(THIRTY, frame, [], classes=[])[1].cover.tolist() == [11.0, 42.0, 90.0] * 10
    assert join_outcomes(THIRTY, frame, [], columns=["rate"])[1].columns.tolist() == ["rate"]


SCENE = replace(toy_scene(30), ids=np.arange(101, 131), id_name="id")
SPOTS = SCENE.geometry.representative_point().to_crs(4326)
CLUSTERS = gpd.GeoDataFrame({"wealth": [1.5, 2.5, 7.25]}, geometry=SPOTS.loc[[105, 105, 120]].array)
PLAIN = pd.DataFrame({"Longitude": CLUSTERS.geometry.x, "Latitude": CLUSTERS.geometry.y, "wealth": CLUSTERS.wealth})


def wealth(source, polygons=SCENE.index, **options):
    joined = join_outcomes(polygons, source, [], scene=SCENE, **options)[1]
    assert joined.columns.tolist() == ["wealth"]
    return joined.wealth.dropna().to_dict()


def test_points_in_any_form_go_to_the_polygons_that_hold_them(tmp_path, saved):
    paths = [tmp_path / f"clusters.{suffix}" for suffix in ("parquet", "gpkg", "geojson", "shp")]
    CLUSTERS.to_parquet(paths[0])
    for path in paths[1:]:
        CLUSTERS.to_file(path)
    german = saved(PLAIN.to_csv(sep=";", decimal=",", index=False))
    for source in CLUSTERS, CLUSTERS.to_crs(3857), PLAIN, PLAIN[::-1], german, *paths:
        assert wealth(source) == wealth(source, SCENE.index[::-1]) == {105: 2, 120: 7.25}
    web = CLUSTERS.to_crs(3857).get_coordinates().assign(wealth=CLUSTERS.wealth)
    assert wealth(web, coordinates=["x", "y"], crs=3857) == {105: 2, 120: 7.25}
    assert wealth(CLUSTERS, group=2) == {"10": 2, "12": 7.25}


def test_ids_beside_coordinates_are_used_only_if_they_agree():
    with pytest.warns(LeftOutWarning, match="itude"):
        assert wealth(PLAIN[1:].assign(area=[10, 12])) == {"10": 2.5, "12": 7.25}
    assert wealth(PLAIN.assign(cluster=[101, 102, 103])) == {105: 2, 120: 7.25}
    assert wealth(PLAIN.assign(id=[105, 105, 120])) == {105: 2, 120: 7.25}
    with pytest.raises(ValueError, match="point to different polygons"):
        wealth(PLAIN.assign(id=[101, 102, 103]))


def test_points_that_miss_the_polygons_are_reported():
    with pytest.warns(LeftOutWarning, match="1 point in no polygon"):
        assert wealth(PLAIN.assign(Latitude=PLAIN.Latitude + np.array([50, 0, 0]))) == {105: 2.5, 120: 7.25}
    with pytest.raises(ValueError, match="No point of the outcomes lies in a polygon"):
        wealth(PLAIN.assign(Latitude=50))
    with pytest.raises(ValueError, match="give the scene"):
        join_outcomes(SCENE.index, CLUSTERS, [])


def test_coordinates_under_another_name_are_no_outcome():
    frame = SPOTS.get_coordinates().assign(wealth=np.cos(np.arange(30)))
    with pytest.warns(LeftOutWarning, match="of coordinates"):
        assert len(wealth(frame)) == 30
