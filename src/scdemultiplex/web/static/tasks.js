// Talking to the server, and showing progress and errors.
const POLL_MILLISECONDS = 150;
const NO_ANSWER = "The server does not answer. Is scdemultiplex serve still running?";
const activity = document.getElementById("activity");
const error = document.getElementById("error");

export function showProgress(task, share) {
  activity.hidden = false;
  document.getElementById("task").textContent = task;
  const bar = activity.querySelector("progress");
  if (share) bar.value = share;
  else bar.removeAttribute("value");
}

export function showError(message) {
  error.hidden = !message;
  error.textContent = message && `Error: ${message}`;
  if (message) error.scrollIntoView({ block: "nearest" });
}

// XMLHttpRequest, because fetch cannot tell how far an upload is.
export function send(method, url, body, onProgress) {
  return new Promise((resolve, reject) => {
    const request = new XMLHttpRequest();
    request.open(method, url);
    request.responseType = "json";
    if (onProgress) request.upload.onprogress = (event) => onProgress(event.loaded / event.total);
    request.onerror = () => reject(new Error(NO_ANSWER));
    request.onload = () => {
      const answer = request.response ?? {};
      if (request.status === 200 && !answer.error) resolve(answer);
      else reject(new Error(answer.error ?? `The server answered ${request.status}. Its terminal says more.`));
    };
    if (method === "POST") request.setRequestHeader("Content-Type", "application/json");
    request.send(method === "POST" ? JSON.stringify(body ?? {}) : body);
  });
}

// `start` sets off a task on the server. Follow it, then open the page that it leads to.
export async function follow(start) {
  if (!activity.hidden) return;
  showError("");
  showProgress("Starting");
  activity.scrollIntoView({ block: "nearest" });
  try {
    const { task } = await start();
    let state;
    while (!(state = await send("GET", task)).next) {
      showProgress(state.task, state.share);
      await new Promise((resume) => setTimeout(resume, POLL_MILLISECONDS));
    }
    showProgress("Opening");
    location.assign(state.next);
  } catch (failure) {
    activity.hidden = true;
    showError(failure.message);
  }
}

// The Back button may bring the page back as it was left.
addEventListener("pageshow", (event) => {
  if (event.persisted) activity.hidden = true;
});
