// The comparison's plots, in which every dot names its study; and its table of one measurement, study by study.
const table = new StudyTable(document.querySelector(".studies"));
const {lines, colours} = data("plots");
const WIDTH = 330, HEIGHT = 220, LEFT = 52, RIGHT = 320, TOP = 30, BOTTOM = 182;
const MOST_TICKS = 5, MOST_NAMED = 3, LONGEST_NAME = 24;
// The share of its column over which a structure's dots spread.
const SCATTER = 0.5;

function shape(parent, tag, attributes, text = "") {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.textContent = text;
  return parent.appendChild(made);
}

// Gives an axis that holds the values: a value's place between two pixels, and round numbers to mark.
function axis(values, from, to) {
  const least = Math.min(...values), most = Math.max(...values);
  const margin = 0.08 * (most - least) || 0.1 * Math.abs(most) || 1, low = least - margin, high = most + margin;
  const power = 10 ** Math.floor(Math.log10((high - low) / MOST_TICKS));
  const step = [1, 2, 5, 10].map(factor => factor * power).find(one => (high - low) / one <= MOST_TICKS);
  const ticks = [];
  for (let count = Math.ceil(low / step); count * step <= high; count++) ticks.push(+(count * step).toPrecision(12));
  return {ticks: ticks.map(tick => [tick, tick]), place: value => from + (to - from) * (value - low) / (high - low)};
}

// Draws dots, each with a study's name, x, y, a colour and what to say of it. Those in `named` carry their name.
function draw(figure, {title, xTitle, yTitle, dots, across, levels = [], named = []}) {
  figure.replaceChildren();
  const svg = shape(figure, "svg", {
    viewBox: `0 0 ${WIDTH} ${HEIGHT}`, tabindex: 0, role: "group", "text-anchor": "middle",
    "aria-label": `${title}. The arrow keys go from study to study.`,
  });
  const caption = figure.appendChild(element("figcaption", {ariaLive: "polite"}));
  const x = across ?? axis(dots.map(dot => dot.x), LEFT, RIGHT);
  const y = axis([...dots.map(dot => dot.y), ...levels], BOTTOM, TOP);
  const rule = (value, style) => shape(svg, "path", {d: `M${LEFT} ${y.place(value)}H${RIGHT}`, ...style});
  const middle = (LEFT + RIGHT) / 2;
  shape(svg, "text", {x: WIDTH / 2, y: TOP - 12, "font-weight": 600}, title);
  shape(svg, "text", {x: middle, y: BOTTOM + 31}, xTitle);
  shape(svg, "text", {transform: `translate(11 ${(TOP + BOTTOM) / 2}) rotate(-90)`}, yTitle);
  for (const [value, text] of x.ticks) shape(svg, "text", {x: x.place(value), y: BOTTOM + 15}, text);
  for (const [value, text] of y.ticks) {
    rule(value, {stroke: "#e4e4e4"});
    shape(svg, "text", {x: LEFT - 5, y: y.place(value) + 4, "text-anchor": "end"}, text);
  }
  shape(svg, "path", {d: `M${LEFT} ${TOP}V${BOTTOM}H${RIGHT}`, fill: "none", stroke: "#888"});
  for (const dot of dots) {
    [dot.cx, dot.cy] = [x.place(dot.x), y.place(dot.y)];
    shape(shape(svg, "circle", {cx: dot.cx, cy: dot.cy, r: 3.5, fill: dot.colour}), "title", {}, `${dot.name}: ${dot.said}`);
  }
  levels.forEach((level, number) => rule(level, {stroke: "black", "stroke-dasharray": number ? "4 3" : "none"}));
  for (const {name, cx, cy} of named) {
    const text = name.length > LONGEST_NAME ? `…${name.slice(1 - LONGEST_NAME)}` : name, isLeft = cx < middle;
    shape(svg, "text", {x: cx + (isLeft ? 6 : -6), y: cy + 3, "text-anchor": isLeft ? "start" : "end", "font-size": 9}, text);
  }

  const ring = shape(svg, "path", {class: "marked"}), order = dots.toSorted((one, other) => one.y - other.y);
  let current = -1;
  function mark(place) {
    const {cx, cy, name, said} = order[current = place];
    ring.setAttribute("d", `M${cx - 6} ${cy - 6}h12v12h-12z`);
    caption.replaceChildren(element("b", {}, name), `: ${said}`);
  }
  svg.onpointermove = svg.onpointerdown = ({clientX, clientY}) => {
    const point = new DOMPoint(clientX, clientY).matrixTransform(svg.getScreenCTM().inverse());
    const distances = order.map(({cx, cy}) => Math.hypot(cx - point.x, cy - point.y));
    mark(distances.indexOf(Math.min(...distances)));
  };
  svg.onkeydown = event => {
    const last = order.length - 1, up = Math.min(current + 1, last), down = current < 0 ? last : Math.max(current - 1, 0);
    const place = {ArrowUp: up, ArrowRight: up, ArrowDown: down, ArrowLeft: down, Home: 0, End: last}[event.key];
    if (place === undefined || event.altKey) return;
    event.preventDefault();
    mark(place);
  };
}

