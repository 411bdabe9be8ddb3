// A pool's page: its files, hashtags, names and method.
import { form, parse, recall, remember, setInWell } from "./choices.js";
import { announce, chosenIn, droppedIn, upload } from "./files.js";
import { here, inTurn, outcome, run, send, showError, wasRunning } from "./tasks.js";

const byId = (id) => document.getElementById(id);
const rows = () => [...form.querySelectorAll("[data-tag]")];
const box = (row) => row.querySelector("[type=checkbox]");
const choices = recall();

// Each change of files, and each check, gives the page a snapshot of its own.
function moveTo(address) {
  history.replaceState(null, "", (form.dataset.address = address));
  remember(choices);
}

function showTicks() {
  for (const row of rows()) box(row).checked = choices.ticks[row.dataset.tag] ?? "chosen" in row.dataset;
  const ticked = rows().filter((row) => box(row).checked);
  if (byId("ticked")) byId("ticked").textContent = `${ticked.length} of ${rows().length} ticked`;
  return ticked;
}

function showFeatures() {
  form.querySelector("tbody")?.prepend(...showTicks()); // else a protein panel would hide them
  for (const field of form.querySelectorAll("[data-fills]")) {
    field.value = choices[field.dataset.fills][field.dataset.well]?.[field.closest("tr").dataset.tag] ?? "";
  }
  if (byId("unlisted")) byId("unlisted").value = choices.unlisted;
}

function showSettings() {
  form.elements.method.value = choices.method;
  byId("min-probability").value = choices.min_probability || "";
  byId("min-probability").disabled = choices.method !== "joint";
  byId("use-rna").checked = choices.use_rna;
  byId("name").value = choices.name;
}

// Have the server check the files, and show what it found.
async function check() {
  try {
    moveTo(await outcome(await send("POST", here("check"), choices)));
  } finally {
    const page = await send("GET", `${form.dataset.address}?own=true`, null, { type: "document" });
    const focused = document.activeElement;
    const refuge = focused.closest(".field");
    for (const part of form.querySelectorAll("[data-live]")) part.replaceWith(page.getElementById(part.id));
    document.title = page.title;
    showFeatures();
    if (!focused.isConnected) (byId(focused.id) ?? refuge ?? byId("hashtags"))?.focus();
  }
}

// `files` may be a promise. With null, the field is emptied.
function change(field, files) {
  const refusal = field.querySelector(".refusal");
  inTurn(async () => {
    showError(null, refusal);
    const given = await files;
    if (given?.length === 0) throw new Error("There is no file in that. Choose a file, or a folder that has some.");
    const answer = await announce(field.dataset.role, given ?? [], choices);
    if (field.id !== "counts") byId("cleared").hidden = true;
    if (answer.choices) {
      byId("cleared").hidden = !rows().length;
      byId("features").replaceChildren();
      Object.assign(choices, parse(JSON.stringify(answer.choices)));
      showSettings();
    }
    moveTo(answer.address);
    try {
      await upload(answer.wanted);
    } finally {
      await check();
    }
  }, refusal);
}

form.addEventListener("click", ({ target }) => {
  if (target.dataset.opens) byId(target.dataset.opens).click();
  if ("removes" in target.dataset) change(target.closest(".field"), null);
  if (target.id === "example") {
    const example = send("GET", here("example.h5"), null, { type: "blob" });
    change(byId("counts"), example.then((blob) => [{ path: "example.h5", file: new File([blob], "example.h5") }]));
  }
  if (target.id === "tick-all" || target.id === "tick-none") {
    for (const row of rows()) choices.ticks[row.dataset.tag] = target.id === "tick-all";
    showTicks();
    remember(choices);
  }
});

form.addEventListener("input", ({ target }) => {
  const tag = target.closest("[data-tag]")?.dataset.tag;
  if (target.type === "checkbox" && tag !== undefined) choices.ticks[tag] = target.checked;
  if (target.dataset.fills && target.validity.valid) {
    const value = target.type === "number" ? target.valueAsNumber : target.value.trimStart();
    setInWell(choices[target.dataset.fills], target.dataset.well, tag, target.value.trim() ? value : null);
    if (target.value.trim()) choices.ticks[tag] = true;
  }
  if (target.id === "unlisted") choices.unlisted = target.value;
  choices.name = byId("name").value.trim();
  choices.method = form.elements.method.value;
  choices.min_probability = Number(byId("min-probability").value);
  choices.use_rna = byId("use-rna").checked;
  byId("min-probability").disabled = choices.method !== "joint";
  if (tag !== undefined) showTicks();
  remember(choices);
});

form.addEventListener("change", ({ target }) => {
  if (target.type === "file") {
    change(target.closest(".field"), chosenIn(target));
    target.value = ""; // so that the same file can be chosen again, once it is corrected
  }
  if (target.id === "pool-name") {
    // The results take the pool's name, unless they were given another.
    if ([choices.pool_name, "pool"].includes(choices.name)) byId("name").value = choices.name = target.value;
    choices.pool_name = target.value;
    remember(choices);
  }
  if (target.id === "pool-name" || target.id === "unlisted") inTurn(check);
});

form.addEventListener("submit", (event) => {
  event.preventDefault();
  run(choices);
});

// A drop belongs to the field under it. Beside the fields, it can only mean counts that are still wanted.
function fieldUnder({ target }) {
  const wanted = !form.querySelector("#counts .held") || form.querySelector("#counts-state [data-incomplete]");
  return target.closest?.(".field") ?? (wanted || target.closest?.(".drop") ? byId("counts") : null);
}

function highlight(chosen) {
  for (const field of form.querySelectorAll(".field")) field.classList.toggle("over", field === chosen);
}

const carriesFiles = (event) => event.dataTransfer.types.includes("Files");
addEventListener("dragover", (event) => {
  if (!carriesFiles(event)) return;
  event.preventDefault();
  highlight(fieldUnder(event));
});
addEventListener("dragleave", () => highlight(null));
addEventListener("drop", (event) => {
  if (!carriesFiles(event)) return;
  event.preventDefault();
  highlight(null);
  const field = fieldUnder(event);
  if (field) change(field, droppedIn(event.dataTransfer));
  else showError(new Error("Drop the file on the field that it is for, such as “Cell list”."));
});

const checked = parse(form.dataset.choices);
showSettings();
showFeatures();
if (wasRunning()) run(choices);
else if ("unchecked" in form.dataset || ["pool_name", "unlisted"].some((key) => choices[key] !== checked[key])) inTurn(check);
