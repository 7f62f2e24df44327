"use strict";

function sortBy(heading) {
  const body = heading.closest("table").tBodies[0];
  const sign = heading.ariaSort === "ascending" ? -1 : 1;
  for (const other of heading.parentNode.cells) other.ariaSort = null;
  heading.ariaSort = sign > 0 ? "ascending" : "descending";
  const order = new Intl.Collator("en", { numeric: true });
  const number = (text) => Number(text.replace("%", "") || NaN);
  const keyed = [...body.rows].map((row) => [row.cells[heading.cellIndex].textContent.trim(), row]);
  keyed.sort(([a], [b]) => {
    const difference = number(a) - number(b);
    return sign * (Number.isNaN(difference) ? order.compare(a, b) : difference);
  });
  body.append(...keyed.map(([, row]) => row));
}

// Browsers allow few 3D canvases, so one viewer moves to whichever hit was opened last.
const stage = Object.assign(document.createElement("div"), { style: "position:absolute;inset:0" });
let viewer;

function showModel(place) {
  if (!place || stage.parentNode === place) return;
  place.append(stage);
  try {
    viewer ??= $3Dmol.createViewer(stage, { backgroundColor: "white" });
  } catch {
    stage.textContent = "This browser can't draw in 3D: WebGL is off.";
    return;
  }
  const atoms = JSON.parse(place.dataset.model).map(([resi, x, y, z, b], index) => (
    { resi, x, y, z, b, index, serial: index, atom: "CA", elem: "C", resn: "GLY", chain: "A", bonds: [], bondOrder: [] }
  ));
  atoms.forEach((atom, k) => {
    for (const other of [atoms[k - 1], atoms[k + 1]]) {
      if (other && Math.hypot(atom.x - other.x, atom.y - other.y, atom.z - other.z) < 4.5) {
        atom.bonds.push(other.index);
        atom.bondOrder.push(1);
      }
    }
  });
  const colorscheme = { prop: "b", gradient: "roygb", min: 0, max: 100 };
  viewer.clear();
  viewer.addModel().addAtoms(atoms);
  viewer.setStyle({}, { stick: { radius: 0.55, colorscheme }, sphere: { radius: 0.55, colorscheme } });
  viewer.resize();
  viewer.zoomTo();
  viewer.render();
}

async function route() {
  const overview = document.getElementById("overview");
  const main = document.querySelector("main");
  if (overview) {
    const packed = document.getElementById(`packed-${location.hash.slice(1)}`);
    const bytes = packed && Uint8Array.from(atob(packed.textContent), (c) => c.charCodeAt(0));
    const unpacked = packed && new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
    main.innerHTML = packed ? await new Response(unpacked).text() : "";
    overview.hidden = Boolean(packed);
    document.getElementById("back").hidden = !packed;
    if (packed) scrollTo(0, 0);
  }
  showModel(main.querySelector("details[open] .viewer"));
}

addEventListener("click", ({ target }) => target.matches(".sortable th") && sortBy(target));
addEventListener("toggle", ({ target }) => target.open && showModel(target.querySelector(".viewer")), true);
addEventListener("pointerover", ({ target }) => target.matches?.(".viewer") && showModel(target));
addEventListener("input", ({ target }) => {
  const wanted = target.value.toLowerCase();
  for (const row of document.querySelectorAll("#overview tbody tr")) {
    row.hidden = !row.textContent.toLowerCase().includes(wanted);
  }
});
addEventListener("hashchange", route);
route();
