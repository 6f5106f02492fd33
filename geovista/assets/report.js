// The report: a board for each section, whose menus choose among sheets made in advance.

/** Fill each menu with the labels that follow from those before it, and give the number of the sheet that they lead to. */
function followMenus(selects, paths) {
  let open = paths.map((_, sheet) => sheet);
  selects.forEach((select, depth) => {
    const labels = [...new Set(open.map((sheet) => paths[sheet][depth]))];
    const chosen = labels.includes(select.value) ? select.value : labels[0];
    select.replaceChildren(...labels.map((label) => new Option(label, label, false, label === chosen)));
    open = open.filter((sheet) => paths[sheet][depth] === chosen);
  });
  return open[0];
}

function openSection(element, { menus, paths, has_search }, sheets, { store, gazetteer, places }) {
  const selects = menus.map(() => make("select", ""));
  const bar = element.appendChild(make("div", "menus", ...selects.map((select, i) => make("label", "", menus[i], select))));
  const board = new Board(element.appendChild(make("div", "")), { crs: L.CRS.Scene, store });
  let queue = Promise.resolve();
  const show = () => {
    const sheet = sheets[followMenus(selects, paths)];
    return (queue = queue.then(() => board.show(sheet)));
  };
  for (const select of selects) select.addEventListener("change", show);
  if (has_search) bar.append(makeFinder(gazetteer, (row) => board.goTo(row)));
  board.onClick = ({ position }) => {
    const distances = places.map((place) => L.point(place).distanceTo(position));
    selects[0].selectedIndex = distances.indexOf(Math.min(...distances));
    show();
  };
  element.board = board;
  return show();
}

async function openReport({ parcel, sections, places, words }) {
  let hasMoved = false;
  for (const name of ["wheel", "pointerdown", "keydown"]) addEventListener(name, () => (hasMoved = true));
  const store = new Store();
  await store.add(parcel);
  const shared = { store, places, gazetteer: new Gazetteer(store.polygons, words) };
  for (const element of document.querySelectorAll("section.maps")) {
    const section = sections.shift();
    await openSection(element, section, parcel.sheets.splice(0, section.paths.length), shared);
    if (!hasMoved) document.querySelector(":target")?.scrollIntoView(); // each new board pushes a linked section down
  }
}

openReport(JSON.parse(document.getElementById("contents").textContent));
