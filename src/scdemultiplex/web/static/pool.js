// A pool's page: its files, hashtags, names and method.
// The server reads the files and renders what it found. This script keeps the user's choices, and sends them.
import { form, parse, recall, remember, setInWell } from "./choices.js";
import { announce, chosenIn, droppedIn, upload } from "./files.js";
import { here, inTurn, outcome, run, send, showError, wasRunning } from "./tasks.js";

// The choices that change what the server finds in the files, so that it must check them again.
const CHECKED_CHOICES = ["tags", "wells", "pool", "use_rna"];
// The simulated example's samples are female and male in turn.
const EXAMPLE = {
  samples: ["control 1", "control 2", "control 3", "treated 1", "treated 2", "treated 3"],
  sexes: ["female", "male", "female", "male", "female", "male"],
  donors: ["P1", "P2", "P3", "P4", "P5", "P6"],
};

const byId = (id) => document.getElementById(id);
const features = () => [...form.querySelectorAll("[data-tag]")];
const tickBox = (feature) => feature.querySelector("[type=checkbox]");
const choices = recall();
// Two sets of choices with the same key get the same answer from a check.
const checkKey = (values) => JSON.stringify(CHECKED_CHOICES.map((key) => values[key]));
let lastChecked = "unchecked" in form.dataset ? null : checkKey(parse(form.dataset.choices));
// Until the user ticks, the hashtags are those that the server detected.
const serverTags = () => JSON.parse(byId("checked-tags").textContent);
let detectedTags = choices.tags ? [] : serverTags();
const tickedTags = () => choices.tags ?? detectedTags;
// The server's last HTML of each part that it renews.
const liveParts = () => [...form.querySelectorAll("[data-live]")];
const rendered = new Map(liveParts().map((part) => [part.id, part.outerHTML]));

// Each change of files, and each check, gives the page a snapshot of its own.
function moveTo(address) {
  history.replaceState(null, "", (form.dataset.address = address));
  remember(choices);
}

function showTicks() {
  const tags = tickedTags();
  for (const feature of features()) tickBox(feature).checked = tags.includes(feature.dataset.tag);
  const ticked = features().filter((feature) => tickBox(feature).checked);
  if (byId("ticked")) byId("ticked").textContent = `${ticked.length} of ${features().length} ticked`;
  return ticked;
}

// A protein panel would hide the hashtags, so they move to the top: but never while the user is ticking.
function showTickedFirst() {
  byId("feature-table").querySelector("thead")?.after(...showTicks());
}

function showTyped() {
  for (const field of form.querySelectorAll("[data-fills]")) {
    const value = choices[field.dataset.fills][field.dataset.well]?.[field.closest("[data-tag]").dataset.tag] ?? "";
    if (field !== document.activeElement) field.value = value;
  }
}

function showSettings() {
  form.elements.method.value = choices.method;
  byId("min-probability").value = choices.min_probability || "";
  byId("min-probability").disabled = choices.method !== "joint";
  byId("use-rna").checked = choices.use_rna;
  byId("name").value = choices.name;
}

// Put in the parts of the server's new page that have changed. The user may be typing in one of them.
function renew(page) {
  const focused = document.activeElement;
  const { selectionStart, selectionEnd } = focused;
  const fallback = focused.closest(".field") ?? byId("hashtags");
  for (const part of liveParts()) {
    const fresh = page.getElementById(part.id);
    if (rendered.get(part.id) === fresh.outerHTML) continue;
    rendered.set(part.id, fresh.outerHTML);
    part.replaceWith(fresh);
  }
  document.title = page.title;
  // The server knows the id of a hashtag that was added by its name. Ticks made meanwhile go to the next check.
  if (choices.tags && checkKey(choices) === lastChecked) {
    choices.tags = serverTags();
    lastChecked = checkKey(choices);
    remember(choices);
  }
  if (!choices.tags && checkKey(choices) === lastChecked) {
    detectedTags = serverTags();
    showTickedFirst();
  }
  showTicks();
  showTyped();
  if (focused.isConnected) return;
  const successor = byId(focused.id) ?? fallback;
  successor.focus();
  if (successor.type === "text") successor.setSelectionRange(selectionStart, selectionEnd);
}

// Have the server check the files, and show what it found.
async function check() {
  lastChecked = checkKey(choices);
  try {
    moveTo(await outcome(await send("POST", here("check"), choices)));
  } finally {
    renew(await send("GET", `${form.dataset.address}?own=true`, null, { type: "document" }));
  }
}

// Ticks that are made during a check share the next one.
function checkIfChanged() {
  remember(choices);
  if (checkKey(choices) !== lastChecked) inTurn(() => checkKey(choices) === lastChecked || check());
}

