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

// Case and accents do not count in a search.
const folded = text => text.normalize("NFD").replace(/\p{M}/gu, "").toLowerCase();

class StudyTable {
  constructor(table) {
    this.table = table;
    this.search = document.getElementById("search");
    this.studies = [...table.tBodies].map((body, index) => ({body, index, name: body.dataset.name}));
    this.headings = [...table.tHead.rows[0].cells];
    this.order = null;
    this.group = "";
    this.search.addEventListener("input", () => this.filter());
    addEventListener("resize", () => this.fit());
    matchMedia("print").addEventListener("change", () => this.fit());
    table.tHead.addEventListener("click", ({target}) => {
      const key = target.closest("th")?.dataset.key;
      if (key) this.sort(key, key === this.order?.key ? !this.order.descending : key === "warnings");
    });
  }

  get listed() {
    return this.studies.filter(({body}) => !body.hidden);
  }

  // A study without the value comes last, whichever way the others run.
  sort(key, descending = false) {
    this.order = {key, descending};
    const values = columns[key]?.values, sign = descending ? -1 : 1;
    const byName = new Intl.Collator("en", {numeric: true}).compare;
    const byValue = (one, other) => (one === null) - (other === null) || sign * (one - other);
    const sorted = this.studies.toSorted(
      (one, other) => values ? byValue(values[one.index], values[other.index]) : sign * byName(one.name, other.name));
    this.table.append(...sorted.map(({body}) => body));
    for (const heading of this.headings) heading.ariaSort = null;
    for (const heading of this.headings.filter(({dataset}) => dataset.key === key)) {
      heading.ariaSort = descending ? "descending" : "ascending";
    }
  }

  // Lists the studies of the chosen group that have every word of the search.
  filter() {
    const words = folded(this.search.value).split(/\s+/).filter(Boolean);
    for (const study of this.studies) {
      if (words.length) {
        study.text ??= folded([study.name, ...study.body.querySelectorAll("li, mark")].map(
          part => part.textContent ?? part).join("\n"));
      }
      const isInGroup = !this.group || study.body.classList.contains(this.group);
      study.body.hidden = !(isInGroup && words.every(word => study.text.includes(word)));
    }
    document.getElementById("count").textContent = `${this.listed.length} of ${this.studies.length} studies`;
    this.fit();
  }

  // Fills the columns that are set aside for the reader's choice. Each choice has a key, and may have a title.
  choose(choices) {
    this.headings.filter(heading => heading.matches(".chosen")).forEach((heading, number) => {
      const {key, title} = choices[number], column = columns[key], write = writer(column);
      heading.dataset.key = key;
      heading.firstChild.replaceChildren(title ?? column.name, " ", element("small", {}, column.unit));
      heading.hidden = false;
      for (const {body, index} of this.studies) {
        const cell = body.rows[0].cells[heading.cellIndex];
        cell.textContent = write(column.values[index]);
        cell.hidden = false;
      }
    });
    this.fit();
  }

  // A cell under a study's numbers spans the columns that are on show. One more would take room from them.
  fit() {
    const span = this.headings.filter(heading => getComputedStyle(heading).display !== "none").length;
    if (span === this.span) return;
    this.span = span;
    for (const {body} of this.studies) if (body.rows[1]) body.rows[1].cells[0].colSpan = span;
  }
}
