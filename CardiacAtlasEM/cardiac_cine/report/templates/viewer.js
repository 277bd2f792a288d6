"use strict";
// The report's viewer. Its elements are in viewer.html, and report/viewer.py gives the values of each view.

const viewer = document.getElementById("viewer");
const find = selector => viewer.querySelector(selector);
const findAll = selector => [...viewer.querySelectorAll(selector)];
const [stage, playButton, frameSlider, sliceSlider] = ["#stage", "#play", "#frame", "#slice"].map(find);
const [radios, switches] = ["[type=radio]", "[type=checkbox]"].map(findAll);

const views = JSON.parse(find("script").textContent).map((values, number) => {
  const picture = findAll(".picture")[number];
  return {
    ...values,
    number,
    picture,
    title: radios[number].parentElement.textContent.trim(),
    key: findAll(".on-black")[number],
    sheets: [...picture.querySelectorAll("image")],
    overlays: [...picture.querySelectorAll("path")].reverse(),
  };
});
const plots = [...document.querySelectorAll("[data-frames]")].map(svg => ({
  svg,
  places: JSON.parse(svg.dataset.frames),
  now: svg.querySelector(".now"),
}));

// What is on show. Each view remembers its own slice.
let view = views[0];
let frame = view.firstFrame;
let playing = null;

const within = (value, count) => Math.min(Math.max(value, 0), count - 1);

function setAttributes(element, attributes) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
}

function show(element, isShown) {
  element.style.display = isShown ? "" : "none";
}

function drawFrame() {
  // A sheet holds all frames of a slice, and each is one unit wide and high.
  const corner = `${frame % view.columns} ${Math.floor(frame / view.columns)}`;
  view.picture.querySelector(".sheets").setAttribute("viewBox", `${corner} 1 1`);
  view.overlays.forEach((path, number) => path.setAttribute("d", view.paths[number][frame][view.slice]));
  frameSlider.value = frame;
  const phase = Object.keys(view.phases).find(name => view.phases[name] === frame);
  const slice = view.slices > 1 ? `, slice ${view.slice}` : "";
  find("#place").textContent = `${view.title}${slice}, frame ${frame}${phase ? ` (${phase})` : ""}`;
  for (const { places, now } of plots) {
    const x = places[view.number][frame];
    setAttributes(now, x === undefined ? { visibility: "hidden" } : { visibility: "visible", x1: x, x2: x });
  }
}

function draw() {
  for (const one of views) for (const element of [one.picture, one.key]) show(element, one === view);
  view.sheets.forEach((sheet, slice) => show(sheet, slice === view.slice));
  radios[view.number].checked = true;
  frameSlider.max = view.frames - 1;
  Object.assign(sliceSlider, { max: view.slices - 1, value: view.slice, disabled: view.slices === 1 });
  for (const button of findAll("[data-phase]")) button.disabled = !(button.dataset.phase in view.phases);
  for (const box of switches) box.disabled = !view.overlays.some(path => path.dataset.switch === box.value);
  const chosen = switches.filter(box => box.checked).map(box => box.value);
  for (const element of findAll("[data-switch]")) show(element, chosen.includes(element.dataset.switch));
  drawFrame();
}

function setPlaying(shouldPlay) {
  cancelAnimationFrame(playing);
  playing = null;
  playButton.textContent = shouldPlay ? "Pause" : "Play";
  find("#place").setAttribute("aria-live", shouldPlay ? "off" : "polite");
  if (!shouldPlay) return;
  // The clock decides the frame, so the heart beats at its true rate however slow the screen is.
  const [startMs, startFrame] = [performance.now(), frame];
  const tick = () => {
    const due = (startFrame + Math.floor((performance.now() - startMs) / view.frameMs)) % view.frames;
    if (due !== frame) {
      frame = due;
      drawFrame();
    }
    playing = requestAnimationFrame(tick);
  };
  tick();
}

function stopAt(number) {
  setPlaying(false);
  frame = within(number, view.frames);
  draw();
}

const step = by => stopAt((frame + by + view.frames) % view.frames);

function goToSlice(slice) {
  view.slice = within(slice, view.slices);
  draw();
}

function goToView(number) {
  frame = view.matching[number][frame];
  view = views[number];
  draw();
  setPlaying(playing !== null);
}

const KEYS = {
  ArrowLeft: () => step(-1),
  ArrowRight: () => step(1),
  ArrowUp: () => goToSlice(view.slice + 1),
  ArrowDown: () => goToSlice(view.slice - 1),
  " ": () => setPlaying(playing === null),
  v: () => goToView((view.number + 1) % views.length),
  c: () => switches[0]?.click(),
};

function isOwnKey(key, element) {
  // A slider and a radio button keep their arrows, and what can be pressed keeps the space bar.
  if (key.startsWith("Arrow")) return element.matches("[type=range], [type=radio]");
  return key === " " && element.matches("button, [type=checkbox]");
}

document.addEventListener("keydown", event => {
  const key = event.key.length === 1 ? event.key.toLowerCase() : event.key;
  if (!(key in KEYS) || event.ctrlKey || event.metaKey || event.altKey || isOwnKey(key, event.target)) return;
  // Elsewhere on the page, the keys that scroll it still do.
  if (!viewer.contains(event.target) && [" ", "ArrowUp", "ArrowDown"].includes(key)) return;
  event.preventDefault();
  KEYS[key]();
});

// After the mouse has used a control, the keys act on the image, and not on that control.
viewer.onpointerup = () => setTimeout(() => stage.focus({ preventScroll: true }));
playButton.onclick = KEYS[" "];
find("#back").onclick = KEYS.ArrowLeft;
find("#on").onclick = KEYS.ArrowRight;
frameSlider.oninput = () => stopAt(frameSlider.valueAsNumber);
sliceSlider.oninput = () => goToSlice(sliceSlider.valueAsNumber);
for (const box of switches) box.onchange = draw;
for (const radio of radios) radio.onchange = () => goToView(Number(radio.value));
for (const button of findAll("[data-phase]")) button.onclick = () => stopAt(view.phases[button.dataset.phase]);

for (const { svg, places } of plots) {
  svg.onclick = event => {
    const { x } = new DOMPoint(event.clientX, event.clientY).matrixTransform(svg.getScreenCTM().inverse());
    const distances = places[view.number].map(place => Math.abs(place - x));
    if (distances.length) stopAt(distances.indexOf(Math.min(...distances)));
  };
}

// A warning or a still opens its image.
for (const link of document.querySelectorAll("a[data-view]")) {
  link.onclick = event => {
    event.preventDefault();
    view = views[link.dataset.view];
    view.slice = within(Number(link.dataset.slice ?? view.slice), view.slices);
    if (switches.length) switches[0].checked = true;
    stopAt(Number(link.dataset.frame ?? view.firstFrame));
    stage.focus({ preventScroll: true });
    viewer.scrollIntoView();
  };
}

for (const { sheets, columns, frames } of views) {
  for (const sheet of sheets) setAttributes(sheet, { width: columns, height: Math.ceil(frames / columns) });
}
viewer.hidden = false;
stopAt(frame);
