import { Editor } from "./editor.js";
import { Options } from "./options.js";
import { Run } from "./run.js";
import { address, ask, one } from "./server.js";

const { job } = one("#job").dataset;
const given = JSON.parse(one("#job").dataset.given);
const editors = [...document.querySelectorAll(".file")].map((element) => new Editor(element, given.completions));
const run = new Run(job, ended);
const options = new Options(job, given, (error) => run.refused(error));

function lacksInput() {
  const typed = editors.find((editor) => editor.element.matches(".typed"));
  return options.isTyped ? !typed.text : Object.values(options.options.inputs).some((chosen) => !chosen.length);
}

function ended({ inputs, places }, isNew) {
  if (!isNew) return;
  for (const [file, line] of places) {
    editors.find((editor) => `/${file}`.endsWith(`/${editor.name}`) || editor.name.endsWith(`/${file}`))?.mark(+line);
  }
  if (!inputs || options.options.runs_main) return;
  const areNew = options.rename(inputs);
  if (areNew || lacksInput()) {
    const named = `This job reads the inputs ${inputs.map((name) => `“${name}”`).join(" and ")}: choose a file for each.`;
    run.refused(new Error(inputs.length ? named : "There is no input: type some lines, or choose a file."));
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
addEventListener("beforeunload", (event) => one("#uploading").hidden || event.preventDefault());