// `files` may be a promise. With null, the field is emptied. `prepare` may set choices before the check.
function change(field, files, prepare) {
  const refusal = field.querySelector(".refusal");
  inTurn(async () => {
    showError(null, refusal);
    const given = await files;
    if (given?.length === 0) throw new Error("There is no file in that. Choose a file, or a folder that has some.");
    const answer = await announce(field.dataset.role, given ?? [], choices);
    if (field.id !== "counts") byId("cleared").hidden = true;
    if (answer.choices) {
      byId("cleared").hidden = false;
      byId("feature-table").replaceChildren(); // nothing may be typed for the earlier pool's tags meanwhile
      rendered.delete("feature-table");
      for (const earlier of form.querySelectorAll(".refusal")) earlier.hidden = true;
      Object.assign(choices, parse(JSON.stringify(answer.choices)));
      showSettings();
    }
    if (choices.tags || answer.choices) detectedTags = []; // other files may have other hashtags
    prepare?.();
    moveTo(answer.address);
    try {
      await upload(answer.wanted);
    } finally {
      await check();
    }
  }, refusal);
}

function giveExample() {
  const blob = send("GET", here("example.h5"), null, { type: "blob" });
  const files = blob.then((content) => [{ path: "example.h5", file: new File([content], "example.h5") }]);
  change(byId("counts"), files, () => {
    for (const [column, values] of Object.entries(EXAMPLE)) {
      values.forEach((value, index) => setInWell(choices[column], 1, `HTO_${index + 1}`, value));
    }
  });
  inTurn(() => byId("hashtags").scrollIntoView({ block: "nearest" }));
}

// Ticks that equal the detected hashtags count as no choice, so that other files are searched afresh.
function tick(tags) {
  const ticked = new Set(tags);
  const asDetected = ticked.size > 0 && ticked.size === detectedTags.length && detectedTags.every((tag) => ticked.has(tag));
  choices.tags = asDetected ? null : [...ticked];
  showTicks();
  checkIfChanged();
}

function addUnlisted(field) {
  const names = field.value.split(",").map((name) => name.trim()).filter(Boolean);
  field.value = "";
  if (names.length) tick([...tickedTags(), ...names]);
}

form.addEventListener("click", (event) => {
  const { target } = event;
  if (target.dataset.opens) byId(target.dataset.opens).click();
  if ("removes" in target.dataset) change(target.closest(".field"), null);
  if (target.id === "example") giveExample();
  if (target.id === "tick-all") tick(features().map((feature) => feature.dataset.tag));
  if (target.id === "tick-none") tick([]);
  // Followed as usual, a link to a control would leave this address in the history, for Back to find
  // after the snapshot's files are gone.
  if (target.matches("a[href^='#']")) {
    event.preventDefault();
    (byId(target.hash.slice(1)) ?? byId("hashtags")).focus();
  }
});

form.addEventListener("input", ({ target }) => {
  const tag = target.closest("[data-tag]")?.dataset.tag;
  if (target.type === "checkbox" && tag !== undefined) {
    tick(target.checked ? [...tickedTags(), tag] : tickedTags().filter((other) => other !== tag));
  }
  if (target.dataset.fills && target.validity.valid) {
    const value = target.type === "number" ? target.valueAsNumber : target.value.trimStart();
    setInWell(choices[target.dataset.fills], target.dataset.well, tag, target.value.trim() ? value : null);
    if (target.value.trim() && !tickedTags().includes(tag)) tick([...tickedTags(), tag]);
  }
  choices.name = byId("name").value.trim();
  choices.method = form.elements.method.value;
  choices.min_probability = Number(byId("min-probability").value);
  choices.use_rna = byId("use-rna").checked;
  byId("min-probability").disabled = choices.method !== "joint";
  checkIfChanged();
});

form.addEventListener("change", ({ target }) => {
  if (target.type === "file") {
    change(target.closest(".field"), chosenIn(target));
    target.value = ""; // so that the same file can be chosen again, once it is corrected
  }
  if (target.id === "pool-name") {
    // The results take the pool's name, unless they were given another.
    if ([choices.pool, "pool"].includes(choices.name)) byId("name").value = choices.name = target.value;
    choices.pool = target.value;
  }
  if (target.id === "wells") choices.wells = target.value;
  if (target.id === "unlisted") addUnlisted(target);
  checkIfChanged();
});

// Enter in a field does not start the run. In the table it moves down, as in a spreadsheet.
form.addEventListener("keydown", (event) => {
  const { target, key, isComposing } = event;
  if (key !== "Enter" || isComposing || !target.matches("input:not([type=radio]), select")) return;
  event.preventDefault();
  if (target.id === "unlisted") addUnlisted(target);
  const column = [...form.querySelectorAll(`tbody:has(:checked[type=checkbox]) [data-fills="${target.dataset.fills}"]`)];
  if (column.includes(target)) column[column.indexOf(target) + 1]?.focus();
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

showSettings();
showTickedFirst();
showTyped();
if (wasRunning()) run(choices);
else checkIfChanged();
