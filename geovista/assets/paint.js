// Layers onto a canvas. A view says what the canvas covers: {left, top, scale, width, height}.

const OVERSAMPLING = 2;
const MARGIN = 0.1; // painted beyond each edge, so that a short drag shows no gap
const MAX_OUTLINED = 6000; // with more polygons in sight, lines would hide the colours

const newCanvas = (width, height) => Object.assign(document.createElement("canvas"), { width, height });

/** Keep the last few results for each array of rows: linked maps, and new colours on the same view, share them. */
function remembered(compute) {
  const results = new WeakMap();
  return (polygons, rows, ...rest) => {
    const known = results.get(rows) ?? results.set(rows, new Map()).get(rows), key = JSON.stringify(rest);
    if (!known.has(key)) known.set(key, compute(polygons, rows, ...rest));
    if (known.size > 6) known.delete(known.keys().next().value);
    return known.get(key);
  };
}

function placesInSight(polygons, rows, { left, top, scale, width, height }) {
  const places = [], right = left + width / scale, bottom = top + height / scale;
  for (let place = 0; place < rows.length; place++) {
    const box = polygons[rows[place]];
    if (box.right >= left && box.left <= right && box.bottom >= top && box.top <= bottom) places.push(place);
  }
  return places;
}

/** For each canvas pixel, the place in `rows` of the smallest polygon over its centre, or -1. */
const owners = remembered((polygons, rows, view) => {
  const { left, top, scale, width, height } = view;
  const owner = new Int32Array(width * height).fill(-1), sizes = new Float32Array(rows.length);
  const crossings = Array.from({ length: height }, () => []);
  for (const place of placesInSight(polygons, rows, view)) {
    const polygon = polygons[rows[place]];
    const first = Math.max(Math.ceil((polygon.top - top) * scale - 0.5), 0);
    const stop = Math.min(Math.ceil((polygon.bottom - top) * scale - 0.5), height);
    if (first >= stop) continue;
    const size = (sizes[place] = (polygon.right - polygon.left) * (polygon.bottom - polygon.top));
    for (const ring of polygon.rings) {
      let x0 = (ring[0] - left) * scale, y0 = (ring[1] - top) * scale - 0.5;
      for (let i = 2; i < ring.length; i += 2) {
        const x1 = (ring[i] - left) * scale, y1 = (ring[i + 1] - top) * scale - 0.5;
        const end = Math.min(Math.max(y0, y1), stop);
        for (let y = Math.max(Math.ceil(Math.min(y0, y1)), first); y < end; y++) {
          crossings[y].push(clamp(Math.ceil(x0 + ((y - y0) * (x1 - x0)) / (y1 - y0) - 0.5), 0, width) | 0);
        }
        x0 = x1;
        y0 = y1;
      }
    }
    for (let y = first; y < stop; y++) { // inside lies between each odd crossing and the next
      const xs = crossings[y];
      if (xs.length > 2) xs.sort((a, b) => a - b);
      while (xs.length > 1) {
        const a = xs.pop(), b = xs.pop();
        for (let at = y * width + Math.min(a, b), end = y * width + Math.max(a, b); at < end; at++) {
          if (owner[at] < 0 || sizes[owner[at]] >= size) owner[at] = place;
        }
      }
    }
  }
  return owner;
});

function stroke(context, path, { color, width, halo }) {
  context.lineJoin = "round";
  for (const [style, extra] of halo ? [[halo, 2], [color, 0]] : [[color, 0]]) {
    Object.assign(context, { strokeStyle: style, lineWidth: (width + extra) * OVERSAMPLING }).stroke(path);
  }
}

function drawOutlines(context, polygons, rows, view, pen) {
  const { left, top, scale } = view, places = placesInSight(polygons, rows, view);
  if (places.length > MAX_OUTLINED) return;
  for (const place of places) {
    const polygon = polygons[rows[place]], path = new Path2D();
    const extent = (Math.max(polygon.right - polygon.left, polygon.bottom - polygon.top) * scale) / OVERSAMPLING;
    if (pen.halo && extent < 9) { // too small to see: ring it
      const x = (polygon.left + polygon.right) / 2, y = (polygon.top + polygon.bottom) / 2;
      path.arc((x - left) * scale, (y - top) * scale, 5 * OVERSAMPLING, 0, 2 * Math.PI);
    } else {
      for (const ring of polygon.rings) {
        let lastX = (ring[0] - left) * scale, lastY = (ring[1] - top) * scale;
        path.moveTo(lastX, lastY);
        for (let i = 2; i < ring.length; i += 2) {
          const x = (ring[i] - left) * scale, y = (ring[i + 1] - top) * scale;
          if (Math.abs(x - lastX) + Math.abs(y - lastY) > 1.5) path.lineTo((lastX = x), (lastY = y));
        }
        path.closePath();
      }
    }
    context.globalAlpha = pen.halo ? 1 : clamp(extent / 16, 0.1, 1);
    stroke(context, path, pen);
  }
}

const outlineImage = remembered((polygons, rows, view, pen) => {
  const canvas = newCanvas(view.width, view.height);
  drawOutlines(canvas.getContext("2d"), polygons, rows, view, pen);
  return canvas;
});

