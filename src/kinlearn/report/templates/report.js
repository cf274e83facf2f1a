const data = JSON.parse(document.querySelector("#data").textContent);
const lines = new Map(data.lines);
const PAGE = 25, MOST_PRINTED = 500;
const count = (number) => number.toLocaleString("en");
const rows = (number) => `${count(number)} row${number === 1 ? "" : "s"}`;
const percent = (share) => `${share < 1 ? Math.min(99, Math.round(100 * share)) : 100}%`;
const COLUMNS = [
  ["name", data.noun[0].toUpperCase() + data.noun.slice(1)],
  ["f1", "F1", percent],
  ["precision", "Precision", percent],
  ["recall", "Recall", percent],
  ["support", "Scored rows", count],
  ["trained", "Training rows", count],
  ["terms", "Strongest clues", (terms) => terms.join(", ")],
].filter(([key]) => data.lines.some(([, line]) => key in line));

// Users' text only ever becomes text nodes.
function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

const breakable = (name) => name.split(/(?<=[_/#.:>|])/).flatMap((part) => [part, make("wbr")]);

function labelButton(place) {
  const button = make("button", { className: "label" }, ...breakable(lines.get(place).name));
  button.dataset.label = place;
  return button;
}

function showLabel(place) {
  const line = lines.get(place), dialog = document.querySelector("dialog");
  if (!line) return;
  const part = (heading, ...content) => [make("h3", {}, heading), ...content];
  const note = (text) => make("p", { className: "note" }, text);
  const facts = [...COLUMNS.slice(1), ["cutoff", "Given from probability", percent]]
    .filter(([key]) => key in line && key !== "terms")
    .map(([key, name, show]) => make("div", {}, make("dt", {}, name), make("dd", {}, show(line[key]))));
  const ranking = (heading, pairs = []) => {
    const items = pairs.filter(([other]) => lines.has(other))
      .map(([other, number]) => make("li", {}, labelButton(other), make("small", {}, rows(number))));
    return items.length ? part(heading, make("ol", { className: "ranking" }, ...items)) : [];
  };
  const mistakes = (heading, total, quoted = []) => {
    if (total === undefined) return [];
    const cards = quoted.map((row) => document.getElementById(`row-${row}`).content.cloneNode(true));
    const noRoom = data.examples && total && !cards.length;
    return part(`${heading}: ${rows(total)}`, ...cards, ...(noRoom ? [note("The report had no room to quote them.")] : []));
  };
  const relatives = (line.relatives ?? []).filter((other) => lines.has(other));
  dialog.replaceChildren(make("div", {},
    make("button", { className: "control", onclick: () => dialog.close() }, "Close"),
    make("h2", { id: "chosen" }, ...breakable(line.name)),
    make("dl", { className: "kl-facts" }, ...facts),
    ...(line.trained ? [] : [note(`The model had no example of this ${data.noun} to learn from.`)]),
    ...(line.terms?.length ? part("Strongest clues", make("p", {}, line.terms.join(", "))) : []),
    ...(relatives.length ? part("Closest relatives", make("p", {}, ...relatives.flatMap((other) => [labelButton(other), " "]))) : []),
    ...ranking("Its rows were taken for", line.taken_for),
    ...ranking("It was given in place of", line.given_for),
    ...mistakes("Missed", line.missed, line.missed_rows),
    ...mistakes("Wrongly given", line.added, line.added_rows),
  ));
  if (dialog.open) dialog.querySelector("button").focus();
  else dialog.showModal();
  dialog.scrollTop = 0;
}

function setUpTable(section) {
  const [search, fewest, most] = section.querySelectorAll("input");
  const further = section.querySelector("#further");
  // "top up" finds top_up, and カード finds ｶｰﾄﾞ.
  const fold = (text) => text.normalize("NFKC").toLowerCase().replace(/[\s_\-/#.:>|・]+/g, " ");
  const collator = new Intl.Collator(undefined, { numeric: true });
  const all = data.lines.map(([place, line]) => ({ place, line }));
  let shown = PAGE, sorted = null, sign = 1, matches = all;

  function draw(limit = shown) {
    const words = fold(search.value).split(" ").filter(Boolean);
    const has = (text) => words.every((word) => text.includes(word));
    const sized = all.filter(({ line }) => line.trained >= +fewest.value && line.trained <= +(most.value || Infinity));
    matches = sized;
    if (words.length) {
      for (const one of sized) one.name ??= fold(one.line.name), one.terms ??= fold(one.line.terms?.join(" ") ?? "");
      matches = sized.filter((one) => has(one.name) || has(one.terms));
      if (!sorted) matches.sort((a, b) => has(b.name) - has(a.name));
    }
    section.querySelector("tbody").replaceChildren(...matches.slice(0, limit).map(({ place, line }) =>
      make("tr", {}, make("th", {}, labelButton(place)), ...COLUMNS.slice(1).map(([key, , show]) => {
        const cell = make("td", { className: key }, key in line ? show(line[key]) : "–");
        if (key === "f1") cell.style.setProperty("--share", `${100 * (line.f1 ?? 0)}%`);
        return cell;
      }))));
    const total = `${count(matches.length)} ${matches.length === 1 ? data.noun : data.nouns}`;
    section.querySelector("#count").textContent =
      !matches.length ? `No ${data.noun} matches.` : matches.length > limit ? `The first ${count(limit)} of ${total}.` : `${total}.`;
    further.hidden = matches.length <= limit;
  }

  const headings = COLUMNS.map(([key, name]) => {
    if (key === "terms") return make("th", { className: key }, name);
    const heading = make("th", { className: key }, make("button", {}, name));
    heading.onclick = () => {
      [sign, sorted] = [sorted === key ? -sign : 1, key];
      for (const other of headings) other.ariaSort = null;
      heading.ariaSort = sign > 0 ? "ascending" : "descending";
      all.sort(({ line: a }, { line: b }) =>
        (key in b) - (key in a) || sign * (key === "name" ? collator.compare(a.name, b.name) : a[key] - b[key]));
      draw();
    };
    return heading;
  });
  section.querySelector("thead tr").append(...headings);
  section.oninput = () => draw((shown = PAGE));
  section.onkeydown = (event) => {
    if (event.key !== "Enter" || event.isComposing || event.target !== search) return;
    event.preventDefault();
    if (matches.length) showLabel(matches[0].place);
  };
  further.onclick = () => draw((shown *= 4));
  addEventListener("beforeprint", () => draw(Math.max(shown, MOST_PRINTED)));
  addEventListener("afterprint", () => draw());
  draw();
}

function setUpTree(tree) {
  for (const leaves of [".kl-tree .kl-chip", "[id^=leaf-]"]) {
    tree.querySelectorAll(leaves).forEach((leaf, number) => {
      Object.assign(leaf, { role: "button", tabIndex: 0 }).dataset.label = data.order[number];
    });
  }
  tree.onkeydown = (event) => {
    if (event.target.role !== "button" || !["Enter", " "].includes(event.key)) return;
    event.preventDefault();
    showLabel(+event.target.dataset.label);
  };
  const drawing = tree.querySelector(".drawing svg");
  if (!drawing) return;
  // The drawing never shrinks past reading size. Where it would have to, the outline opens.
  const least = 0.75 * drawing.width.baseVal.value;
  drawing.style.setProperty("--least", `${least}px`);
  tree.classList.toggle("listed", tree.querySelector("h2").clientWidth < Math.max(480, least));
  tree.classList.toggle("wider-than-paper", least > 760);
  tree.querySelector("#switch").onclick = () => tree.classList.toggle("listed");
}

function setUpAffinities(tip) {
  const name = (share) => lines.get(data.order[Math.floor(share * data.order.length)])?.name;
  for (const image of document.querySelectorAll("[id=cells]")) {
    const map = image.closest("svg");
    map.onpointermove = map.onpointerdown = ({ clientX: x, clientY: y }) => {
      const box = image.getBoundingClientRect();
      const row = name((y - box.top) / box.height), column = name((x - box.left) / box.width);
      tip.hidden = row === undefined || column === undefined;
      tip.textContent = `${row} × ${column}`;
      tip.style.top = `${y - 44}px`;
      tip.style.left = `${Math.min(x, innerWidth - tip.offsetWidth - 8)}px`;
    };
    map.onmouseleave = () => (tip.hidden = true);
  }
  addEventListener("scroll", () => (tip.hidden = true));
}

addEventListener("click", ({ target }) => {
  const chosen = target.closest("[data-label]");
  if (chosen) showLabel(+chosen.dataset.label);
  else if (target.matches("dialog")) target.close();
});
document.querySelectorAll("#labels").forEach(setUpTable);
document.querySelectorAll("#tree").forEach(setUpTree);
setUpAffinities(document.querySelector("output"));
