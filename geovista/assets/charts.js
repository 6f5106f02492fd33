// Legends and small charts. Text always goes in as text nodes, never as markup.

function make(tag, className, ...children) {
  const element = Object.assign(document.createElement(tag), { className });
  element.append(...children);
  return element;
}

function styled(element, style) {
  Object.assign(element.style, style);
  return element;
}

function makeSvg(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

const percent = (fraction) => `${100 * fraction}%`;
const NUMBER = new Intl.NumberFormat("en", { maximumSignificantDigits: 4 });

function formatted(value, unit = "") {
  if (typeof value === "string") return value;
  return Number.isNaN(value) ? "no value" : NUMBER.format(value + 0) + unit; // adding zero turns -0 into 0
}

/** Tick labels along a side, each anchored so that those at the ends stay inside. */
function tickLabels(ticks, side) {
  const shift = (at) => (side === "left" ? `translateX(${percent(at < 0.04 ? 0 : at > 0.96 ? -1 : -0.5)})` : "translateY(50%)");
  const labels = ticks.map(([at, text]) => styled(make("span", "", text), { [side]: percent(at), transform: shift(at) }));
  return make("div", `ticks ticks-${side}`, ...labels);
}

function drawRamp({ label, colors, ticks }) {
  const bar = styled(make("div", "bar"), { background: `linear-gradient(to right, ${colors.join()})` });
  return make("div", "ramp", bar, ...(ticks.length ? [tickLabels(ticks, "left")] : []), make("div", "label", label));
}

const SIDE = 1000; // of a chart, in its own units: on a side of 1, Firefox stretches dots into dashes

function drawSeries({ x, y, color, is_line }) {
  const points = Array.from(x, (_, i) => `${SIDE * x[i]} ${SIDE * (1 - y[i])}`);
  const d = is_line && points.length > 1 ? `M${points.join("L")}` : points.map((point) => `M${point}h0`).join("");
  const width = is_line && points.length > 1 ? 2 : points.length > 500 ? 2.5 : 4.5;
  return makeSvg("path", { d, stroke: color, "stroke-width": width, opacity: is_line ? 1 : 0.45 });
}

const CHARTS = {
  Chart({ series, x, y }) {
    const rules = y.ticks.map(([at]) => `M0 ${SIDE * (1 - at)}h${SIDE}`).join("") + x.ticks.map(([at]) => `M${SIDE * at} 0v${SIDE}`).join("");
    const paths = [makeSvg("path", { d: rules, class: "rules" }), ...series.map(drawSeries)];
    const plot = makeSvg("svg", { viewBox: `0 0 ${SIDE} ${SIDE}`, preserveAspectRatio: "none" }, ...paths);
    const keys = series.filter(({ label }) => label).map(({ label, color }) =>
      make("span", "key", styled(make("i", ""), { background: color }), label));
    const axes = [tickLabels(y.ticks, "bottom"), tickLabels(x.ticks, "left")];
    const labels = [make("div", "label label-y", y.label), make("div", "label label-x", x.label)];
    return [make("div", "chart", plot, ...axes, ...labels), make("div", "keys", ...keys)];
  },

  Bars({ labels, texts, lengths, color }) {
    const rows = labels.map((label, i) => {
      const bar = styled(make("i", ""), { width: percent(lengths[i]), background: color });
      return Object.assign(make("div", "", make("span", "", label), make("b", "", texts[i]), bar), { title: label });
    });
    return [make("div", "bars", ...rows)];
  },
};
