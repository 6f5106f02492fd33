// What Python has sent so far: arrays by digest, and polygons by their row in the Scene.

const TYPES = { uint8: Uint8Array, int32: Int32Array, float32: Float32Array };

/** Undo `pack`: base64, then deflate, then the bytes of each number back side by side. */
async function unpack({ type, data }) {
  const text = atob(data), deflated = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) deflated[i] = text.charCodeAt(i);
  const stream = new Blob([deflated]).stream().pipeThrough(new DecompressionStream("deflate"));
  const planes = new Uint8Array(await new Response(stream).arrayBuffer());
  if (type === "text") return JSON.parse(new TextDecoder().decode(planes));
  const width = TYPES[type].BYTES_PER_ELEMENT, count = planes.length / width, bytes = new Uint8Array(planes.length);
  for (let plane = 0; plane < width; plane++) {
    for (let i = 0; i < count; i++) bytes[i * width + plane] = planes[plane * count + i];
  }
  return new TYPES[type](bytes.buffer);
}

class Store {
  arrays = {};
  polygons = []; // each has id, name, rings, and its box: left, top, right and bottom

  /** Take in a parcel. An array that it leaves empty came with the one before. */
  async add({ arrays, outlines }) {
    this.arrays = Object.fromEntries(Object.entries(arrays).map(([key, packed]) => [key, packed ?? this.arrays[key]]));
    for (const part of outlines) await this.addOutlines(part);
  }

  async addOutlines({ unit, ...packed }) {
    const wanted = [packed.rows, packed.owners, packed.lengths, packed.steps, packed.ids, packed.names];
    const [rows, owners, lengths, steps, ids, names] = await Promise.all(wanted.map(unpack));
    rows.forEach((row, i) => {
      const box = { left: Infinity, top: Infinity, right: -Infinity, bottom: -Infinity };
      this.polygons[row] = { id: ids[i], name: names[i], rings: [], ...box };
    });
    const points = new Float64Array(steps.length);
    let at = 0, x = 0, y = 0;
    owners.forEach((owner, ring) => {
      const polygon = this.polygons[rows[owner]], stop = at + 2 * lengths[ring];
      polygon.rings.push(points.subarray(at, stop));
      for (; at < stop; at += 2) {
        points[at] = (x += (steps[at] >>> 1) ^ -(steps[at] & 1)) * unit;
        points[at + 1] = (y += (steps[at + 1] >>> 1) ^ -(steps[at + 1] & 1)) * unit;
        polygon.left = Math.min(polygon.left, points[at]);
        polygon.right = Math.max(polygon.right, points[at]);
        polygon.top = Math.min(polygon.top, points[at + 1]);
        polygon.bottom = Math.max(polygon.bottom, points[at + 1]);
      }
    });
  }

  /** A copy of `part` with each reference to an array replaced by the array. */
  async resolve(part) {
    if (part === null || typeof part !== "object") return part;
    if ("array" in part) {
      const packed = this.arrays[part.array];
      return (packed.unpacked ??= unpack(packed));
    }
    if (Array.isArray(part)) return Promise.all(part.map((item) => this.resolve(item)));
    const values = await this.resolve(Object.values(part));
    return Object.fromEntries(Object.keys(part).map((key, i) => [key, values[i]]));
  }
}
