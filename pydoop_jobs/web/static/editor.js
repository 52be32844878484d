import { ask } from "./server.js";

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

// Ace on a file that is saved as it is typed. Until it is saved, the text is kept in the tab.
export class Editor {
  constructor(element, completions) {
    this.element = element;
    this.name = element.dataset.name;
    this.version = element.dataset.version;
    this.saved = JSON.parse(element.dataset.text).replaceAll("\r\n", "\n");
    this.saving = Promise.resolve();
    const draft = JSON.parse(sessionStorage.getItem(this.name));
    this.ace = ace.edit(element.querySelector(".editor"), {
      value: draft?.text ?? this.saved,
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
    if (draft) {
      this.version = draft.version;
      this.save().catch(() => {});
    }
    this.ace.on("change", () => this.changed());
    element.querySelector(".mine").onclick = () => this.save(true).catch(() => {});
    element.querySelector(".theirs").onclick = () => {
      sessionStorage.removeItem(this.name);
      location.reload();
    };
  }

  optionsOfItsKind(completions) {
    if (this.element.matches(".typed")) {
      return { useSoftTabs: false, enableAutoIndent: false, behavioursEnabled: false, tabSize: 8, placeholder: "Type lines of input. The Tab key types a tab." };
    }
    const completers = [completer(completions)];
    const stacked = this.element.matches(":only-child") ? {} : { minLines: 10, maxLines: 500, autoScrollEditorIntoView: true };
    return { mode: "ace/mode/python", enableBasicAutocompletion: completers, enableLiveAutocompletion: completers, ...stacked };
  }

  get text() {
    return this.ace.getValue();
  }

  changed() {
    this.say("Not saved yet");
    clearTimeout(this.timer);
    this.timer = setTimeout(() => this.save().catch(() => {}), 400);
    this.keepDraft();
  }

  keepDraft() {
    if (this.text === this.saved) sessionStorage.removeItem(this.name);
    else sessionStorage.setItem(this.name, JSON.stringify({ text: this.text, version: this.version }));
  }

  // It also fails if the file has changed on disk alone, since a run would then use other code.
  save(overwrite = false) {
    this.saving = this.saving.catch(() => {}).then(async () => {
      const text = this.text;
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
      this.say(text === this.text ? "Saved" : "Not saved yet");
    });
    return this.saving;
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
