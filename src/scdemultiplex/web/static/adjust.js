// Moving cutoffs on the report's histograms. A cutoff is a count; only the slider lies on the CLR scale.
import { forget, form, parse, recall, remember, setInWell } from "./choices.js";
import { here, run, send, showError, wasRunning } from "./tasks.js";

const KEY_STEPS = { ArrowRight: 0.02, ArrowUp: 0.02, ArrowLeft: -0.02, ArrowDown: -0.02, PageUp: 0.25, PageDown: -0.2 };
const method = document.getElementById("method");
const least = document.getElementById("min-probability");
const ran = parse(form.dataset.choices);
// Changes that were not rerun outlast a reload. A result that is reached in any other way shows its own.
if (performance.getEntriesByType("navigation")[0].type !== "reload") forget();
addEventListener("pagehide", ({ persisted }) => persisted && forget());
const choices = recall();
const controls = [...document.querySelectorAll(".cutoff-control")].map((control) => ({
  tag: control.dataset.tag,
  well: Number(control.dataset.well),
  scale: Number(control.dataset.scale),
  singlets: Number(control.dataset.singlets),
  slider: control.closest("figure").querySelector(".slider"),
  field: control.querySelector("input"),
  reset: control.querySelector("button"),
  output: control.querySelector("output"),
}));
const number = (value) => value.toLocaleString("en-US");
const chosen = ({ tag, well }, { cutoffs } = choices) => cutoffs[well]?.[tag];
const countAt = ({ slider, scale }) => Math.floor(scale * Math.expm1(slider.valueAsNumber));
let edits = 0;
let asking = false;

// The line lies between the bars of the count and of the next. What is being typed is left alone.
function showCutoff(control, fitted) {
  const { slider, field, reset, scale } = control;
  const count = chosen(control) ?? fitted;
  if (!slider.matches(":active")) slider.value = count === null ? slider.max : Math.log1p((count + 0.5) / scale);
  slider.ariaValueText = count === null ? "none" : `a count of ${number(count)}`;
  slider.classList.toggle("chosen", chosen(control) !== undefined);
  reset.hidden = chosen(control) === undefined;
  if (field !== document.activeElement && field.validity.valid) field.value = count ?? "";
}

function describe({ singlets }, count, above) {
  if (count !== null) return `${number(above)} cell${above === 1 ? "" : "s"} above a count of ${number(count)}`;
  return `No cutoff was found.${singlets ? ` This run gave the tag ${number(singlets)} singlets without one.` : ""}`;
}

function showCounts({ classes, tags }) {
  document.getElementById("preview").textContent =
    `By these cutoffs alone: ${number(classes.singlets)} singlets, ${number(classes.doublets)} set aside as doublets, ` +
    `${number(classes.negatives)} negatives`;
  for (const control of controls) {
    const { count, above } = tags.find(({ tag, well }) => tag === control.tag && well === control.well);
    showCutoff(control, count);
    control.output.textContent = describe(control, count, above);
  }
}

// One question at a time; an answer to cutoffs that have since moved is followed by another.
async function refreshCounts() {
  edits += 1;
  if (asking) return;
  asking = true;
  for (let asked = 0; asked !== edits; ) {
    asked = edits;
    try {
      showCounts(await send("POST", here("preview"), choices));
    } catch (failure) {
      showError(failure);
    }
  }
  asking = false;
}

function showChoices() {
  for (const note of form.querySelectorAll("[data-method]")) note.hidden = note.dataset.method !== choices.method;
  least.disabled = choices.method !== "joint";
  document.getElementById("stale").hidden =
    controls.every((control) => chosen(control) === chosen(control, ran)) &&
    choices.method === ran.method &&
    choices.min_probability === ran.min_probability;
  remember(choices);
}

function choose(control, count) {
  setInWell(choices.cutoffs, control.well, control.tag, count);
  if (document.activeElement !== control.field) control.field.value = count ?? "";
  if (count !== null) showCutoff(control);
  showChoices();
  refreshCounts();
}

for (const control of controls) {
  const { slider, field, reset } = control;
  slider.addEventListener("input", () => choose(control, countAt(control)));
  slider.addEventListener("keydown", (event) => {
    const step = KEY_STEPS[event.key];
    if (!step) return;
    event.preventDefault(); // a step moves by a share of the count, and by one at the least
    const count = chosen(control) ?? countAt(control);
    const moved = count + Math.sign(step) * Math.ceil(Math.abs(step) * (count + 1));
    choose(control, Math.min(Math.max(moved, 0), Number(field.max)));
  });
  field.addEventListener("input", () => {
    if (field.validity.valid) choose(control, field.value === "" ? null : field.valueAsNumber);
  });
  field.addEventListener("blur", () => {
    if (field.validity.valid && field.value === "") refreshCounts();
  });
  // The browser can point at a wrong value only where it is in sight.
  field.addEventListener("invalid", () => field.closest("details")?.setAttribute("open", ""));
  reset.addEventListener("click", () => {
    slider.focus();
    choose(control, null);
  });
}
for (const setting of [method, least]) {
  setting.addEventListener("input", () => {
    Object.assign(choices, { method: method.value, min_probability: Number(least.value) });
    showChoices();
  });
}
form.addEventListener("submit", (event) => {
  event.preventDefault();
  run(choices);
});
// What is set here goes along to the pool's page, whether it was rerun or not.
addEventListener("click", ({ target }) => {
  if (target.closest("a")?.pathname === form.dataset.address) remember(choices, "pool");
});

method.value = choices.method;
least.value = choices.min_probability || "";
showChoices();
refreshCounts();
if (wasRunning()) run(choices);