function blandAltman(figure, key) {
  const result = columns[`${key}_result`], reference = columns[`${key}_reference`], write = writer(result);
  const unit = result.unit && `, ${result.unit}`, levels = lines[key].filter(level => level !== null);
  const dots = table.studies.flatMap(({name, index}) => {
    const ours = result.values[index], theirs = reference.values[index];
    const said = `result ${write(ours)}, reference ${write(theirs)} ${result.unit}`;
    return ours === null ? [] : {name, x: (ours + theirs) / 2, y: ours - theirs, colour: colours[key], said};
  });
  const [bias, lower, upper] = levels, far = dot => Math.abs(dot.y - bias);
  const beyond = dots.filter(dot => upper > lower && (dot.y < lower || dot.y > upper));
  const named = beyond.sort((one, other) => far(other) - far(one)).slice(0, MOST_NAMED);
  draw(figure, {title: result.name, xTitle: `Mean of both${unit}`, yTitle: `Result less reference${unit}`, dots, levels, named});
}

// A column of dots for each structure of one view.
function scores(figure, {view, score, title, structures}) {
  const keys = structures.split(" "), width = (RIGHT - LEFT) / keys.length;
  const dots = keys.flatMap((key, number) => {
    const column = columns[`${key}_${score}`], write = writer(column);
    return table.studies.flatMap(({name, index}) => column.values[index] === null ? [] : {
      name, x: number + SCATTER * ((index + 0.5) / table.studies.length - 0.5), y: column.values[index],
      colour: colours[key], said: `${column.name}, ${write(column.values[index])} ${column.unit}`,
    });
  });
  const short = key => key.split("_").at(-1).replace(/^..$/, letters => letters.toUpperCase());
  const across = {ticks: keys.map((key, number) => [number, short(key)]), place: x => LEFT + (x + 0.5) * width};
  if (dots.length) draw(figure, {title, xTitle: view, yTitle: "", dots, across});
}

// A plot is drawn when it nears the window, or is printed.
const waiting = new Set(document.querySelectorAll(".plots .plot"));
function plot(figure) {
  if (!waiting.delete(figure)) return;
  if (figure.dataset.key) blandAltman(figure, figure.dataset.key);
  else scores(figure, figure.dataset);
}
const nearing = new IntersectionObserver(
  entries => entries.filter(entry => entry.isIntersecting).forEach(entry => plot(entry.target)), {rootMargin: "400px"});
waiting.forEach(figure => nearing.observe(figure));
addEventListener("beforeprint", () => waiting.forEach(plot));

const chooser = document.getElementById("measurement");
function choose(key) {
  const result = columns[`${key}_result`], reference = columns[`${key}_reference`].values;
  const values = result.values.map((value, index) => value === null ? null : value - reference[index]);
  columns[`${key}_difference`] = {...result, values};
  const sorted = table.headings.find(heading => heading.matches(".chosen[aria-sort]"));
  table.choose(["Result", "Reference", "Difference"].map(title => ({key: `${key}_${title.toLowerCase()}`, title})));
  if (sorted) table.sort(sorted.dataset.key, table.order.descending);
  blandAltman(document.getElementById("chosen-plot"), chooser.value = key);
}
if (chooser) {
  chooser.addEventListener("change", () => choose(chooser.value));
  choose("lv_ef_percent" in lines ? "lv_ef_percent" : chooser.value);
}
for (const button of document.querySelectorAll(".scrolling button")) {
  button.addEventListener("click", () => {
    choose(button.value);
    chooser.focus({preventScroll: true});
    document.getElementById("by-study").scrollIntoView();
  });
}
table.list();
