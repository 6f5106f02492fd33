"""Stand-ins for the sources' servers and files, made to their documented layouts. All values are invented."""

import hashlib
import struct
import threading
import zlib
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from pyproj import Transformer

from geovista.sources.download import Downloader

TILE_M = 81_920
LAKE = (-84.3, 41.3, 0.06)  # longitude, latitude and radius in degrees: no data here
# Zone, western edge and southern edge. The zones meet at 84 W, and their tiles overlap there.
TILES = [(16, 500_000 + 2 * TILE_M, 55 * TILE_M), (16, 500_000 + 3 * TILE_M, 55 * TILE_M)]
TILES += [(17, 500_000 - 4 * TILE_M, 55 * TILE_M), (17, 500_000 - 3 * TILE_M, 55 * TILE_M)]


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server, name = self.server, self.path.lstrip("/")
        path = server.folder / name
        fault = server.faults[name].pop(0) if server.faults.get(name) else None
        content = path.read_bytes() if path.is_file() else None
        if fault == "web page":
            content = b"<html><body>Request rejected</body></html>"
        if isinstance(fault, int) or content is None:
            server.log.append((name, 0))
            return self.send_error(fault or 404)
        etag, wanted = f'"{hashlib.md5(content).hexdigest()}"', self.headers.get("Range")
        is_same = self.headers.get("If-Range", etag) == etag or fault == "ignores If-Range"
        is_part = wanted and is_same and fault != "ignores Range"
        first, _, last = wanted.removeprefix("bytes=").partition("-") if is_part else ("0", "", "")
        first, stop = int(first), min(int(last or len(content)) + 1, len(content))
        if first >= len(content):
            return self.send_error(416)
        self.send_response(206 if is_part else 200)
        self.send_header("ETag", etag)
        self.send_header("Accept-Ranges", "bytes")
        if fault != "no length":
            self.send_header("Content-Length", stop - first)
        if is_part:
            self.send_header("Content-Range", f"bytes {first}-{stop - 1}/{len(content)}")
        self.end_headers()
        share = {"cut": 0.5, "no length": 0.5}.get(fault, fault if isinstance(fault, float) else 1)
        body = content[first : first + int((stop - first) * share)] if self.command == "GET" else b""
        server.log.append((name, len(body)))
        self.wfile.write(body)

    do_HEAD = do_GET

    def log_message(self, *_):
        pass


@contextmanager
def serve(folder):
    """Serve `folder` on this machine, with range requests.

    `faults[name]` lists what goes wrong at the next requests for a file: an HTTP status, the share of the body to
    send before hanging up, or one of the phrases in `Handler`. `log` has each request's file and bytes sent.
    """
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.folder, server.faults, server.log = folder, {}, []
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


def impatient(cache, **options):
    return Downloader(cache, first_wait_s=0, progress=False, **options)


def true_vectors(lon, lat, year=2018):
    "The unit vector (..., 64) of the invented Earth at each place: waves some 20 km long, and NaN in the lake."
    east, north, phase = np.random.default_rng(year).normal(size=(3, 64))
    waves = np.cos(25 * (lon[..., None] * east + lat[..., None] * north) + 9 * phase)
    waves[np.hypot(lon - LAKE[0], lat - LAKE[1]) < LAKE[2]] = np.nan
    return waves / np.linalg.norm(waves, axis=-1, keepdims=True)


def pixel_lonlat(crs, transform, shape):
    rows, columns = np.indices(shape) + 0.5
    x, y = transform[2] + transform[0] * columns, transform[5] + transform[4] * rows
    return Transformer.from_crs(crs, 4326, always_xy=True).transform(x, y)


