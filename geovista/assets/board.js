// A sheet on the page: a grid of maps and charts. Maps outlive the sheet, so pan and zoom stay as the user left them.

const MAP_OPTIONS = { zoomSnap: 0, minZoom: -20, maxZoom: 16, wheelPxPerZoomLevel: 90 };

L.Marker.prototype.options.icon = L.divIcon({ className: "pin" }); // Leaflet's own is an image that it would fetch

class MapPanel {
  constructor(board, map) {
    this.board = board;
    this.map = map ?? L.map(make("div", ""), { crs: board.crs, center: [0, 0], zoom: 0, zoomControl: false, attributionControl: false });
    L.setOptions(this.map, MAP_OPTIONS);
    this.element = this.map.getContainer();
    this.element.classList.add("map");
    this.picture = new Picture().addTo(this.map);
    this.hovered = L.polygon([], { color: "#fff", weight: 1.5, fill: false, interactive: false, className: "hovered" });
    this.hovered.addTo(this.map);
    L.control.scale({ imperial: false, maxWidth: 80 }).addTo(this.map);
    if (board.baseMap) new BaseMap(board.baseMap).addTo(this.map);
    this.element.classList.toggle("has-base", Boolean(board.baseMap));
    this.map.doubleClickZoom.disable();
    this.map.scrollWheelZoom.disable(); // until the map is pressed: the wheel should scroll the page past it
    this.map.on({
      mousedown: () => this.map.scrollWheelZoom.enable(),
      mouseout: () => (this.map.scrollWheelZoom.disable(), board.hover()),
      mousemove: (event) => board.hover(this, event),
      click: (event) => this.panel.click && board.onClick({ target: this.panel.click, ...this.pick(event).where }),
      move: () => board.lead(this),
    });
  }

  /** What lies under the mouse: where it is, and lines for a tooltip. */
  pick({ originalEvent }) {
    const point = this.map.mouseEventToLayerPoint(originalEvent).add(this.map.getPixelOrigin());
    const position = point.divideBy(2 ** this.map.getZoom()), lines = [];
    let row = null;
    for (const layer of this.panel.layers) {
      const index = this.picture.indexAt(layer, position);
      if (index < 0) continue;
      if (layer.rows) row = layer.rows[index];
      if (layer.values) lines.push([layer.scale.label, formatted(layer.values[index]) + layer.scale.unit]);
    }
    return { where: { row, position: [position.x, position.y] }, lines };
  }

  /** Look at a place: its centre, and how many raster pixels span the map's width. */
  look({ center, across }) {
    this.map.invalidateSize({ pan: false });
    this.map.setView(this.board.at(center), Math.log2(this.map.getSize().x / across), { animate: false, reset: true });
  }

  get looking() {
    const { x, y } = this.map.project(this.map.getCenter(), 0);
    return { center: [x, y], across: this.map.getSize().x / 2 ** this.map.getZoom() };
  }
}

class Board {
  onClick = () => {};
  panels = [];
  cells = [];
  looks = new Map(); // for each extent on the sheet, where its maps look

  /** `map`, if given, becomes the first panel. */
  constructor(element, { crs, baseMap, store = new Store(), map }) {
    Object.assign(this, { element, crs, baseMap, store });
    this.parts = Object.fromEntries(["title", "note", "grid", "status", "tooltip"].map((name) => [name, make("div", name)]));
    element.classList.add("board");
    element.append(...Object.values(this.parts));
    this.panels.push(new MapPanel(this, map));
    this.panels[0].element.remove();
    L.control.zoom().addTo(this.panels[0].map);
    if (baseMap) L.control.attribution({ prefix: false }).addTo(this.panels[0].map);
    new ResizeObserver(() => this.width !== element.clientWidth && this.paint()).observe(element);
  }

  at(position) {
    return this.crs.unproject(L.point(position));
  }

  get shown() {
    return this.panels.filter(({ panel }) => panel);
  }

  say(text, isWaiting = false) {
    this.parts.status.textContent = text;
    this.parts.status.classList.toggle("is-waiting", isWaiting);
  }

  async show(packed) {
    const { title, note, n_columns, cells } = await this.store.resolve(packed), { grid } = this.parts;
    this.parts.title.textContent = title;
    this.parts.note.textContent = note;
    grid.style.setProperty("--columns", n_columns);
    while (this.cells.length > cells.length) this.cells.pop().remove();
    while (this.cells.length < cells.length) this.cells.push(grid.appendChild(make("figure", "", make("figcaption", ""), make("div", "body"), make("div", "legend"))));
    for (const panel of this.panels) panel.panel = null;
    cells.forEach((cell, i) => this.fill(this.cells[i], cell));
    this.say("");
    this.paint();
    this.hover(...(this.pointer?.[0]?.panel ? this.pointer : [])); // the value under a resting mouse has changed
    this.element.dataset.drawn = Number(this.element.dataset.drawn ?? 0) + 1;
  }

