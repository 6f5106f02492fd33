// A sheet on the page: a grid of maps and charts. Maps outlive the sheet, so pan and zoom stay as the user left them.

class Board {
  onClick = () => {};
  panels = [];
  cells = [];
  looks = new Map(); // for each extent on the sheet, where its maps look

  /** `map`, if given, becomes the first panel. */
  constructor(element, { crs, baseMap, store = new Store(), map }) {
    Object.assign(this, { element, crs, baseMap, store });
    this.parts = Object.fromEntries(["title", "note", "grid", "touch-hint", "status", "tooltip"].map((name) => [name, make("div", name)]));
    element.classList.add("board");
    element.append(...Object.values(this.parts));
    this.panels.push(new MapPanel(this, map));
    this.panels[0].element.remove();
    this.parts["touch-hint"].textContent = "Tap a map to read it. Use two fingers to move or zoom it.";
    const reset = Object.assign(make("a", "reset", "↺"), { href: "#", role: "button", title: "Reset the maps", ariaLabel: "Reset the maps" });
    L.DomEvent.on(reset, "click", (event) => (L.DomEvent.stop(event), this.reset()));
    L.DomEvent.disableClickPropagation(reset);
    L.control.zoom().addTo(this.panels[0].map).getContainer().append(reset);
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
    this.element.dataset.drawn = Number(this.element.dataset.drawn ?? 0) + 1;
  }

  fill(figure, cell) {
    const [caption, body, legend] = figure.children;
    caption.replaceChildren(make("b", "", cell.title), make("span", "", cell.hint ?? ""));
    caption.title = caption.firstChild.textContent;
    figure.classList.toggle("is-wide", cell.span[0] > 1);
    figure.classList.toggle("is-aside", cell.is_aside);
    figure.classList.toggle("is-list", cell.kind === "Bars");
    figure.style.setProperty("--across", cell.span[0]);
    figure.style.setProperty("--down", cell.span[1]);
    body.style.aspectRatio = cell.kind === "Bars" ? "" : cell.aspect;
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
      const { bounds, layers } = panel.panel;
      panel.element.classList.toggle("has-scale", panel.panel.has_legend && !looks.has(`${bounds}`));
      looks.set(`${bounds}`, this.looks.get(`${bounds}`) ?? this.carried(bounds) ?? panel.whole);
      panel.look(looks.get(`${bounds}`));
      panel.picture.paint(layers, this.store.polygons);
      panel.found.setLatLngs(this.ringsOf(this.foundRow));
    }
    Object.assign(this, { looks, isMoving: false });
    this.point(this.pointer?.extent === `${this.pointer?.panel.panel?.bounds}` ? this.pointer : undefined); // with new values
  }

  reset() {
    this.looks.clear();
    this.pointer = this.foundRow = undefined;
    this.paint();
  }

  /** On a map of the whole Scene, zoom to a polygon, outline it and show its tooltip. */
  goTo(row) {
    const polygon = this.store.polygons[row], [panel] = this.shown;
    if (!polygon || this.shown.some((other) => `${other.panel.bounds}` !== `${panel.panel.bounds}`)) return;
    const { left, top, right, bottom } = polygon, center = [(left + right) / 2, (top + bottom) / 2];
    const across = Math.min(12 * Math.max(right - left, bottom - top), panel.whole.across);
    this.looks.set(`${panel.panel.bounds}`, panel.bounded({ center, across }));
    this.foundRow = row;
    this.paint();
    this.point({ panel, row, position: L.point(center[0], top) });
  }

  ringsOf(row) {
    const corners = (ring) => Array.from({ length: ring.length / 2 }, (_, i) => this.at([ring[2 * i], ring[2 * i + 1]]));
    return this.store.polygons[row]?.rings.map(corners) ?? [];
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
    this.point(); // the ground under the tooltip has changed
  }

  /** When a move ends, bring back a map that has left its data. */
  settle(panel) {
    if (this.isMoving || !panel.panel) return;
    const { looking } = panel, bounded = panel.bounded(looking);
    if (L.point(bounded.center).distanceTo(looking.center) < looking.across / 100) return;
    this.isMoving = true;
    panel.look(bounded);
    this.isMoving = false;
    this.lead(panel);
  }

  /** Show the tooltip for a `pointer`, which is a panel and a position or a row on it. With none, hide it. */
  point(pointer) {
    this.pointer = pointer && { ...pointer, extent: `${pointer.panel.panel.bounds}` };
    const { tooltip } = this.parts, { panel, position } = pointer ?? {};
    const { row = null, heading = "", lines = [] } = panel?.describe(pointer) ?? {};
    const cells = lines.flatMap(([label, value]) => [make("span", "", label), make("b", "", value)]);
    tooltip.replaceChildren(...(heading ? [make("strong", "", heading), ...cells] : []));
    if (heading) {
      const { x, y } = panel.map.latLngToContainerPoint(this.at(position));
      const map = panel.element.getBoundingClientRect(), box = this.element.getBoundingClientRect();
      const left = clamp(map.left - box.left + x + 14, 0, box.width - tooltip.offsetWidth);
      styled(tooltip, { left: `${left}px`, top: `${Math.max(map.top - box.top + y - tooltip.offsetHeight - 12, 0)}px` });
    }
    if (row === this.hoveredRow) return;
    this.hoveredRow = row;
    const linked = row === null ? [] : this.linkedTo(panel);
    for (const other of this.panels) other.hovered.setLatLngs(linked.includes(other) ? this.ringsOf(row) : []);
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
  board.onClick = (click) => {
    board.foundRow = undefined;
    parent.postMessage({ click }, "*");
  };
  addEventListener("message", ({ source, data }) => {
    if (source !== parent) return;
    hasBegun ||= data.is_first; // parcels that build on ones we never saw are of no use
    const act = () => {
      if ("status" in data) return board.say(data.status, data.is_waiting);
      if ("found" in data) return board.goTo(data.found);
      return hasBegun && show(data);
    };
    queue = queue.then(act).catch((error) => board.say(`${error}`));
  });
  new ResizeObserver(() => parent.postMessage({ height: board.element.offsetHeight }, "*")).observe(board.element);
  parent.postMessage({ ready: true }, "*");
}