def _tiff(levels):
    "A TIFF with all directories first and the smallest image next. `levels`: (tags, blocks), with b'' for no block."
    kinds = {"H": 3, "I": 4, "d": 12, "B": 2}

    def head(data_start):
        out, starts = b"II*\0" + struct.pack("<I", 8), []
        for _, blocks in reversed(levels):
            ends = data_start + np.cumsum([len(block) for block in blocks])
            starts.insert(0, [end - len(block) if block else 0 for end, block in zip(ends, blocks, strict=True)])
            data_start = ends[-1]
        for n, (tags, blocks) in enumerate(levels):
            tags = tags | {324: ("I", starts[n]), 325: ("I", [len(block) for block in blocks])}
            entries, extra, extra_start = b"", b"", len(out) + 6 + 12 * len(tags)
            for tag, (kind, values) in sorted(tags.items()):
                value = struct.pack(f"<{len(values)}{kind}", *values)
                if len(value) > 4:
                    value, extra = struct.pack("<I", extra_start + len(extra)), extra + value + b"\0" * (len(value) % 2)
                entries += struct.pack("<HHI4s", tag, kinds[kind], len(values), value)
            following = extra_start + len(extra) if n + 1 < len(levels) else 0
            out += struct.pack("<H", len(tags)) + entries + struct.pack("<I", following) + extra
        return out

    return head(len(head(0))) + b"".join(b"".join(blocks) for _, blocks in reversed(levels))


