// The Stop button. It only asks: the status changes when the agent reports that it has.

import { h } from "./dom.js";
import { redrawNow } from "./redraw.js";
import { request, taskPath } from "./server.js";

export function stopButton(tab, task) {
  if (!task.can_stop) return null;
  const become = (stopping) => {
    tab.stopping = stopping;
    redrawNow();
  };
  const onclick = () => {
    if (tab.stopping === "asking") return;
    if (tab.stopping !== "confirm") return become("confirm");
    become("asking");
    request(`${taskPath(task.id)}/stop`, { method: "POST" }).then(() => become(null), become);
  };
  const onblur = () => {
    if (tab.stopping === "confirm") tab.stopping = null;
  };
  const text = { confirm: "Really stop?", asking: "Asking…" }[tab.stopping] ?? "Stop";
  return h("button.stop", { onclick, onblur, "data-armed": tab.stopping === "confirm" }, text);
}

export function stopFailure({ stopping }) {
  return stopping instanceof Error && h("p.notice", { key: "stop", role: "alert", "data-state": "failed" }, h("b", "Not stopped: "), stopping.message);
}
