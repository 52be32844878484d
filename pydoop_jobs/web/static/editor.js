import { address, ask, make, url } from "./server.js";

const isDark = matchMedia("(prefers-color-scheme: dark)");

// Offers what may follow `context.`, from the names and their explanations.
function completer(offered) {
  return {
    triggerCharacters: ["."],
    getCompletions(editor, session, { row, column }, prefix, answer) {
      const isAsked = /\b(context|ctx)\.\w*$/.test(session.getLine(row).slice(0, column));
      answer(null, isAsked ? Object.entries(offered).map(([value, docText]) => ({ value, docText })) : []);
    },
  };
}

// Ace on a file that is saved as it is typed.
export class Editor {
  constructor(element, completions) {
    this.element = element;
    this.name = element.dataset.name;
    this.version = element.dataset.version;
    this.saved = JSON.parse(element.dataset.text).replaceAll("\r\n", "\n");
    this.saving = Promise.resolve();
    this.ace = ace.edit(element.querySelector(".editor"), {
      value: this.saved,
      newLineMode: "unix",
      fontSize: 13,
      showPrintMargin: false,
      enableKeyboardAccessibility: true,
      ...this.optionsOfItsKind(completions),
    });
    this.ace.textInput.getElement().ariaLabel = this.name;
    const dress = () => this.ace.setTheme(isDark.matches ? "ace/theme/tomorrow_night" : "ace/theme/chrome");
    isDark.addEventListener("change", dress);
    dress();
    this.ace.on("change", () => this.changed());
    element.querySelector(".mine").onclick = () => this.save(true).catch(() => {});
    element.querySelector(".theirs").onclick = () => this.loadTheirs().catch((error) => this.say(error.message));
    element.querySelector(".rescue button").onclick = () =>
      make("a", { href: URL.createObjectURL(new Blob([this.text])), download: this.name.split("/").at(-1) }).click();
  }

  optionsOfItsKind(completions) {
    if (this.element.matches(".typed")) {
      return { useSoftTabs: false, enableAutoIndent: false, behavioursEnabled: false, tabSize: 8, placeholder: "Type lines of input. The Tab key types a tab." };
    }
    const completers = [completer(completions)];
    const stacked = this.element.matches(":only-child") ? {} : { minLines: 10, maxLines: 500, autoScrollEditorIntoView: true };
    return { mode: this.name.endsWith(".py") ? "ace/mode/python" : undefined, enableBasicAutocompletion: completers, enableLiveAutocompletion: completers, ...stacked };
  }

  get text() {
    return this.ace.getValue();
  }

  changed() {
    this.say("Not saved yet");
    clearTimeout(this.timer);
    this.timer = setTimeout(() => this.save().catch(() => {}), 400);
  }

  get isSaved() {
    return this.text === this.saved;
  }

  request(more) {
    return { name: this.name, text: this.text, version: this.version, overwrite: false, ...more };
  }

  // It also fails if the file has changed on disk alone, since a run would then use other code.
  save(overwrite = false) {
    this.saving = this.saving.catch(() => {}).then(async () => {
      const request = this.request({ overwrite });
      const answer = await ask("/file", request).catch((error) => this.failed(error));
      [this.version, this.saved] = [answer.version, request.text];
      this.element.querySelector("b").textContent = answer.name;
      this.element.querySelector(".conflict").hidden = this.element.querySelector(".rescue").hidden = true;
      const isDeleted = answer.name.startsWith(".deleted/");
      this.say(!this.isSaved ? "Not saved yet" : isDeleted ? "Saved, but deleted: Undo is on the Jobs page" : "Saved");
    });
    return this.saving;
  }

  async failed(error) {
    const isConflict = error.status === 409;
    if (isConflict) {
      this.theirs = await ask(address("/file", { name: this.name }));
      this.element.querySelector(".conflict pre").textContent = this.theirs.text;
    }
    this.element.querySelector(".conflict").hidden = !isConflict;
    this.element.querySelector(".rescue").hidden = isConflict || this.isSaved;
    this.say(isConflict ? "Not saved" : `Not saved: ${error.message}`);
    throw error;
  }

  // The server keeps our text for Undo as it refuses it. Ctrl+Z brings it back too.
  async loadTheirs() {
    await ask("/file", this.request({ is_leaving: true })).catch((error) => {
      if (error.status !== 409) throw error;
    });
    [this.version, this.saved] = [this.theirs.version, this.theirs.text.replaceAll("\r\n", "\n")];
    this.ace.setValue(this.saved, -1);
    await this.save();
  }

  // A beacon outlives the page, but it has no answer, so the browser also asks before it goes.
  saveOnLeaving() {
    const body = new Blob([JSON.stringify(this.request({ is_leaving: true }))], { type: "application/json" });
    if (!this.isSaved) navigator.sendBeacon(url("/file"), body);
  }

  say(state) {
    this.element.querySelector(".saved").textContent = state;
  }

  // Marks a faulty line, or with none takes the mark away. The user may be typing, so the cursor stays.
  mark(line) {
    const { session } = this.ace;
    session.removeMarker(this.marker);
    session.setAnnotations(line ? [{ row: line - 1, type: "error", text: "The job failed here" }] : []);
    if (!line) return;
    this.marker = session.addMarker(new ace.Range(line - 1, 0, line - 1, 1), "faulty", "fullLine");
    if (!this.ace.isFocused()) this.ace.scrollToLine(line - 1, true);
  }
}