def tile_bytes(zone, west, south, year, filled=(640,)):
    "A south-up tile of 8192 pixels with 13 overviews; only `filled` hold data. GDAL takes seconds to write one."
    levels = []
    for size in 8192 >> np.arange(14):
        pixel_m, block = TILE_M // size, int(np.clip(size, 16, 1024))
        tags = {254: ("I", [int(size < 8192)]), 256: ("I", [size]), 257: ("I", [size]), 258: ("H", [8] * 64)}
        tags |= {259: ("H", [8]), 262: ("H", [1]), 277: ("H", [64]), 284: ("H", [2]), 322: ("H", [block])}
        tags |= {323: ("H", [block]), 338: ("H", [0] * 63), 339: ("H", [2] * 64), 42113: ("B", b"-128\0")}
        blocks = [b""] * 64 * max(1, size // block) ** 2
        if size == 8192:
            tags[34264] = "d", [10, 0, 0, west, 0, 10, 0, south, 0, 0, 0, 0, 0, 0, 0, 1]
            tags[34735] = "H", [1, 1, 0, 3, 1024, 0, 1, 1, 1025, 0, 1, 1, 3072, 0, 1, 32600 + zone]
        if pixel_m in filled:
            x = true_vectors(*pixel_lonlat(32600 + zone, (pixel_m, 0, west, 0, pixel_m, south), (size, size)), year)
            codes = np.nan_to_num(np.rint(np.sign(x) * np.sqrt(np.abs(x)) * 127.5), nan=-128).astype(np.int8)
            blocks = [zlib.compress(codes[..., band].tobytes(), 1) for band in range(64)]
        levels.append((tags, blocks))
    return _tiff(levels)


def write_alphaearth(folder, years=(2018,)):
    "The index and the tiles of `years`; only the very first has data at 320 m too. Returns the tiles' names."
    rows = []
    for year in years:
        for n, (zone, west, south) in enumerate(TILES):
            name = f"{year}/{zone}N/x{year}id{n}-0000000000-0000008192.tiff"
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(tile_bytes(zone, west, south, year, (640,) if rows else (320, 640)))
            square = gpd.GeoSeries([shapely.box(west, south, west + TILE_M, south + TILE_M)], crs=32600 + zone)
            footprint = square.to_crs(4326)[0] & shapely.box(6 * zone - 186, 0, 6 * zone - 180, 84)
            bounds = dict(
                zip(["wgs84_west", "wgs84_south", "wgs84_east", "wgs84_north"], footprint.bounds, strict=True)
            )
            place = {"year": year, "utm_zone": f"{zone}N", "crs": f"EPSG:{32600 + zone}", "geom": footprint.wkb}
            rows.append({"path": f"s3://bucket/aef/v1/annual/{name}", **place, **bounds})
    pd.DataFrame(rows).to_parquet(folder / "aef_index.parquet")
    return [row["path"].split("annual/")[1] for row in rows]


def write_census(folder):
    "30 counties of four tracts across the zones' edge, and one in Alaska. Returns the tracts, with their ids of 2010."
    counties, tracts = [("02013", "Far", shapely.box(-162, 55, -161, 56))], []
    for n in range(30):
        county = "46102" if n == 12 else f"{['09', '39', '46', '46', '53'][n // 6]}{2 * n + 1:03d}"
        west, south = -84.6 + 0.12 * (n // 3), 40.95 + 0.12 * (n % 3)
        counties.append((county, f"County {n}", shapely.box(west, south, west + 0.12, south + 0.12)))
        for k, code in enumerate(
            ["940500", "940800", "940900"] if n == 12 else ["000100", "000200", "000300", "000400"]
        ):
            width = 0.04 if n == 12 else 0.03
            outline = shapely.box(west + k * width, south, west + (k + 1) * width, south + 0.12)
            tracts.append((county + code, code[:4].lstrip("0"), outline))
    counties, tracts = (
        gpd.GeoDataFrame(rows, columns=["GEOID", "NAME", "geometry"], crs=4269) for rows in (counties, tracts)
    )
    files = {"us_county": counties} | {
        f"{state}_tract": part for state, part in tracts.groupby(tracts["GEOID"].str[:2])
    }
    (shapes := folder / "tiger/GENZ2018/shp").mkdir(parents=True)
    for name, frame in files.items():
        frame.to_file(path := shapes / f"cb_2018_{name}_500k.shp.zip")
        path.rename(shapes / f"cb_2018_{name}_500k.zip")
    tracts["old_id"], tracts["people"] = tracts["GEOID"].str.replace("46102", "46113"), 1000 + tracts.index
    lines = [
        f"{id[:2]},{id[2:5]},{id[5:]},{people},+41.0,-084.0" for id, people in tracts[["old_id", "people"]].to_numpy()
    ]
    (people := folder / "docs/reference/cenpop2010/tract").mkdir(parents=True)
    (people / "CenPop2010_Mean_TR.txt").write_text(
        "\n".join(["STATEFP,COUNTYFP,TRACTCE,POPULATION,LATITUDE,LONGITUDE", *lines])
    )
    return tracts


def write_cvi(folder, ids):
    "CVI's two files for the tracts `ids`, a water tract, and one each of Alaska and Hawaii. Returns the values."
    indicators = [("Health", "Chronic Disease", f"Illness {n}") for n in range(36)]
    indicators += [("Health", "Access to Care", f"Care {n} ") for n in range(5)]
    indicators += [("Health", "Access to Care", "Covid-19 Vaccination Rates")]
    indicators += [("Environment", "Land Use", f"Measure {n}, per 10,000") for n in range(134)]
    indicators += [("CC: Health", "Infectious Diseases", f"Future illness {n}") for n in range(8)]
    listing = pd.DataFrame(indicators, columns=["Category", "Subcategory", "Parameters"])
    listing.insert(0, "Indicator Name", "A longer name")
    listing.to_csv(folder / "CVI_indicators_current.csv", index=False)
    ids, rng = sorted([*ids, "39013990000", "02013000100", "15001020100"]), np.random.default_rng(0)
    values = pd.DataFrame(rng.gamma(2, size=(len(ids), 184)).round(4), ids, listing["Parameters"].tolist())
    values = values.mask(rng.random(values.shape) < 0.02)
    values["Measure 0, per 10,000"], values["Measure 1, per 10,000"] = 7.5, np.nan  # a state's value, and none
    places = {"STATE": "XX", "County_Name": "A county", "GEOID.State": values.index.str[:2]}
    places |= {"GEOID.County": values.index.str[:5], "GEOID.Tract": ids, "LatLong": "+41.0000000,-084.0000000"}
    pd.DataFrame(places, ids).join(values).to_csv(folder / "CVI_data_current.csv", index=False)
    return values.rename(columns=str.strip)


def write_wonder(path, rates):
    "An export of `rates`, a mapping from county code to a number or a word."
    lines = ['"Notes"\t"County"\t"County Code"\tDeaths\tPopulation\tCrude Rate\tAge Adjusted Rate']
    lines += [f'\t"A County, XX"\t"{county}"\t100\t10000\t1000.0\t{rate}' for county, rate in rates.items()]
    lines += ['"Total"\t\t\t3000\t300000\t1000.0\t800.0', '"---"', '"Dataset: Underlying Cause of Death, 1999-2020"']
    path.write_text("\n".join(lines), newline="\r\n")
