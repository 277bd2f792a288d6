// A table of studies that can be sorted and searched. Each study is one tbody, and report/columns.py gives its numbers.
const data = id => JSON.parse(document.getElementById(id).textContent);
const columns = data("columns");

function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

// Gives a function that writes a column's values. Halves are rounded as in the reports.
function writer({decimals}) {
  const format = new Intl.NumberFormat("en", {
    minimumFractionDigits: decimals, maximumFractionDigits: decimals,
    roundingMode: "halfEven", signDisplay: "negative", useGrouping: false,
  });
  return value => value === null ? "" : format.format(value);
}

// What is folded away on screen is printed too.
addEventListener("beforeprint", () => {
  for (const part of document.querySelectorAll("details:not([open])")) {
    part.open = true;
    addEventListener("afterprint", () => { part.open = false; }, {once: true});
  }
});

// Case and accents do not count in a search.
const folded = text => text.normalize("NFD").replace(/\p{M}/gu, "").toLowerCase();

// A browser takes seconds to lay out thousands of rows. So the screen gets this many, and as many more each time that
// their end comes near. Print gets them all.
const ROWS_AT_ONCE = 100;

class StudyTable {
  constructor(table) {
    this.table = table;
    this.search = document.getElementById("search");
    this.more = document.getElementById("more");
    this.headings = [...table.tHead.rows[0].cells];
    // In the order of the columns' values; and in that on show.
    this.studies = this.sorted = [...table.tBodies].map((body, index) => ({body, index, name: body.dataset.name}));
    this.order = null;
    this.group = "";
    this.chosen = [];
    // Called with each study's tbody when that is put on the page.
    this.onShow = () => {};

    this.list(0);
    table.classList.add("ready");
    this.search.addEventListener("input", () => this.list());
    table.tHead.addEventListener("click", ({target}) => {
      const key = target.closest("th")?.dataset.key;
      if (key) this.sort(key, key === this.order?.key ? !this.order.descending : key === "warnings");
    });
    this.more.addEventListener("click", () => {
      const next = this.listed[this.count].body;
      this.show(Infinity);
      next.querySelector("button")?.focus();
    });
    new IntersectionObserver(entries => {
      if (entries.at(-1).isIntersecting) this.show(this.count + ROWS_AT_ONCE);
    }, {rootMargin: "600px"}).observe(this.more);
    addEventListener("resize", () => this.fit());
    matchMedia("print").addEventListener("change", () => this.fit());
    addEventListener("beforeprint", () => {
      const count = this.count;
      this.show(Infinity);
      addEventListener("afterprint", () => this.show(count), {once: true});
    });
  }

  // A study without the value comes last, whichever way the others run.
  sort(key, descending = false) {
    this.order = {key, descending};
    const values = columns[key]?.values, sign = descending ? -1 : 1;
    const byName = new Intl.Collator("en", {numeric: true}).compare;
    const byValue = (one, other) => (one === null) - (other === null) || sign * (one - other);
    this.sorted = this.studies.toSorted(
      (one, other) => values ? byValue(values[one.index], values[other.index]) : sign * byName(one.name, other.name));
    for (const heading of this.headings) {
      heading.ariaSort = heading.dataset.key !== key ? null : descending ? "descending" : "ascending";
    }
    if (this.table.getBoundingClientRect().top < 0) this.table.scrollIntoView();
    this.list();
  }

  // Lists the studies of the chosen group that have every word of the search.
  list(count = ROWS_AT_ONCE) {
    const words = folded(this.search.value).split(/\s+/).filter(Boolean);
    const text = study => study.text ??= folded(
      [study.name, ...[...study.body.querySelectorAll("li, mark")].map(part => part.textContent)].join("\n"));
    this.listed = this.sorted.filter(study =>
      (!this.group || study.body.classList.contains(this.group)) && words.every(word => text(study).includes(word)));
    document.getElementById("count").textContent = `${this.listed.length} of ${this.studies.length} studies`;
    for (const body of [...this.table.tBodies]) body.remove();
    this.count = 0;
    this.show(count);
  }

  // Keeps the first so many of the listed studies on the page.
  show(count) {
    for (const {body} of this.listed.slice(count, this.count)) body.remove();
    const added = this.listed.slice(this.count, count);
    for (const study of added) {
      this.fill(study);
      this.onShow(study.body);
    }
    this.table.append(...added.map(({body}) => body));
    this.count = Math.min(count, this.listed.length);
    this.more.hidden = this.count === this.listed.length;
    this.fit();
  }

  // Sets the columns that are kept for the reader's choice. Each choice has a key, and may have a title.
  choose(choices) {
    this.chosen = this.headings.filter(heading => heading.matches(".chosen")).map((heading, number) => {
      const {key, title} = choices[number], column = columns[key];
      heading.dataset.key = key;
      heading.firstChild.replaceChildren(title ?? column.name, " ", element("small", {}, column.unit));
      heading.hidden = false;
      return {place: heading.cellIndex, values: column.values, write: writer(column)};
    });
    for (const study of this.listed.slice(0, this.count)) this.fill(study);
    this.fit();
  }

  fill({body, index}) {
    for (const {place, values, write} of this.chosen) {
      Object.assign(body.rows[0].cells[place], {textContent: write(values[index]), hidden: false});
    }
  }

  // A cell under a study's numbers spans the columns that are on show. One more would take room from them.
  fit() {
    const span = this.headings.filter(heading => getComputedStyle(heading).display !== "none").length;
    for (const cell of this.table.querySelectorAll(`tr + tr > td:not([colspan="${span}"])`)) cell.colSpan = span;
  }
}
