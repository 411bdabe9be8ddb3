import { follow, send, showError, showProgress } from "./tasks.js";

const form = document.getElementById("upload");
const drop = document.getElementById("drop");
const counts = document.getElementById("counts");

async function upload() {
  const chosen = [...form.querySelectorAll("[type=file]")].flatMap((input) =>
    [...input.files].map((file) => ({ role: input.name, file })),
  );
  const announced = chosen.map(({ role, file }) => ({ role, name: file.name, size: file.size }));
  const { pool } = await send("POST", "/pools", announced);
  for (const [number, { file }] of chosen.entries()) {
    await send("PUT", `${pool}/files/${number}`, file, (share) => showProgress(`Copying ${file.name}`, share));
  }
  return send("POST", `${pool}/features`);
}

function showChosen() {
  showError("");
  const names = [...counts.files].map((file) => file.name);
  document.getElementById("chosen").textContent = names.length > 1 ? names.join(", ") : "";
}

form.addEventListener("submit", (event) => {
  event.preventDefault();
  follow(upload);
});
document.getElementById("example").addEventListener("click", () => follow(() => send("POST", "/example")));
counts.addEventListener("change", showChosen);

// A file dropped anywhere but on an optional input is the counts.
addEventListener("dragover", (event) => {
  event.preventDefault();
  drop.classList.add("over");
});
addEventListener("dragleave", () => drop.classList.remove("over"));
addEventListener("drop", (event) => {
  event.preventDefault();
  drop.classList.remove("over");
  if ([...event.dataTransfer.items].some((item) => item.webkitGetAsEntry()?.isDirectory)) {
    showError("That is a folder. Open it, and drop the three files of the matrix.");
  } else if (event.dataTransfer.files.length) {
    (event.target.matches?.("[type=file]") ? event.target : counts).files = event.dataTransfer.files;
    showChosen();
  }
});
