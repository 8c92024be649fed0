// @ts-nocheck
// The Stop button. It only asks: the status changes when the agent reports that it has.

import { h } from "./dom.js";
import { feed } from "./feed.js";
import { focusWhenDrawn } from "./focus.js";
import { redrawNow } from "./redraw.js";
import { request, server, taskPath } from "./server.js";
import { titleOf } from "./status.js";

const timeToRead = 2500;

function become(tab, stopping, focus) {
  tab.stopping = stopping;
  if (focus) focusWhenDrawn(focus);
  redrawNow();
}

export function stopButton(tab, task) {
  const offline = feed.state === "lost";
  const onclick = () => tab.stopping !== "asking" && become(tab, "confirm", ".confirm .keep");
  return task.can_stop && h("button.stop", { onclick, disabled: offline, title: offline && "Stop needs the connection" }, tab.stopping === "asking" ? "Asking…" : "Stop");
}

/** The question that the button leads to, or the reason why the task was not stopped. */
export function stopNotice(tab, task) {
  const { stopping } = tab;
  const questionLapsed = stopping === "confirm" && (!task.can_stop || feed.state === "lost");
  const serverIsBack = stopping instanceof Error && !stopping.status && server.answeredAt > stopping.at && Date.now() - stopping.at > timeToRead;
  if (questionLapsed || serverIsBack || task.finished) tab.stopping = null;
  if (tab.stopping === "confirm") return question(tab, task);
  return tab.stopping instanceof Error && h("div.notice.confirm", { key: "failure", role: "alert", "data-state": "failed" },
    h("p", h("b", "Not stopped: "), stopping.message),
    h("button", { onclick: () => become(tab, null, ".stop") }, "Dismiss"));
}

/** The answer that stops the task is away from the Stop button and lacks the focus, so pressing twice does no harm. */
function question(tab, task) {
  const keep = () => become(tab, null, ".stop");
  const stop = (event) => {
    if (event.detail > 1) return; // the second click of a double click that began elsewhere
    become(tab, "asking", ".stop");
    request(`${taskPath(task.id)}/stop`, { method: "POST", signal: AbortSignal.timeout(30_000) })
      .then(() => become(tab, null), (error) => become(tab, Object.assign(error, { at: Date.now() })));
  };
  const onkeydown = (event) => {
    if (event.key !== "Escape") return;
    event.preventDefault();
    keep();
  };
  return h("div.notice.confirm", { key: "question", role: "alertdialog", "aria-label": "Stop this task?", "data-state": "failed", onkeydown },
    h("p", h("b", "Stop this task? "), h("bdi", titleOf(task).slice(0, 200))),
    h("button.keep", { onclick: keep }, "Keep it running"),
    h("button.danger", { onclick: stop }, "Stop the task"));
}
