// What a tooltip says. Each value stands under the name of the thing that it belongs to.

const labelOf = ({ name, id }) => (name === id ? name : `${name} (${id})`);

/** The heading and the [label, text] lines for the layers of a panel. `indexIn` gives the place pointed at in a layer, or -1. */
function describe(layers, indexIn, polygons) {
  const lines = new Map();
  let heading = "", row = null, remark = "";
  for (const layer of layers) {
    const index = indexIn(layer);
    if (index < 0) continue;
    if (layer.rows) [row, remark] = [layer.rows[index], layer.remark];
    if (layer.values) lines.set(layer.scale.label, formatted(layer.values[index], layer.scale.unit));
    for (const [label, values] of layer.details ?? []) lines.set(label, formatted(values[index]));
    if (layer.units) heading = layer.units[index];
    else if (layer.kind === "PixelLayer" && lines.size) heading = "Pixel";
  }
  if (row !== null && heading) lines.set("pointing at", labelOf(polygons[row]));
  else if (row !== null) heading = labelOf(polygons[row]);
  if (remark) lines.set(remark, "");
  return { row, heading, lines: [...lines] };
}
