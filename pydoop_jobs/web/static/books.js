import { Run } from "./run.js";
import { ask, one } from "./server.js";

// Some books may have been keyed even if the command failed.
async function ended(state, isNew) {
  if (!isNew) return (one("#run").hidden = !state.status);
  const page = new DOMParser().parseFromString(await (await fetch(location.href)).text(), "text/html");
  for (const part of ["#keyed", "#found"]) one(part).replaceWith(page.querySelector(part));
}

const run = new Run(one("#books").dataset.job, ended);

one("#books button").disabled = false;
one("#books").onsubmit = (event) => {
  event.preventDefault();
  const showProgress = (done) => run.show("Running…", `Uploading: ${Math.round(100 * done)}%`, { busy: true });
  run.start(() => ask("/books", new FormData(event.target), showProgress));
};
document.addEventListener("click", ({ target }) => target.id === "index" && run.start(() => ask("/books/index", {})));