  fill(figure, cell) {
    const [caption, body, legend] = figure.children;
    caption.replaceChildren(make("b", "", cell.title), make("span", "", cell.hint ?? ""));
    caption.title = caption.firstChild.textContent;
    figure.classList.toggle("is-wide", cell.span[0] > 1);
    figure.style.setProperty("--across", cell.span[0]);
    figure.style.setProperty("--down", cell.span[1]);
    body.style.aspectRatio = cell.aspect;
    if (cell.kind !== "Panel") {
      const [chart, ...keys] = CHARTS[cell.kind](cell);
      body.replaceChildren(chart);
      return legend.replaceChildren(...keys);
    }
    const panel = (this.panels[this.shown.length] ??= new MapPanel(this));
    panel.panel = cell;
    panel.element.classList.toggle("is-clickable", Boolean(cell.click));
    if (body.firstChild !== panel.element) body.replaceChildren(panel.element);
    legend.replaceChildren(...cell.ramps.map(drawRamp));
  }

  paint() {
    this.width = this.element.clientWidth;
    if (!this.width) return;
    const looks = new Map();
    this.isMoving = true;
    for (const panel of this.shown) {
      const { bounds, aspect, layers } = panel.panel, [left, top, right, bottom] = bounds;
      const whole = { center: [(left + right) / 2, (top + bottom) / 2], across: Math.max(right - left, (bottom - top) * aspect) };
      panel.element.classList.toggle("has-scale", panel.panel.has_legend && !looks.has(`${bounds}`));
      looks.set(`${bounds}`, this.looks.get(`${bounds}`) ?? this.carried(bounds) ?? whole);
      panel.look(looks.get(`${bounds}`));
      panel.picture.paint(layers, this.store.polygons);
    }
    Object.assign(this, { looks, isMoving: false });
  }

  /** When a window moves, its maps stay where the user put them, as long as that is within it. */
  carried([left, top, right, bottom]) {
    return [...this.looks.values()].find(({ extent, center: [x, y] }) =>
      extent === right - left && left < x && x < right && top < y && y < bottom);
  }

  linkedTo(leader) {
    return this.shown.filter(({ panel }) => `${panel.bounds}` === `${leader.panel.bounds}`);
  }

  /** Maps of the same extent follow the one that the user moves. */
  lead(leader) {
    if (this.isMoving || !leader.panel || this.width !== this.element.clientWidth) return;
    this.isMoving = true;
    const { bounds } = leader.panel;
    this.looks.set(`${bounds}`, { ...leader.looking, extent: bounds[2] - bounds[0] });
    for (const panel of this.linkedTo(leader)) if (panel !== leader) panel.look(leader.looking);
    this.isMoving = false;
  }

  hover(panel, event) {
    this.pointer = [panel, event];
    const { tooltip } = this.parts, { where, lines = [] } = panel && !event.originalEvent.buttons ? panel.pick(event) : {};
    const polygon = this.store.polygons[where?.row];
    const heading = polygon ? [make("b", "", polygon.name), make("span", "", polygon.id === polygon.name ? "" : polygon.id)] : [];
    tooltip.replaceChildren(...heading, ...lines.flatMap(([label, value]) => [make("span", "", label), make("b", "", value)]));
    if (event) {
      const { clientX, clientY } = event.originalEvent, box = this.element.getBoundingClientRect();
      const x = Math.min(clientX - box.left + 14, box.width - tooltip.offsetWidth);
      styled(tooltip, { left: `${x}px`, top: `${clientY - box.top - tooltip.offsetHeight - 12}px` });
    }
    if (polygon === this.hovered) return;
    this.hovered = polygon;
    const corners = (ring) => Array.from({ length: ring.length / 2 }, (_, i) => this.at([ring[2 * i], ring[2 * i + 1]]));
    const rings = polygon?.rings.map(corners), linked = polygon ? this.linkedTo(panel) : [];
    for (const other of this.shown) other.hovered.setLatLngs(linked.includes(other) ? rings : []);
  }
}

/** Make a folium map the first panel of a board. Show `parcel`, or with none, whatever the widget around us sends. */
function openBoard(map, baseMap, parcel) {
  const board = new Board(document.body.appendChild(make("div", "")), { crs: map.options.crs, baseMap, map });
  const show = (received) => board.store.add(received).then(() => board.show(received.sheets[0]));
  window.board = board;
  if (parcel) return show(parcel);

  let queue = Promise.resolve(), hasBegun = false;
  board.say("Waiting for Python", true);
  board.onClick = (click) => parent.postMessage({ click }, "*");
  addEventListener("message", ({ source, data }) => {
    if (source !== parent) return;
    hasBegun ||= data.is_first; // parcels that build on ones we never saw are of no use
    const act = () => ("status" in data ? board.say(data.status, data.is_waiting) : hasBegun && show(data));
    queue = queue.then(act).catch((error) => board.say(`${error}`));
  });
  new ResizeObserver(() => parent.postMessage({ height: board.element.offsetHeight }, "*")).observe(board.element);
  parent.postMessage({ ready: true }, "*");
}
