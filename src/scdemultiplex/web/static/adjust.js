// Moving cutoffs on the report's histograms.
import { follow, send, showError } from "./tasks.js";

const form = document.getElementById("adjust");
const method = document.getElementById("method");
const least = document.getElementById("min-probability");
const ran = JSON.parse(form.dataset.choices);
const chosen = new Map(Object.entries(ran.cutoffs));
const controls = [...document.querySelectorAll(".cutoff-control")].map((control) => ({
  tag: control.dataset.tag,
  well: Number(control.dataset.well),
  slider: control.closest("figure").querySelector(".slider"),
  field: control.querySelector("input"),
  reset: control.querySelector("button"),
  output: control.querySelector("output"),
}));
const number = (value, digits = 0) => value.toLocaleString("en-US", { maximumFractionDigits: digits });
let edits = 0;
let asking = false;

function showCutoff({ tag, slider, field, reset }, cutoff, typing) {
  slider.value = chosen.get(tag) ?? cutoff ?? slider.max;
  slider.classList.toggle("chosen", chosen.has(tag));
  reset.hidden = !chosen.has(tag);
  if (!typing) field.value = chosen.get(tag) ?? cutoff?.toFixed(2) ?? "";
}

function showCounts({ classes, tags }) {
  document.getElementById("preview").textContent =
    `By these cutoffs alone: ${number(classes.singlets)} singlets, ${number(classes.doublets)} doublets, ` +
    `${number(classes.negatives)} negatives`;
  for (const control of controls) {
    const { cutoff, count, above } = tags.find(({ tag, well }) => tag === control.tag && well === control.well);
    showCutoff(control, cutoff, control.field === document.activeElement);
    control.output.textContent =
      cutoff === null ? "Left out" : `${number(above)} cells above a count of ${number(count, 1)}`;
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
      const answer = await send("POST", `${form.dataset.run}/preview`, { cutoffs: Object.fromEntries(chosen) });
      showError("");
      showCounts(answer);
    } catch (failure) {
      showError(failure.message);
    }
  }
  asking = false;
}

function showChoices() {
  for (const note of form.querySelectorAll("[data-method]")) note.hidden = note.dataset.method !== method.value;
  least.disabled = method.value !== "joint";
  const before = Object.entries(ran.cutoffs);
  const same = before.length === chosen.size && before.every(([tag, cutoff]) => chosen.get(tag) === cutoff);
  document.getElementById("stale").hidden =
    same && method.value === ran.method && Number(least.value) === ran.min_probability;
}

function choose(tag, cutoff, input) {
  if (cutoff === null) chosen.delete(tag);
  else chosen.set(tag, cutoff);
  for (const control of controls) {
    if (control.tag === tag && cutoff !== null) showCutoff(control, cutoff, control.field === input);
  }
  showChoices();
  refreshCounts();
}

for (const { tag, slider, field, reset } of controls) {
  slider.addEventListener("input", () => choose(tag, slider.valueAsNumber, slider));
  field.addEventListener("input", () => {
    if (field.validity.valid) choose(tag, field.value === "" ? null : field.valueAsNumber, field);
  });
  field.addEventListener("blur", () => {
    if (field.validity.valid && field.value === "") refreshCounts();
  });
  reset.addEventListener("click", () => {
    slider.focus();
    choose(tag, null);
  });
}
method.addEventListener("change", showChoices);
least.addEventListener("input", showChoices);
form.addEventListener("submit", (event) => {
  event.preventDefault();
  const changes = { method: method.value, cutoffs: Object.fromEntries(chosen), min_probability: Number(least.value) };
  follow(() => send("POST", `${form.dataset.pool}/runs`, { ...ran, ...changes }));
});
showChoices();
refreshCounts();
