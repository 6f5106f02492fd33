// The report: a board for each section, whose menus choose among sheets made in advance.

async function openReport({ parcel, sections, places }) {
  const store = new Store();
  await store.add(parcel);
  for (const element of document.querySelectorAll("section.maps")) {
    const { menus, n_sheets } = sections.shift(), sheets = parcel.sheets.splice(0, n_sheets);
    const selects = menus.map(([, labels]) => make("select", "", ...labels.map((label) => new Option(label))));
    element.append(make("div", "menus", ...selects.map((select, i) => make("label", "", menus[i][0], select))));
    const board = new Board(element.appendChild(make("div", "")), { crs: L.CRS.Scene, store });
    let queue = Promise.resolve();
    const show = () => {
      const index = selects.reduce((index, select) => index * select.length + select.selectedIndex, 0);
      return (queue = queue.then(() => board.show(sheets[index])));
    };
    element.addEventListener("change", show);
    board.onClick = ({ position }) => {
      const distances = places.map((place) => L.point(place).distanceTo(position));
      selects[0].selectedIndex = distances.indexOf(Math.min(...distances));
      show();
    };
    await show();
  }
}

openReport(JSON.parse(document.getElementById("contents").textContent));
