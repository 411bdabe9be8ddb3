// Talking to the server, and showing progress and errors.
import { form } from "./choices.js";

const POLL_MILLISECONDS = 150;
const RETRY_MILLISECONDS = 1000;
const pause = (milliseconds) => new Promise((resume) => setTimeout(resume, milliseconds));
const silent = document.getElementById("silent");
const activity = document.getElementById("activity");
let queue = Promise.resolve();
let waiting = 0;
let failures = 0;

// The server's own error. It is HTML, with users' text escaped and links to the controls that it names.
export class Refusal extends Error {}

// An address of the snapshot that this page shows.
export const here = (path) => `${form.dataset.address}/${path}`;

export function showProgress(task, share) {
  activity.hidden = false;
  document.getElementById("task").textContent = task;
  const bar = activity.querySelector("progress");
  if (share) bar.value = share;
  else bar.removeAttribute("value");
}

export function showError(failure, box = document.getElementById("error")) {
  box.hidden = !failure;
  box[failure instanceof Refusal ? "innerHTML" : "textContent"] = failure?.message ?? "";
  if (failure) box.scrollIntoView({ block: "nearest" });
}

// XMLHttpRequest, because fetch cannot tell how far an upload is.
export function sendOnce(method, url, body, { onProgress, type = "json" } = {}) {
  return new Promise((resolve, reject) => {
    const request = new XMLHttpRequest();
    request.open(method, url);
    request.responseType = type;
    if (onProgress) request.upload.onprogress = (event) => onProgress(event.loaded / event.total);
    request.onerror = reject;
    request.onload = () => {
      silent.hidden = true;
      if (request.status === 200) resolve(request.response);
      else reject(new Refusal(request.response?.error ?? `The server answered ${request.status}. Its terminal says more.`));
    };
    if (method === "POST") request.setRequestHeader("Content-Type", "application/json");
    request.send(method === "POST" ? JSON.stringify(body ?? {}) : body);
  });
}

// Ask until the server answers.
export async function send(...request) {
  for (;;) {
    try {
      return await sendOnce(...request);
    } catch (failure) {
      if (failure instanceof Refusal) throw failure;
      silent.hidden = false;
      await pause(RETRY_MILLISECONDS);
    }
  }
}

// Do `work` after all that was asked before it, so that nothing that a user does meanwhile is lost.
export function inTurn(work, errorBox) {
  waiting += 1;
  if (waiting === 1) showProgress("Starting");
  queue = queue.then(async () => {
    showError(null);
    try {
      await work();
    } catch (failure) {
      failures += 1;
      showError(failure, errorBox);
    }
    waiting -= 1;
    activity.hidden = !waiting;
  });
}

// Wait for a task, and give the address that it leads to.
export async function outcome(task) {
  for (;;) {
    const state = await send("GET", task);
    if (state.error) throw new Refusal(state.error);
    if (state.next) return state.next;
    showProgress(state.task, state.share);
    await pause(POLL_MILLISECONDS);
  }
}

// The tab keeps a run's task until its end has been seen, so that a reloaded page takes it up again.
const runKey = () => `running ${location.pathname}`;
export const wasRunning = () => sessionStorage.getItem(runKey()) !== null;
let running = false;

export function run(choices) {
  if (running) return;
  running = true;
  const failuresBefore = failures; // a file may still be on its way
  inTurn(async () => {
    try {
      if (failures > failuresBefore) throw new Error("Nothing was run, because a file could not be added.");
      if (!wasRunning()) sessionStorage.setItem(runKey(), await send("POST", here("run"), choices));
      location.assign(await outcome(sessionStorage.getItem(runKey())));
    } finally {
      running = false;
      sessionStorage.removeItem(runKey());
    }
    showProgress("Opening");
    await new Promise(() => {}); // never settles, so that the progress bar stays until the page is left
  });
}

// The Back button may restore the page from memory, still waiting as above. Load it anew instead.
addEventListener("pageshow", (event) => {
  if (event.persisted) location.reload();
});
