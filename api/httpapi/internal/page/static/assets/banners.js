// What the page says about its server: that it is a demo, that it is away, or that something has not been read.

import { h } from "./dom.js";
import { feed } from "./feed.js";
import { capital, count } from "./format.js";
import { taskLink } from "./place.js";
import { server } from "./server.js";
import { failedAgents, sign, titleOf } from "./status.js";
import { readTasks } from "./views.js";

/** The lines under the bar. The one for an outage is always there, so that a screen reader announces its text. */
export function banner() {
  const isLost = feed.state === "lost";
  return [h("p.outage", { role: "status" }, isLost && outage()), server.isDemo && !isLost && feed.cursor && demo()];
}

function outage() {
  if (server.isDemo) {
    return [
      h("b", "The demo has ended. "),
      "Run ", h("code", "tasklog demo"), " to see it again, or ", h("code", "tasklog install"), " to record your own agents.",
    ];
  }
  return [
    h("b", "The connection is lost. "),
    "This is how things last stood. The page keeps trying. If tasklog was stopped, run ", h("code", "tasklog ui"), " to start it again.",
  ];
}

/** Says that this is a demo, and leads to what has gone wrong in it so far. */
function demo() {
  const tasks = readTasks({ limit: 20 }).data?.tasks ?? [];
  /** @param {Task} task */
  const failure = (task) => {
    const what = task.status === "failed" ? " failed" : failedAgents(task) > 0 && `: ${count(failedAgents(task), "agent")} failed`;
    return what && h("a", { key: task.id, href: taskLink(task.id) }, sign("failed"), titleOf(task) + what);
  };
  return h("section.demo", { "aria-label": "Demo" },
    h("p", h("b", "This is a demo. "), "It plays recordings of Claude Code."),
    tasks.map(failure));
}

/**
 * Stands in for something that has not been read yet, and says why. Drawing reads again, so it goes by itself.
 * @param {string} subject What is missing, as the start of a sentence.
 * @param {?ReadError} [error]
 */
export function unavailable(subject, error) {
  if (!error && feed.state !== "lost") return h("div.card.empty.loading", { role: "status" }, "Loading…");
  const reason = error?.status ? `${capital(error.message)}.` : "The server cannot be reached. The page will carry on when it is back.";
  return h("div.card.empty.unavailable", { role: "status" }, h("h2", `${subject} cannot be read`), h("p", reason));
}
