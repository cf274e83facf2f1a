// Uses the report in each frame as a reader would, and writes down what it saw.
function visit(view) {
  const all = (query) => [...view.document.querySelectorAll(query)];
  const shown = (query) => all(query).filter((element) => element.checkVisibility());
  const texts = (query) => shown(query).map((element) => element.textContent.trim().replace(/\s+/g, " "));
  const click = (element) => element.dispatchEvent(new MouseEvent("click", { bubbles: true }));
  const type = (query, value) => {
    all(query)[0].value = value;
    all(query)[0].dispatchEvent(new Event("input", { bubbles: true }));
    return texts("#labels tbody th");
  };
  const width = view.document.documentElement.clientWidth;
  const cutOff = (query) => shown(query).filter((element) => {
    const box = element.getBoundingClientRect();
    return box.left < 0 || box.right > width + 1 || element.scrollWidth > element.clientWidth + 1;
  }).map((element) => element.textContent);
  const tiny = () => shown("svg text")
    .filter((text) => parseFloat(view.getComputedStyle(text).fontSize) * Math.hypot(text.getScreenCTM().a, text.getScreenCTM().b) < 7.5)
    .map((text) => text.textContent);
  const paper = view.name === "paper";
  if (paper) view.dispatchEvent(new Event("beforeprint"));

  const seen = {
    title: view.document.title,
    faults: {
      overflow: view.document.documentElement.scrollWidth > width,
      cutOff: cutOff("th, td, article, .kl-chip"),
      tiny: tiny(),
      foreign: all("img, b b, th b, script:not(body > script)").length,
      fetched: view.performance.getEntriesByType("resource").length,
    },
    elements: all("*").length,
    charts: shown("figure svg").map((chart) => [...chart.querySelectorAll("text")].map((text) => text.textContent)),
    labels: texts("#labels tbody th"),
    columns: texts("#labels thead th"),
    outline: shown(".outline").length,
  };
  if (paper || !seen.labels.length) return seen;

  click(all("thead .f1 button")[0]);
  seen.f1 = texts("#labels td.f1").map(parseFloat);
  seen.nothing = [type("#search", "zzzz"), texts("#count")[0]];
  type("#search", "");
  seen.common = type("#fewest", SEARCH.fewest);
  type("#fewest", "");
  seen.found = type("#search", SEARCH.words);

  click(all("#labels tbody button")[0]);
  seen.panel = { name: texts("dialog h2")[0], parts: texts("dialog h3"), cards: texts("dialog article") };
  seen.faults.inPanel = cutOff("dialog article, dialog h2").length;
  click(shown("dialog .control")[0]);
  seen.faults.stayedOpen = shown("dialog").length;

  const opened = () => shown("#tree :is(.kl-tree, .drawing) [data-label]").filter((_, n) => n < 8).map((leaf) => {
    click(leaf);
    const names = [leaf.textContent.trim(), texts("dialog h2")[0]];
    click(shown("dialog .control")[0]);
    return names;
  });
  seen.leaves = opened();
  for (const button of all("#switch")) {
    click(button);
    seen.switched = shown(".outline").length;
    seen.leaves.push(...opened());
    seen.faults.tiny.push(...tiny());
  }
  for (const image of all("[id=cells]").slice(-1)) {
    const box = image.getBoundingClientRect();
    const place = { clientX: box.right - 2, clientY: box.top + 2 };
    image.dispatchEvent(new PointerEvent("pointermove", { bubbles: true, ...place }));
    seen.tip = texts("output")[0];
  }
  return seen;
}

onload = () => {
  const views = [...document.querySelectorAll("iframe")].map((frame) => frame.contentWindow);
  document.body.textContent = JSON.stringify(Object.fromEntries(views.map((view) => [view.name, visit(view)])));
};
