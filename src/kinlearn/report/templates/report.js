const tree = document.querySelector("#tree");
if (tree) {
  // A drawing shrunk to a phone cannot be read, whereas the outline wraps.
  const natural = tree.querySelector("svg").width.baseVal.value;
  tree.classList.toggle("listed", tree.clientWidth < Math.max(480, 0.7 * natural));
  tree.querySelector("button").onclick = () => tree.classList.toggle("listed");

  const maps = document.querySelector("#affinity");
  const labels = JSON.parse(maps.dataset.labels);
  const tip = maps.querySelector("output");
  for (const image of maps.querySelectorAll("[id=cells]")) {
    const map = image.closest("svg");
    map.onpointermove = map.onpointerdown = ({ clientX: x, clientY: y }) => {
      const box = image.getBoundingClientRect();
      const row = labels[Math.floor(((y - box.top) / box.height) * labels.length)];
      const column = labels[Math.floor(((x - box.left) / box.width) * labels.length)];
      tip.hidden = row === undefined || column === undefined;
      tip.textContent = `${row} × ${column}`;
      tip.style.top = `${y - 44}px`;
      tip.style.left = `${Math.min(x, innerWidth - tip.offsetWidth - 8)}px`;
    };
    map.onmouseleave = () => (tip.hidden = true);
  }
  addEventListener("scroll", () => (tip.hidden = true));
}

const table = document.querySelector("table");
if (table) {
  const rows = [...table.tBodies[0].rows];
  const headings = [...table.tHead.rows[0].cells];
  const fold = (text) => text.normalize("NFKC").toLowerCase();
  document.querySelector("input").oninput = ({ target }) => {
    for (const row of rows) {
      const cells = [...row.querySelectorAll("th, .terms")];
      row.hidden = !cells.some((cell) => fold(cell.textContent).includes(fold(target.value.trim())));
    }
  };
  const compare = (a, b) =>
    "value" in a.dataset
      ? a.dataset.value - b.dataset.value
      : a.textContent.localeCompare(b.textContent, undefined, { numeric: true });
  headings.forEach((heading, column) => {
    heading.onclick = () => {
      const sign = heading.ariaSort === "ascending" ? -1 : 1;
      for (const other of headings) other.ariaSort = null;
      heading.ariaSort = sign > 0 ? "ascending" : "descending";
      rows.sort((a, b) => sign * compare(a.cells[column], b.cells[column]));
      table.tBodies[0].append(...rows);
    };
  });
}
