import { address, ask, make, one } from "./server.js";

const UNNAMED = "";

// A job's inputs, side files and settings, which are saved beside it at each change.
export class Options {
  constructor(job, { options, version, files, folders }, refused, { linkTo, moved }) {
    Object.assign(this, { job, options, version, files, folders, refused, linkTo, moved });
    this.inHdfs = {};
    this.waiting = Promise.resolve(); // Uploads and saves, one after the other.
    for (const field of document.querySelectorAll("[data-option]")) {
      const { option } = field.dataset;
      const property = field.type === "checkbox" ? "checked" : "value";
      field[property] = options[option];
      field.oninput = () => this.save(() => (this.options[option] = field[property]));
    }
    for (const choice of document.getElementsByName("source")) {
      choice.oninput = () => this.save(() => (this.options.is_typed = choice.value === "typed"));
    }
    this.draw();
    if (Object.values(options.inputs).flat().some((name) => name.startsWith("hdfs:"))) this.offerHdfs();
  }

  inTurn(work) {
    const turn = (this.waiting = this.waiting.catch(() => {}).then(work));
    turn.catch((error) => {
      if (this.waiting === turn) this.waiting = Promise.resolve();
      this.refused(error);
    });
  }

  save(change) {
    change();
    this.draw();
    this.inTurn(() => this.send());
  }

  async send() {
    const { job, options, version } = this;
    ({ version: this.version } = await ask(address("/options", { job }), { options, version }));
  }

  // A run waits for this, and does not start if an upload fails meanwhile.
  async settled() {
    await this.waiting;
    this.inTurn(() => this.send()); // It fails if they are no longer what this page shows.
    await this.waiting;
  }

  get names() {
    return Object.keys(this.options.inputs).filter((name) => name !== UNNAMED);
  }

  get isTyped() {
    return this.options.is_typed && !this.names.length;
  }

  // Takes the names of the inputs that the job's code has now. False if they are as before.
  rename(names) {
    if (String([...names].sort()) === String(this.names.sort())) return false;
    const { inputs } = this.options;
    const gone = this.names.filter((name) => !names.includes(name)).map((name) => inputs[name]);
    const isMended = gone.length === 1 && names.filter((name) => !inputs[name]).length === 1;
    const entries = (names.length ? names : [UNNAMED]).map((name) => [name, inputs[name] ?? (isMended ? gone[0] : [])]);
    this.save(() => (this.options.inputs = Object.fromEntries(entries)));
    return true;
  }

  // HDFS may have to start, so it is asked only once the user shows an interest.
  offerHdfs() {
    this.asking ??= ask("/offered").then((found) => {
      this.inHdfs = found;
      for (const select of document.querySelectorAll(".picker select")) select.append(...this.groups(found));
      for (const label of document.querySelectorAll(".picker li span")) label.textContent = this.label(label.title);
    }, this.refused);
  }

  label(name) {
    return Object.values(this.inHdfs).flat().find(([path]) => path === name)?.[1] ?? name;
  }

  groups(byKind) {
    const options = (entries) => entries.map(([value, text]) => new Option(text, value));
    const filled = Object.entries(byKind).filter(([, entries]) => entries.length);
    return filled.map(([label, entries]) => make("optgroup", { label }, ...options(entries)));
  }

  draw() {
    const { inputs, side_files: sideFiles } = this.options;
    one("#given").hidden = this.options.runs_main;
    one("#source").hidden = this.names.length > 0;
    one(`[name=source][value=${this.isTyped ? "typed" : "files"}]`).checked = true;
    one(".typed").hidden = !this.isTyped;
    const pickers = Object.entries(inputs).map(([name, chosen]) => this.picker(name ? `Input “${name}”` : "Input", chosen));
    one("#inputs").replaceChildren(...(this.isTyped ? [] : pickers));
    one("#side-files").replaceChildren(this.picker("Side files", sideFiles));
    one("#files").replaceChildren(...this.files.map((name) => this.fileRow(name)));
  }

  picker(title, chosen) {
    const add = (name) => chosen.includes(name) || chosen.push(name);
    const items = chosen.map((name) => {
      const onclick = () => this.save(() => chosen.splice(chosen.indexOf(name), 1));
      const drop = make("button", { type: "button", ariaLabel: `Do not use ${name}`, onclick }, "×");
      return make("li", {}, make("span", { title: name }, this.label(name)), drop);
    });
    const here = [...this.folders.map((name) => [name, `${name}/`]), ...this.files.map((name) => [name, name])];
    const choices = this.groups({ "In the job's folder": here, ...this.inHdfs });
    const select = make("select", { ariaLabel: `${title}: choose` }, new Option("Choose…", ""), ...choices);
    select.onchange = () => select.value && this.save(() => add(select.value));
    select.onfocus = select.onpointerenter = () => this.offerHdfs();
    const upload = make("input", { type: "file", multiple: true, ariaLabel: `${title}: upload` });
    upload.onchange = () => [...upload.files].forEach((file) => this.inTurn(() => this.upload(file, add)));
    const controls = make("p", { className: "row" }, select, make("label", { className: "button" }, "Upload", upload));
    return make("fieldset", { className: "picker" }, make("legend", {}, title), make("ul", {}, ...items), controls);
  }

  async upload(file, add) {
    const isKnown = this.files.includes(file.name);
    if (isKnown && !confirm(`Replace ${file.name} in the job's folder?`)) return this.draw();
    const sent = new FormData();
    sent.append("file", file);
    one("#uploading span").textContent = `Uploading ${file.name}`;
    one("#uploading").hidden = false;
    try {
      const to = address("/upload", { job: this.job, ...(isKnown && { replace: 1 }) });
      ({ files: this.files, folders: this.folders } = await ask(to, sent, (done) => (one("#uploading progress").value = done)));
      add(file.name);
      await this.send();
    } finally {
      one("#uploading").hidden = true;
      this.draw();
    }
  }

  fileRow(name) {
    const move = (fields) =>
      this.inTurn(async () => {
        await ask(address("/file/move", { job: this.job }), { name, ...fields });
        await this.moved();
      });
    const rename = () => {
      const given = prompt(`A new name for ${name}`, name.split("/").at(-1));
      if (given) move({ new: given });
    };
    const button = (verb, onclick) => make("button", { type: "button", className: "small", ariaLabel: `${verb} ${name}`, onclick }, verb);
    return make("li", { className: "row" }, make("a", { href: this.linkTo(name), ariaLabel: `Open ${name}` }, name), button("Rename", rename), button("Delete", () => confirm(`Delete ${name}?`) && move({})));
  }
}
