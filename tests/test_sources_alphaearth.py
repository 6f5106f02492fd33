"""AlphaEarth's tiles and their mosaic, from a server on this machine, against the field they were made from."""

import numpy as np
import pytest
import rasterio
from sources_stand_ins import impatient, pixel_lonlat, serve, true_vectors, write_alphaearth

from geovista.sources.tiles import box_region, download_tiles

FIRST_TILE = box_region([-84.8, 41.0, -84.7, 41.1])


@pytest.fixture(scope="module")
def bucket(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bucket")
    return folder, write_alphaearth(folder, years=(2018, 2024))


@pytest.fixture
def server(bucket, tmp_path):
    with serve(bucket[0]) as server:
        server.tiles = bucket[1]
        server.options = {"root": server.url, "downloader": impatient(tmp_path / "cache")}
        yield server


def read_vectors(path, year=2018):
    "A file's vectors, decoded here by the published formula, and the true ones at its pixels."
    with rasterio.open(path) as file:
        assert file.transform.e < 0 and file.nodata == -128 and file.descriptions[63] == "A63"
        codes = np.moveaxis(file.read(), 0, -1)
        truth = true_vectors(*pixel_lonlat(file.crs, file.transform, file.shape), year)
    return np.where(codes == -128, np.nan, np.sign(codes) * (codes / 127.5) ** 2), truth


@pytest.mark.parametrize(("pixel_m", "size"), [(640, 128), (320, 256)])
def test_a_tile_is_the_overview_north_up(server, pixel_m, size):
    (path,), _ = download_tiles([2018], FIRST_TILE, pixel_m=pixel_m, **server.options)
    vectors, truth = read_vectors(path)
    assert vectors.shape == (size, size, 64) and np.isnan(truth).any()
    np.testing.assert_allclose(vectors, truth, atol=0.004)


def test_only_the_overview_is_fetched_and_only_once(server):
    first = download_tiles([2018], FIRST_TILE, **server.options)
    assert {name for name, _ in server.log} == {"aef_index.parquet", server.tiles[0]}
    assert sum(sent for _, sent in server.log) < (server.folder / server.tiles[0]).stat().st_size / 2
    assert len(server.log) < 12  # not one request for each band
    server.log.clear()
    assert download_tiles([2018], FIRST_TILE, **server.options) == first and not server.log


def test_years_land_in_folders_of_their_own(server, tmp_path):
    paths, _ = download_tiles([2018, 2024], out=tmp_path / "tiles", **server.options)
    assert [path.relative_to(tmp_path / "tiles").parts[0] for path in paths] == ["2018"] * 4 + ["2024"] * 4
    np.testing.assert_allclose(*read_vectors(paths[-1], 2024), atol=0.004)


@pytest.mark.parametrize("fault", [503, 0.0, 0.2, 0.5, 0.99])
def test_a_fault_at_any_request_changes_nothing(server, tmp_path, fault):
    (clean,), _ = download_tiles([2018], FIRST_TILE, **server.options)
    for n in range(sum(name == server.tiles[0] for name, _ in server.log)):
        server.faults[server.tiles[0]] = [None] * n + [fault] * 2
        (path,), _ = download_tiles([2018], FIRST_TILE, out=tmp_path / str(n), **server.options)
        assert path.read_bytes() == clean.read_bytes() and len(server.faults[server.tiles[0]]) < 2


@pytest.mark.parametrize("fault", [503, "cut", "web page"])
def test_a_lasting_fault_leaves_no_tile(server, tmp_path, fault):
    server.faults[server.tiles[0]] = [fault] * 999
    with pytest.raises(ConnectionError, match=r"x2018id0.* in 6 tries"):
        download_tiles([2018], FIRST_TILE, **server.options)
    assert not list(tmp_path.rglob("*.tif"))
    server.faults.clear()
    np.testing.assert_allclose(*read_vectors(download_tiles([2018], FIRST_TILE, **server.options)[0][0]), atol=0.004)


def test_a_missing_tile_stops_the_run_until_it_is_allowed(server, tmp_path):
    server.faults[server.tiles[1]] = [404] * 99
    with pytest.raises(FileNotFoundError, match=r"lacks 1 of 4 tiles.*x2018id1.*--skip-missing"):
        download_tiles([2018], **server.options)
    assert len(list(tmp_path.rglob("*.tif"))) == 3
    paths, missing = download_tiles([2018], skip_missing=True, **server.options)
    assert len(paths) == 3 and missing == [server.tiles[1]]
    server.faults.clear()
    assert len(download_tiles([2018], **server.options)[0]) == 4


def test_a_web_page_is_not_kept_as_the_index(server):
    server.faults["aef_index.parquet"] = ["web page"]
    with pytest.raises(OSError, match="is not the file expected"):
        download_tiles([2018], FIRST_TILE, **server.options)
    assert len(download_tiles([2018], FIRST_TILE, **server.options)[0]) == 1


def test_a_folder_stands_in_for_the_host_and_is_never_served_from_the_cache(bucket, tmp_path):
    (path,), _ = download_tiles([2024], FIRST_TILE, root=bucket[0], downloader=impatient(tmp_path))
    path.write_bytes(b"a copy of what the folder held before")
    download_tiles([2024], FIRST_TILE, root=bucket[0], downloader=impatient(tmp_path))
    np.testing.assert_allclose(*read_vectors(path, 2024), atol=0.004)
