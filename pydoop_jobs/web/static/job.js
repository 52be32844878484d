import { Editor } from "./editor.js";
import { Options } from "./options.js";
import { Run } from "./run.js";
import { address, ask, make, one, url } from "./server.js";

const { job, home } = one("#job").dataset;
const given = JSON.parse(one("#job").dataset.given);
const editors = [...document.querySelectorAll(".file")].map((element) => new Editor(element, given.completions));
const run = new Run(job, ended);
const options = new Options(job, given, (error) => run.refused(error), { linkTo, moved });
const saveAll = () => Promise.allSettled(editors.filter((editor) => !editor.isSaved).map((editor) => editor.save()));

// The address of this page with one more file open. Its name is from the job's folder, unless `isWhole`.
function linkTo(name, { isWhole = false, line = "" } = {}) {
  const fields = new URLSearchParams({ job, line });
  const opened = [...editors.map((editor) => editor.name), ...(name ? [isWhole || !home ? name : `${home}/${name}`] : [])];
  opened.forEach((each) => fields.append("open", each));
  return url(`/edit?${fields}`);
}

// The page is loaded again, for its editors and its list of what can be undone.
async function moved(name) {
  await saveAll();
  location.href = linkTo(name, { isWhole: true });
}

function lacksInput() {
  const typed = editors.find((editor) => editor.element.matches(".typed"));
  return options.isTyped ? !typed.text : Object.values(options.options.inputs).some((chosen) => !chosen.length);
}

function ended({ inputs, places }, isNew) {
  for (const [file, line] of places) {
    const editor = editors.find((each) => each.name === file);
    const isAsked = new URLSearchParams(location.search).get("line") === String(line);
    if (isNew || isAsked) editor?.mark(+line);
    const href = linkTo(file, { isWhole: true, line });
    if (!editor) one("#links").append(make("a", { href }, `${file.split("/").at(-1)}, line ${line}`));
  }
  if (!isNew) return;
  if (!inputs || options.options.runs_main) return;
  const areNew = options.rename(inputs);
  if (areNew || lacksInput()) {
    const named = `This job reads the inputs ${inputs.map((name) => `“${name}”`).join(" and ")}: choose a file for each.`;
    if (lacksInput()) run.show("Choose the input", inputs.length ? named : "There is no input: type some lines, or choose a file.");
    else start("trace");
  }
}

const start = (task) =>
  run.start(async () => {
    await options.settled();
    await Promise.all(editors.map((editor) => editor.save()));
    editors.forEach((editor) => editor.mark());
    await ask(address(`/run/${task}`, { job }), {});
  });

Object.assign(one("#test"), { disabled: false, onclick: () => start("trace") });
Object.assign(one("#submit"), { disabled: false, onclick: () => start("submit") });
document.addEventListener("keydown", (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) start("trace");
});
one("#new-file").onclick = () => {
  const name = prompt("A name for the file, such as helper.py or stopwords.txt");
  if (name) options.inTurn(async () => moved((await ask(address("/file/new", { job }), { name })).name));
};

// A link waits until the text is saved. If that fails, or the page goes another way, the browser asks.
document.addEventListener("click", async (event) => {
  const link = event.target.closest("a[href]");
  if (!link || link.download || event.ctrlKey || event.metaKey || editors.every((editor) => editor.isSaved)) return;
  event.preventDefault();
  await saveAll();
  location.href = link.href;
});
addEventListener("beforeunload", (event) => {
  if (editors.some((editor) => !editor.isSaved) || !one("#uploading").hidden) event.preventDefault();
  saveAll();
});
addEventListener("pagehide", () => editors.forEach((editor) => editor.saveOnLeaving()));
