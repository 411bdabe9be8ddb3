"use strict";
for (const box of document.querySelectorAll(".filter")) {
  box.addEventListener("input", () => {
    const wanted = box.value.trim().toLowerCase();
    for (const row of box.nextElementSibling.querySelectorAll("tbody tr")) {
      row.classList.toggle("filtered", !row.textContent.toLowerCase().includes(wanted));
    }
  });
}
// A pool's report has megabytes, so it is loaded only when it is shown.
function loadReport() {
  const frame = document.querySelector(".pool-report:target iframe:not([src])");
  if (frame) frame.src = frame.dataset.src;
}
addEventListener("hashchange", loadReport);
addEventListener("load", loadReport);
// On paper, nothing can be unfolded.
addEventListener("beforeprint", () => {
  for (const folded of document.querySelectorAll("details")) folded.open = true;
});
