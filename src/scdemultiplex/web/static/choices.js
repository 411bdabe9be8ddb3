import { follow, send } from "./tasks.js";

const form = document.getElementById("choices");

function choices() {
  const box = (row) => row.querySelector("[type=checkbox]");
  const ticked = [...form.querySelectorAll("[data-tag]")].filter((row) => box(row).checked);
  const names = ticked.map((row) => [row.dataset.tag, row.querySelector("[type=text]")?.value.trim()]);
  const earlier = JSON.parse(form.dataset.choices);
  const cutoffs = Object.entries(earlier.cutoffs);
  return {
    ...earlier,
    name: document.getElementById("name").value.trim(),
    method: form.elements.method.value,
    tags: ticked.map((row) => box(row).value),
    samples: Object.fromEntries(names.filter(([, name]) => name)),
    cutoffs: Object.fromEntries(cutoffs.filter(([tag]) => ticked.some((row) => row.dataset.tag === tag))),
  };
}

form.addEventListener("submit", (event) => {
  event.preventDefault();
  follow(() => send("POST", `${form.dataset.pool}/runs`, choices()));
});
