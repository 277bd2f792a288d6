// The review: each study opens to its pictures, and the page is found again as it was left.
const table = new StudyTable(document.querySelector(".studies"));
const sorter = document.getElementById("sort-by"), openAll = document.getElementById("open-all");

// Cuts a study's strip into its squares, which can then wrap in a narrow window; and repeats its numbers for one.
function prepare(body) {
  if (body.dataset.prepared) return;
  body.dataset.prepared = true;
  const numbers = table.headings.filter(heading => heading.matches(".key")).flatMap(heading => {
    const {name, unit} = columns[heading.dataset.key], value = body.rows[0].cells[heading.cellIndex].textContent;
    return value ? `${name} ${value} ${unit}`.replaceAll(" ", "\u00a0") : [];
  });
  body.rows[1].cells[0].prepend(element("p", {className: "numbers"}, numbers.join(" · ")));
  const strip = body.querySelector("noscript"), captions = strip?.dataset.captions.split("; ");
  strip?.after(...captions.flatMap((caption, place) => {
    const style = `object-position: ${100 * place / Math.max(captions.length - 1, 1)}%`;
    const picture = () => element("img", {src: strip.dataset.source, alt: "Contours", style});
    return caption ? element("figure", {}, picture(), element("figcaption", {}, caption)) : [];
  }));
}

function open(body, isOpen) {
  if (isOpen && body.isConnected) prepare(body);
  body.classList.toggle("open", isOpen);
  body.querySelector(".opener").ariaExpanded = isOpen;
}

// A browser waits only briefly for pictures when it prints. So those on a disk are read beforehand, one at a time.
const readAhead = [];
async function readAll() {
  for (const {body} of table.studies) {
    const src = body.querySelector("noscript")?.dataset.source;
    if (src) await new Promise(done => readAhead.push(element("img", {onload: done, onerror: done, src})));
  }
}

function sortBy(key, descending) {
  const heading = table.headings.find(({dataset}) => dataset.key === key);
  if (!heading || (heading.matches(".key") && !heading.checkVisibility())) table.choose([{key}]);
  table.sort(key, descending);
  sorter.value = key;
}

table.onShow = body => body.matches(".open") && prepare(body);
table.table.addEventListener("click", ({target}) => {
  const row = target.closest("tbody tr:first-child");
  const isSelecting = !target.closest("button") && !getSelection().isCollapsed;
  if (row && !target.closest("a") && !isSelecting) open(row.parentNode, !row.parentNode.matches(".open"));
  if (target.closest("thead")) sorter.value = table.order.key;
});
table.table.addEventListener("keydown", event => {
  const way = {ArrowDown: "nextElementSibling", ArrowUp: "previousElementSibling"}[event.key];
  if (!way || !event.target.matches(".opener")) return;
  const opener = event.target.closest("tbody")[way]?.querySelector(".opener");
  if (opener) event.preventDefault();
  opener?.focus();
});
sorter.addEventListener("change", () => sortBy(sorter.value, sorter.value === "warnings"));
openAll.addEventListener("change", () => table.studies.forEach(({body}) => open(body, openAll.checked)));
document.querySelector("fieldset").addEventListener("change", ({target}) => {
  table.group = target.value;
  table.list();
});
addEventListener("beforeprint", () => {
  if (document.getElementById("print-pictures").checked) table.listed.forEach(({body}) => prepare(body));
});
if (location.protocol === "file:") addEventListener("load", readAll);

// A browser may refuse a local file any storage. The page then starts afresh.
addEventListener("pagehide", () => {
  const opened = table.studies.filter(({body}) => body.matches(".open")).map(({name}) => name);
  const {order, group, search, count} = table;
  try {
    sessionStorage[location.pathname] = JSON.stringify({order, group, count, search: search.value, opened, top: scrollY});
  } catch {}
});
let left = null;
try {
  left = JSON.parse(sessionStorage[location.pathname]);
} catch {}
table.order = {key: "rank", descending: false};
if (left) {
  const opened = new Set(left.opened), choice = document.getElementById(left.group);
  if (choice) [choice.checked, table.group] = [true, left.group];
  table.search.value = left.search;
  table.studies.filter(({name}) => opened.has(name)).forEach(({body}) => open(body, true));
  if (left.order.key in columns || left.order.key === "name") sortBy(left.order.key, left.order.descending);
}
table.list(Math.max(left?.count ?? 0, ROWS_AT_ONCE));
if (left) scrollTo(0, left.top);
