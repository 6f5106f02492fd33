// The report's search box. It follows the rule of `Gazetteer` in geovista/maps/polygons.py, whose word lists it is given.

const MAX_MATCHES = 8;

class Gazetteer {
  constructor(polygons, { short_forms, kinds_of_area }) {
    Object.assign(this, { polygons, shortForms: new Map(Object.entries(short_forms)), kinds: kinds_of_area });
  }

  plainWords(text) {
    const bare = text.normalize("NFKD").toLowerCase().replace(/[\u0300-\u036f'\u2019]/g, "");
    return (bare.match(/[\p{L}\p{N}]+/gu) ?? []).map((word) => this.shortForms.get(word) ?? word);
  }

  /** The rows of all polygons that match, best first. */
  search(text) {
    this.entries ??= this.polygons.flatMap((polygon, row) => {
      const words = this.plainWords(labelOf(polygon));
      return { row, words, joined: words.join("") };
    });
    const holding = (words) => this.entries.filter(({ joined }) => words.length && words.every((word) => joined.includes(word)));
    const typed = this.plainWords(text), bare = typed.filter((word) => !this.kinds.includes(word));
    const words = holding(typed).length ? typed : bare;
    const rank = ({ row, words: own, joined }) => {
      const { id, name } = this.polygons[row];
      if (id === text.trim()) return -2;
      if ([`${typed}`, `${bare}`].includes(`${this.plainWords(name)}`)) return -1;
      return 2 * !words.every((word) => own.includes(word)) + !joined.startsWith(words.join(""));
    };
    return holding(words).map((entry) => [rank(entry), entry.row]).sort(([a], [b]) => a - b).map(([, row]) => row);
  }
}

/** A box that lists matches as one types. Enter, or a click on a match, calls `onFound` with its row. */
function makeFinder(gazetteer, onFound) {
  const box = Object.assign(make("input", ""), { type: "search", placeholder: "Find a place by name or id", ariaLabel: "Find a place" });
  const list = make("div", "matches"), finder = make("div", "finder", box, list);
  const choose = (row) => (list.replaceChildren(), onFound(row));
  const update = () => {
    const rows = gazetteer.search(box.value), shown = rows.slice(0, MAX_MATCHES);
    list.replaceChildren(...shown.map((row) => Object.assign(make("button", "", labelOf(gazetteer.polygons[row])), { onclick: () => choose(row) })));
    if (rows.length > shown.length) list.append(make("p", "", `First ${shown.length} of ${rows.length.toLocaleString("en")} matches; type more to narrow them`));
    if (!rows.length && box.value.trim()) list.append(make("p", "", `No polygon matches. Try one like ${labelOf(gazetteer.polygons.find(Boolean))}`));
    return rows;
  };
  box.addEventListener("input", update);
  box.addEventListener("keydown", ({ key }) => {
    const [best] = key === "Enter" ? update() : [];
    if (best !== undefined) choose(best);
  });
  addEventListener("click", ({ target }) => finder.contains(target) || list.replaceChildren());
  return finder;
}
