// Getting the files that are chosen or dropped to the server.
import { Refusal, here, send, sendOnce, showProgress } from "./tasks.js";

// Every file that was chosen, by field and path, whether it was sent or not. A cell list that comes later
// makes the server ask for the raw matrix of a folder, of which it first wanted only the filtered one.
const offered = new Map();

export const chosenIn = (input) => [...input.files].map((file) => ({ path: file.webkitRelativePath || file.name, file }));

// A drop's items can be read only during its event, so this is not an async function.
export function droppedIn(transfer) {
  const items = [...transfer.items].filter((item) => item.kind === "file");
  const lists = items.map((item) => {
    const entry = item.webkitGetAsEntry();
    const file = item.getAsFile();
    return entry?.isDirectory ? filesIn(entry) : { path: file.name, file };
  });
  return Promise.all(lists).then((files) => files.flat());
}

async function filesIn(entry) {
  if (entry.isFile) {
    const file = await new Promise((resolve) => entry.file(resolve, () => resolve(null))); // as for a broken link
    return file ? [{ path: entry.fullPath.slice(1), file }] : [];
  }
  const reader = entry.createReader();
  const files = [];
  // A folder gives its entries in batches, and an empty batch at its end.
  for (;;) {
    const batch = await new Promise((resolve, reject) => reader.readEntries(resolve, reject));
    if (!batch.length) return files;
    const inBatch = await Promise.all(batch.map(filesIn));
    files.push(...inBatch.flat());
  }
}

// Tell the server of a field's new files, or with none empty the field.
export async function announce(role, files, choices) {
  const described = files.map(({ path, file }) => ({ path, size: file.size, modified: file.lastModified }));
  const answer = await send("POST", here(`inputs/${role}`), { files: described, choices });
  for (const { path, file } of files) offered.set(`${role}/${path}`, file);
  return answer;
}

export async function upload(wanted) {
  for (const { role, path } of wanted) {
    const file = offered.get(`${role}/${path}`);
    if (!file) continue; // it was chosen before a reload, and the check will ask for it again
    const address = here(`inputs/${role}?${new URLSearchParams({ path })}`);
    try {
      await sendOnce("PUT", address, file, { onProgress: (share) => showProgress(`Copying ${file.name}`, share) });
    } catch (failure) {
      offered.delete(`${role}/${path}`);
      if (failure instanceof Refusal) throw failure;
      throw new Error(`'${path}' could not be copied. Perhaps it has changed on the disk. Choose it again.`);
    }
  }
}
