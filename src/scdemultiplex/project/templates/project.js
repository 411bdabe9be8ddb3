"use strict";
for (const box of document.querySelectorAll(".filter")) {
  box.addEventListener("input", () => {
    const wanted = box.value.trim().toLowerCase();
    for (const row of box.nextElementSibling.querySelectorAll("tbody tr")) {
      row.classList.toggle("filtered", !row.textContent.toLowerCase().includes(wanted));
    }
  });
}
// On paper, nothing can be unfolded.
addEventListener("beforeprint", () => {
  for (const folded of document.querySelectorAll("details")) folded.open = true;
});
