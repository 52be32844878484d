// What any page may have.
import { address, ask, make, one, root } from "./server.js";

// A run goes on when its page is left, so every page shows it.
async function showRunning() {
  const here = one("[data-job]")?.dataset.job;
  const jobs = (await ask("/running").catch(() => [])).filter((job) => job !== here);
  const entries = jobs.flatMap((job) => [
    make("a", { href: root + (job.endsWith(".py") ? address("/edit", { job }) : "/books") }, `${job} is running`),
    make("button", { className: "small", onclick: () => ask(address("/run/stop", { job }), {}).then(showRunning) }, "Cancel"),
  ]);
  if (one("#running").dataset.jobs !== String(jobs)) one("#running").replaceChildren(...entries);
  one("#running").dataset.jobs = jobs;
}
showRunning();
setInterval(showRunning, 2000);

let lastSent = -Infinity;

// A form may first ask whether it is meant, or for a name.
document.addEventListener("submit", (event) => {
  const { sure, asks } = event.target.dataset;
  const { name } = event.target.elements;
  if (sure && !confirm(sure)) event.preventDefault();
  if (asks) {
    const given = prompt(asks, name.value);
    if (given) name.value = given;
    else event.preventDefault();
  }
  // The second click of a double click would send it again.
  if (event.target.method !== "post" || event.defaultPrevented) return;
  if (performance.now() - lastSent < 2000) event.preventDefault();
  else lastSent = performance.now();
});

for (const button of document.querySelectorAll("[data-line]")) {
  button.onclick = async () => {
    const row = button.closest("tr");
    const { cells } = await ask(`/result/line${location.search}&line=${button.dataset.line}`);
    row.replaceChildren(...cells.map((text) => make("td", {}, make("div", { className: "whole", tabIndex: 0 }, text))));
  };
}

one("#chart")?.decode().catch(() => one("#chart").remove());
