// A result's page: moving cutoffs on the report's histograms, and running again.
// A cutoff is a count. Only the slider lies on the histogram's axis, the centred log ratio ln(1 + count / scale).
import { forget, form, parse, recall, remember, setInWell } from "./choices.js";
import { here, run, send, showError, wasRunning } from "./tasks.js";

// A key moves a cutoff by this share of its count.
const KEY_STEPS = { ArrowRight: 0.02, ArrowUp: 0.02, ArrowLeft: -0.02, ArrowDown: -0.02, PageUp: 0.25, PageDown: -0.2 };
const method = document.getElementById("method");
const minProbability = document.getElementById("min-probability");
const lastRun = parse(form.dataset.choices);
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
const withCommas = (value) => value.toLocaleString("en-US");
const chosenCount = ({ tag, well }, { cutoffs } = choices) => cutoffs[well]?.[tag];
const countAt = ({ slider, scale }) => Math.floor(scale * Math.expm1(slider.valueAsNumber));
let edits = 0;
let asking = false;

// Show the user's cutoff, or else the fitted one. The line lies between the bars of that count and the next.
// A slider that is being dragged, and a field that is being typed in, are left alone.
function showCutoff(control, fitted) {
  const { slider, field, reset, scale } = control;
  const count = chosenCount(control) ?? fitted;
  if (!slider.matches(":active")) slider.value = count === null ? slider.max : Math.log1p((count + 0.5) / scale);
  slider.ariaValueText = count === null ? "none" : `a count of ${withCommas(count)}`;
  slider.classList.toggle("chosen", chosenCount(control) !== undefined);
  reset.hidden = chosenCount(control) === undefined;
  if (field !== document.activeElement && field.validity.valid) field.value = count ?? "";
}

function describe({ singlets }, count, above) {
  if (count !== null) return `${withCommas(above)} cell${above === 1 ? "" : "s"} above a count of ${withCommas(count)}`;
  return `No cutoff was found.${singlets ? ` This run gave the tag ${withCommas(singlets)} singlets without one.` : ""}`;
}

function showCounts({ classes, tags }) {
  document.getElementById("preview").textContent =
    `By these cutoffs alone: ${withCommas(classes.singlets)} singlets, ${withCommas(classes.doublets)} set aside as doublets, ` +
    `${withCommas(classes.negatives)} negatives`;
  for (const control of controls) {
    const { count, above } = tags.find(({ tag, well }) => tag === control.tag && well === control.well);
    showCutoff(control, count);
    control.output.textContent = describe(control, count, above);
  }
}

// Ask the server what these cutoffs give. A drag makes many edits, so only one request is open at a time.
// If there were more edits while it was open, another follows.
async function refreshCounts() {
  edits += 1;
  if (asking) return;
  asking = true;
  let editsSent = 0;
  while (editsSent !== edits) {
    editsSent = edits;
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
  minProbability.disabled = choices.method !== "joint";
  document.getElementById("stale").hidden =
    controls.every((control) => chosenCount(control) === chosenCount(control, lastRun)) &&
    choices.method === lastRun.method &&
    choices.min_probability === lastRun.min_probability;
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
    event.preventDefault(); // the slider's own step can be less than one count
    const count = chosenCount(control) ?? countAt(control);
    const moved = count + Math.sign(step) * Math.ceil(Math.abs(step) * (count + 1));
    choose(control, Math.min(Math.max(moved, 0), Number(field.max)));
  });
  field.addEventListener("input", () => {
    if (field.validity.valid) choose(control, field.value === "" ? null : field.valueAsNumber);
  });
  field.addEventListener("blur", () => {
    if (field.validity.valid && field.value === "") refreshCounts();
  });
  // The browser cannot point at a wrong value in a folded section, so unfold it.
  field.addEventListener("invalid", () => field.closest("details")?.setAttribute("open", ""));
  reset.addEventListener("click", () => {
    slider.focus();
    choose(control, null);
  });
}
for (const setting of [method, minProbability]) {
  setting.addEventListener("input", () => {
    Object.assign(choices, { method: method.value, min_probability: Number(minProbability.value) });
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
minProbability.value = choices.min_probability || "";
showChoices();
refreshCounts();
if (wasRunning()) run(choices);
