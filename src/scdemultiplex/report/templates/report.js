"use strict";
const { template, figures } = JSON.parse(document.getElementById("figures").textContent);

// From the top down, with pauses, so that the page can be read meanwhile. Folded figures wait until opened.
async function drawFigures() {
  delete document.body.dataset.drawn;
  for (const plot of document.querySelectorAll(".plot")) {
    if (plot.data || plot.closest("details:not([open])")) continue;
    const { data, layout } = figures[plot.id];
    await Plotly.newPlot(plot, data, { ...layout, template }, { displayModeBar: false, responsive: true });
    await new Promise((resume) => setTimeout(resume));
  }
  document.body.dataset.drawn = "true";
}

function saveFigure({ save, format, label }) {
  const plot = document.getElementById(save);
  const picture = { data: plot.data, layout: { ...plot.layout } };
  let [width, height] = [plot.clientWidth, plot.clientHeight];
  if (plot.closest(".histograms")) {
    // On the page these share one key; alone, each needs its own.
    picture.layout.showlegend = true;
    [width, height] = [560, 300];
  }
  const filename = `${document.body.dataset.name} ${label}`.replace(/[^\p{L}\p{N}_+-]+/gu, "_");
  return Plotly.downloadImage(picture, { format, filename, width, height, scale: format === "png" ? 4 : 1 });
}

for (const button of document.querySelectorAll("[data-save]")) {
  button.addEventListener("click", () => saveFigure(button.dataset));
}
document.querySelector("details")?.addEventListener("toggle", drawFigures);
drawFigures();
