import { ask } from "./server.js";

// A box that saves its file as it is typed. Until it is saved, the text is kept in the tab.
export class Editor {
  constructor(element) {
    this.element = element;
    this.name = element.dataset.name;
    this.version = element.dataset.version;
    this.box = element.querySelector("textarea");
    this.numbers = element.querySelector(".numbers");
    this.saved = this.box.value;
    this.saving = Promise.resolve();
    const draft = JSON.parse(sessionStorage.getItem(this.name));
    if (draft) {
      [this.box.value, this.version] = [draft.text, draft.version];
      this.save().catch(() => {});
    }
    this.number();
    this.box.addEventListener("input", () => this.changed());
    this.box.addEventListener("scroll", () => (this.numbers.scrollTop = this.box.scrollTop));
    this.box.addEventListener("keydown", (event) => this.pressed(event));
    element.querySelector(".mine").onclick = () => this.save(true).catch(() => {});
    element.querySelector(".theirs").onclick = () => {
      sessionStorage.removeItem(this.name);
      location.reload();
    };
  }

  pressed(event) {
    const isCode = this.element.classList.contains("code");
    if (event.key === "Tab" && !event.shiftKey && !this.escaped) {
      this.type(event, isCode ? "    " : "\t");
    } else if (event.key === "Enter" && isCode && !event.ctrlKey && !event.metaKey) {
      const line = this.box.value.slice(0, this.box.selectionStart).split("\n").at(-1);
      this.type(event, "\n" + line.match(/^\s*/)[0] + (line.endsWith(":") ? "    " : ""));
    }
    this.escaped = event.key === "Escape";
  }

  type(event, text) {
    event.preventDefault();
    document.execCommand("insertText", false, text); // Nothing newer can be undone.
  }

  changed() {
    this.keepDraft();
    this.number();
    this.say("Not saved yet");
    clearTimeout(this.timer);
    this.timer = setTimeout(() => this.save().catch(() => {}), 400);
  }

  keepDraft() {
    if (this.box.value === this.saved) sessionStorage.removeItem(this.name);
    else sessionStorage.setItem(this.name, JSON.stringify({ text: this.box.value, version: this.version }));
  }

  // It also fails if the file has changed on disk alone, since a run would then use other code.
  save(overwrite = false) {
    this.saving = this.saving.catch(() => {}).then(async () => {
      const text = this.box.value;
      const conflict = this.element.querySelector(".conflict");
      try {
        ({ version: this.version } = await ask("/file", { name: this.name, text, version: this.version, overwrite }));
      } catch (error) {
        conflict.hidden = error.status !== 409;
        this.say(conflict.hidden ? `Not saved: ${error.message}` : "Not saved");
        throw error;
      }
      this.saved = text;
      conflict.hidden = true;
      this.keepDraft();
      this.say(text === this.box.value ? "Saved" : "Not saved yet");
    });
    return this.saving;
  }

  say(state) {
    this.element.querySelector(".saved").textContent = state;
  }

  number(marked) {
    const lines = this.box.value.split("\n").map((_, index) => {
      const number = document.createElement(index + 1 === marked ? "mark" : "span");
      number.textContent = `${index + 1}\n`;
      return number;
    });
    this.numbers.replaceChildren(...lines.slice(0, 20000));
    this.numbers.scrollTop = this.box.scrollTop;
  }

  pointAt(line) {
    const lines = this.box.value.split("\n");
    const start = lines.slice(0, line - 1).reduce((sum, each) => sum + each.length + 1, 0);
    this.box.focus({ preventScroll: true });
    this.box.setSelectionRange(start, start + (lines[line - 1] ?? "").length);
    this.box.scrollTop = Math.max(0, line - 5) * parseFloat(getComputedStyle(this.box).lineHeight);
    this.number(line);
  }
}
