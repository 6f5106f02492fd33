// One map of a sheet. A "look" says what it shows: a centre, and how many raster pixels span its width.

const MAP_OPTIONS = { zoomSnap: 0, minZoom: -20, maxZoom: 16, wheelPxPerZoomLevel: 90, inertia: false, bounceAtZoomLimits: false };
const OVERHANG = 0.25; // the share of a map that can be dragged past the edge of its data

L.Marker.prototype.options.icon = L.divIcon({ className: "pin" }); // Leaflet's own is an image that it would fetch

class MapPanel {
  constructor(board, map) {
    this.board = board;
    this.map = map ?? L.map(make("div", ""), { crs: board.crs, center: [0, 0], zoom: 0, zoomControl: false, attributionControl: false });
    L.setOptions(this.map, MAP_OPTIONS);
    this.element = this.map.getContainer();
    this.element.classList.add("map");
    this.picture = new Picture().addTo(this.map);
    const outline = (color, weight, className) => L.polygon([], { color, weight, className, fill: false, interactive: false }).addTo(this.map);
    this.found = outline("#3ee6ff", 2.5, "found");
    this.hovered = outline("#fff", 1.5, "hovered");
    L.control.scale({ imperial: false, maxWidth: 80 }).addTo(this.map);
    if (board.baseMap) new BaseMap(board.baseMap).addTo(this.map);
    this.element.classList.toggle("has-base", Boolean(board.baseMap));
    this.listen();
  }

  /** The page must stay easy to scroll: the wheel zooms only once the map is pressed, and it takes two fingers to move it. */
  listen() {
    const { map, board, element } = this;
    const positionOf = (event) => map.mouseEventToLayerPoint(event).add(map.getPixelOrigin()).divideBy(2 ** map.getZoom());
    const pressed = ({ pointerType }) => {
      if (pointerType === "touch") return map.dragging.disable();
      map.dragging.enable();
      map.scrollWheelZoom.enable();
    };
    map.doubleClickZoom.disable();
    map.scrollWheelZoom.disable();
    element.addEventListener("pointerdown", pressed, true);
    element.addEventListener("pointermove", (event) => {
      if (event.pointerType === "touch" || event.buttons) return;
      if (event.target.closest(".leaflet-control")) board.point();
      else board.point({ panel: this, position: positionOf(event) });
    });
    element.addEventListener("pointerleave", ({ pointerType }) => {
      map.scrollWheelZoom.disable();
      if (pointerType !== "touch") board.point();
    });
    map.on({
      click: ({ originalEvent }) => {
        const position = positionOf(originalEvent), { row } = this.describe({ position });
        board.point({ panel: this, position }); // a finger cannot hover, so a tap shows the tooltip
        if (this.panel.click) board.onClick({ target: this.panel.click, row, position: [position.x, position.y] });
      },
      move: () => board.lead(this),
      moveend: () => board.settle(this),
    });
  }

  /** The tooltip for a position or, if it is given, for the polygon at a row. */
  describe({ position, row }) {
    const indexIn = (layer) => {
      if (row === undefined) return this.picture.indexAt(layer, position);
      return layer.kind === "Fill" ? layer.rows.indexOf(row) : -1;
    };
    return describe(this.panel.layers, indexIn, this.board.store.polygons);
  }

  get whole() {
    const { bounds: [left, top, right, bottom], aspect } = this.panel;
    return { center: [(left + right) / 2, (top + bottom) / 2], across: Math.max(right - left, (bottom - top) * aspect) };
  }

  /** The nearest look that keeps the data in sight. */
  bounded({ center, across }) {
    const { bounds, aspect } = this.panel;
    const within = (axis, inSight) => {
      const middle = (bounds[axis] + bounds[axis + 2]) / 2, size = bounds[axis + 2] - bounds[axis];
      const slack = Math.max(size - inSight, 0) / 2 + OVERHANG * inSight;
      return clamp(center[axis], middle - slack, middle + slack);
    };
    return { center: [within(0, across), within(1, across / aspect)], across };
  }

  look({ center, across }) {
    this.map.invalidateSize({ pan: false });
    const zoomFor = (pixels) => Math.log2(this.map.getSize().x / pixels);
    this.map.options.minZoom = zoomFor(this.whole.across * (this.board.baseMap ? 16 : 2));
    this.map.setView(this.board.at(center), zoomFor(across), { animate: false, reset: true });
  }

  get looking() {
    const { x, y } = this.map.project(this.map.getCenter(), 0);
    return { center: [x, y], across: this.map.getSize().x / 2 ** this.map.getZoom() };
  }
}