/** One RGBA word for each value of a layer. */
function colorsOf({ colors, values, scale }) {
  if (colors) return new Uint32Array(colors.buffer);
  const palette = new Uint32Array(scale.palette.buffer), warp = scale.is_log ? Math.log : (value) => value;
  const low = warp(scale.low), step = (warp(scale.high) - low) / palette.length, words = new Uint32Array(values.length);
  for (let i = 0; i < values.length; i++) {
    if (!Number.isNaN(values[i])) words[i] = palette[clamp(Math.floor((warp(values[i]) - low) / step), 0, palette.length - 1)];
  }
  return words;
}

const scratch = newCanvas(1, 1);
function imageOf(words, width, height) {
  if (scratch.width !== width || scratch.height !== height) Object.assign(scratch, { width, height });
  scratch.getContext("2d").putImageData(new ImageData(new Uint8ClampedArray(words.buffer), width, height), 0, 0);
  return scratch;
}

const onCanvas = ([left, top, right, bottom], view) =>
  [left - view.left, top - view.top, right - left, bottom - top].map((length) => length * view.scale);

const PAINTERS = {
  PixelLayer(context, layer, view) {
    context.imageSmoothingEnabled = false;
    context.drawImage(imageOf(colorsOf(layer), layer.shape[1], layer.shape[0]), ...onCanvas(layer.bounds, view));
  },
  Fill(context, layer, view, polygons) {
    const owner = owners(polygons, layer.rows, view), colors = colorsOf(layer), words = new Uint32Array(owner.length);
    for (let i = 0; i < owner.length; i++) if (owner[i] >= 0) words[i] = colors[owner[i]];
    context.drawImage(imageOf(words, view.width, view.height), 0, 0);
  },
  Outline(context, { rows, pen }, view, polygons) {
    if (rows.length < 20) drawOutlines(context, polygons, rows, view, pen);
    else context.drawImage(outlineImage(polygons, rows, view, pen), 0, 0);
  },
  Box(context, { bounds, pen, parts }, view) {
    const path = new Path2D(), [left, top, ...size] = onCanvas(bounds, view), [width, height] = size.map((side) => side / parts);
    for (let i = 0; i < parts ** 2; i++) path.rect(left + (i % parts) * width, top + Math.floor(i / parts) * height, width, height);
    stroke(context, path, pen);
  },
};

/** A Leaflet layer that shows the layers of one panel. While the map moves, the last picture moves with it. */
const Picture = L.Layer.extend({
  onAdd(map) {
    this.canvas = L.DomUtil.create("canvas", "leaflet-zoom-animated picture", map.createPane("picture"));
  },

  getEvents() {
    const follow = () => this.place(this._map.getCenter(), this._map.getZoom());
    const repaint = () => {
      clearTimeout(this.timer);
      this.timer = setTimeout(() => this.paint(), 40);
    };
    const zoomanim = ({ center, zoom }) => this.place(center, zoom), movestart = () => (this.isCurrent = false);
    return { movestart, zoom: follow, viewreset: follow, zoomanim, moveend: repaint };
  },

  place(center, zoom) {
    if (!this.view) return;
    const map = this._map, { left, top, scale } = this.view;
    const corner = L.point(left, top).multiplyBy(2 ** zoom).subtract(map._getNewPixelOrigin(center, zoom));
    L.DomUtil.setTransform(this.canvas, corner, (2 ** zoom * OVERSAMPLING) / scale);
  },

  paint(layers = this.layers, polygons = this.polygons) {
    clearTimeout(this.timer);
    Object.assign(this, { layers, polygons });
    const map = this._map, size = map.getSize(), zoom = map.getZoom(), margin = size.multiplyBy(MARGIN).round();
    if (!layers || !size.x || !size.y) return;
    const corner = map.getPixelBounds().min.subtract(margin).divideBy(2 ** zoom), css = size.add(margin).add(margin);
    const { x: width, y: height } = css.multiplyBy(OVERSAMPLING);
    this.view = { left: corner.x, top: corner.y, scale: 2 ** zoom * OVERSAMPLING, width, height };
    Object.assign(this.canvas, { width, height });
    Object.assign(this.canvas.style, { width: `${css.x}px`, height: `${css.y}px` });
    const context = this.canvas.getContext("2d");
    for (const layer of layers) {
      context.globalAlpha = layer.opacity ?? 1;
      PAINTERS[layer.kind](context, layer, this.view, polygons);
    }
    this.place(map.getCenter(), zoom);
    this.isCurrent = true;
  },

  /** Which cell of a grid, or which place in a layer's rows, lies under a position; -1 for none. */
  indexAt(layer, { x, y }) {
    const within = (u, v, width, height) =>
      u >= 0 && u < width && v >= 0 && v < height ? Math.floor(v) * width + Math.floor(u) : -1;
    if (layer.kind === "PixelLayer") {
      const [left, top, right, bottom] = layer.bounds, [height, width] = layer.shape;
      return within(((x - left) / (right - left)) * width, ((y - top) / (bottom - top)) * height, width, height);
    }
    if (!layer.rows || layer.pen?.halo || !this.view) return -1;
    const { left, top, scale, width, height } = this.view;
    return owners(this.polygons, layer.rows, this.view)[within((x - left) * scale, (y - top) * scale, width, height)] ?? -1;
  },
});
