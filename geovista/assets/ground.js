// Where a Scene lies on the Earth. Maps are drawn on the Scene's own grid, where a position is (column, row) in pixels.

const dot = (a, b) => a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const DEGREE = Math.PI / 180;

/** A Leaflet CRS whose projected coordinates are positions, from the raster's lattice of directions. */
function gridCrs({ lattice, size }) {
  const steps = [lattice[0].length - 1, lattice.length - 1];

  function direction(x, y) {
    const u = (x / size[0]) * steps[0], v = (y / size[1]) * steps[1];
    const i = clamp(Math.floor(u), 0, steps[0] - 1), j = clamp(Math.floor(v), 0, steps[1] - 1);
    const along = (row, k) => row[i][k] + (row[i + 1][k] - row[i][k]) * (u - i);
    return [0, 1, 2].map((k) => along(lattice[j], k) * (j + 1 - v) + along(lattice[j + 1], k) * (v - j));
  }

  function unproject({ x, y }) {
    const [a, b, c] = direction(x, y);
    const latlng = L.latLng(Math.atan2(c, Math.hypot(a, b)) / DEGREE, Math.atan2(b, a) / DEGREE);
    return Object.assign(latlng, { position: [x, y] }); // remembered, so that panning never depends on the inverse
  }

  function project(latlng) {
    if (latlng.position) return L.point(latlng.position);
    const lon = latlng.lng * DEGREE, lat = latlng.lat * DEGREE;
    const east = [-Math.sin(lon), Math.cos(lon), 0];
    const north = [-Math.sin(lat) * Math.cos(lon), -Math.sin(lat) * Math.sin(lon), Math.cos(lat)];
    const miss = (x, y) => ((found) => [dot(found, east), dot(found, north)])(direction(x, y));
    let x = size[0] / 2, y = size[1] / 2;
    for (let step = 0; step < 12; step++) { // Newton's method
      const [e, n] = miss(x, y), [ex, nx] = miss(x + 0.01, y), [ey, ny] = miss(x, y + 0.01);
      const determinant = ((ex - e) * (ny - n) - (ey - e) * (nx - n)) / 0.01;
      const dx = (e * (ny - n) - n * (ey - e)) / determinant, dy = (n * (ex - e) - e * (nx - n)) / determinant;
      x -= clamp(dx, -size[0] / 4, size[0] / 4);
      y -= clamp(dy, -size[1] / 4, size[1] / 4);
      if (Math.hypot(dx, dy) < 1e-6) break;
    }
    return L.point(x, y);
  }

  return L.extend({}, L.CRS.Earth, {
    projection: { project, unproject },
    transformation: L.transformation(1, 0, 1, 0),
    scale: L.CRS.Simple.scale,
    zoom: L.CRS.Simple.zoom,
    wrapLng: undefined,
    infinite: true,
  });
}

/** Web Mercator tiles, bent onto the grid in small pieces. */
const BaseMap = L.GridLayer.extend({
  options: { minZoom: -20, maxZoom: 20, piecePx: 32 },

  createTile(coords, done) {
    const size = this.getTileSize().x, piece = this.options.piecePx, map = this._map;
    const canvas = Object.assign(document.createElement("canvas"), { width: size, height: size });
    const mercator = (x, y) => // the world is a unit square
      L.CRS.EPSG3857.latLngToPoint(map.unproject([coords.x * size + x, coords.y * size + y], coords.z), 0).divideBy(256);
    const towards = (from, to) => L.point(((to.x - from.x + 1.5) % 1) - 0.5, to.y - from.y); // across the date line too
    const width = towards(mercator(0, 0), mercator(size, 0)).distanceTo([0, 0]);
    const z = clamp(Math.round(-Math.log2(width)), 0, this.options.deepest), n = 2 ** z;
    const images = new Map(), drawn = [];

    const load = (x, y) => {
      const url = L.Util.template(this.options.url, { x: (x + n) % n, y, z, s: this.options.subdomain, r: "" });
      if (!images.has(url)) images.set(url, Object.assign(new Image(), { src: url }));
      return images.get(url);
    };
    const draw = (image, x, y, matrix, column, row) => {
      const context = canvas.getContext("2d");
      context.save();
      context.beginPath();
      context.rect(x, y, piece, piece);
      context.clip();
      context.setTransform(new DOMMatrix().translate(x, y).scale(piece).multiply(matrix.inverse()));
      context.drawImage(image, column, row, 1.003, 1.003); // a hair over, to hide the seams
      context.restore();
    };
    for (let x = 0; x < size; x += piece) {
      for (let y = 0; y < size; y += piece) {
        const start = mercator(x, y), corner = start.multiplyBy(n);
        const [across, down] = [mercator(x + piece, y), mercator(x, y + piece)].map((p) => towards(start, p).multiplyBy(n));
        const matrix = new DOMMatrix([across.x, across.y, down.x, down.y, corner.x, corner.y]);
        const { min, max } = L.bounds([corner, corner.add(across), corner.add(down), corner.add(across).add(down)]);
        for (let column = Math.floor(min.x); column < Math.min(max.x, min.x + 2); column++) {
          for (let row = Math.max(Math.floor(min.y), 0); row < Math.min(max.y, min.y + 2, n); row++) {
            const image = load(column, row);
            drawn.push(image.decode().then(() => draw(image, x, y, matrix, column, row)));
          }
        }
      }
    }
    Promise.allSettled(drawn).then(() => done(null, canvas));
    return canvas;
  },
});
