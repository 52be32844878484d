import { address, ask, make, one, root } from "./server.js";

// The pane that shows a job's latest run. The server knows the run, so it outlasts the page.
export class Run {
  // `ended` is given each final state, and whether this page saw the run going.
  constructor(job, ended) {
    Object.assign(this, { job, ended, isBusy: false });
    one("#stop").onclick = () => {
      this.isCancelled = true;
      ask(address("/run/stop", { job }), {}).catch((error) => this.refused(error));
    };
    one("#hide").onclick = () => (one("#run").hidden = true);
    one("#stages").addEventListener("click", ({ target }) => target.closest("button") && follow(target.closest("button")));
    one("#stages").addEventListener("keydown", moveByArrows);
    this.resumed = this.watch(false).catch((error) => this.refused(error));
  }

  show(state, output = "", { failed = false, busy = false } = {}) {
    one("#run").hidden = false;
    one("#state").textContent = state;
    one("#output").textContent = output;
    one("#output").className = failed ? "failed" : "";
    one("#output").scrollTop = one("#output").scrollHeight;
    one("#stop").hidden = !busy;
    one("#hide").hidden = busy;
    one("#links").replaceChildren();
    one("#stages").replaceChildren();
  }

  refused(error) {
    this.show("That did not work", error.message, { failed: true });
  }

  // `begin` starts the command, after anything that it must wait for.
  async start(begin) {
    if (this.isBusy) return;
    [this.isBusy, this.isCancelled] = [true, false];
    try {
      await this.resumed;
      this.show("Running…", "", { busy: true });
      await begin();
      if (this.isCancelled) await ask(address("/run/stop", { job: this.job }), {});
      await this.watch(true);
    } catch (error) {
      // Another tab has started it, so this one shows that run.
      if (error.status === 423) await this.watch(true).catch((later) => this.refused(later));
      else this.refused(error);
    } finally {
      this.isBusy = false;
    }
  }

  async watch(isNew) {
    let state;
    while ((state = await ask(address("/run", { job: this.job }))).status === null) {
      this.isBusy = isNew = true;
      this.show("Running…", `$ ${state.command}\n${state.output}\n${state.progress}`, { busy: true });
    }
    if (state.status === undefined) return;
    this.isBusy = false;
    this.showEnd(state);
    await this.ended(state, isNew);
  }

  showEnd({ status, stopped, output, failed_run: run, result: path, stages }) {
    const link = (textContent, href) => one("#links").append(make("a", { textContent, href: root + href }));
    if (status) this.show(stopped ? "Stopped" : "Failed", output, { failed: true });
    else this.show(stages ? "Tested without Hadoop" : "Done", output);
    if (run && status) link("Its report", address("/failure", { run }));
    if (path) link("The result", address("/result", { path }));
    one("#stages").innerHTML = stages ?? ""; // The server's template has escaped it.
  }
}

function follow(row) {
  const keys = JSON.parse(row.dataset.keys);
  for (const stage of row.closest(".step").querySelectorAll(".stage > div")) {
    for (const other of stage.querySelectorAll("button")) {
      other.ariaPressed = other === row || JSON.parse(other.dataset.keys).some((key) => keys.includes(key));
    }
    const first = stage.querySelector("[aria-pressed=true]");
    if (first && !stage.contains(row)) stage.scrollTop = first.offsetTop - 60;
  }
}

function moveByArrows(event) {
  const move = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (!move) return;
  event.preventDefault();
  const rows = [...event.target.parentElement.querySelectorAll("button")];
  rows[rows.indexOf(event.target) + move]?.focus();
}
