// One task's tab.

import { h } from "./dom.js";
import { facts, family, lives } from "./facts.js";
import { capital, duration, number } from "./format.js";
import { icon } from "./icons.js";
import { taskLink, toOnly } from "./place.js";
import { redrawNow } from "./redraw.js";
import { frame, slider, stepOf } from "./replay.js";
import { causes, clock, sign, stateOf, titleOf } from "./status.js";
import { stopButton, stopFailure } from "./stop.js";
import { agentTimeline, runTimeline } from "./timeline.js";
import { tokenChart } from "./tokens.js";
import { outline, phases } from "./workflow.js";

export function taskPanel(tab, { data: live, error }, now) {
  if (error?.status === 409) return ambiguousName(tab.name);
  if (!live) {
    return error?.status && h("div.page", h("div.card.empty",
      h("h1", error.status === 404 ? "No such task" : "This task cannot be read"),
      h("p", capital(error.message), error.status === 404 && ". It may have been pruned.")));
  }
  const replaying = tab.mode === "replay";
  if (replaying || live.usage?.tokens > 0) tab.history.keepUp(live);
  const step = replaying ? stepOf(tab, live) : null;
  const [task, at] = step?.view ? [step.view, Date.parse(step.at)] : [live, now];

  return h("div.page.task",
    h("header.heading",
      h("div.names", h("h1", { dir: "auto" }, titleOf(live)), h("p.sub", icon(live.kind), capital(live.kind), h("code", live.task_id), live.source)),
      h("div.actions", !replaying && stopButton(tab, live), copyLink(tab), modes(tab))),
    !live.finished && stopFailure(tab),
    replaying && slider(tab),
    step && !step.view ? [h("p.notice", { "data-state": "pending" }, "The task does not exist yet."), frame(step)] : body(tab, task, step, at));
}

/**
 * Returns what a tab shows if its name fits several tasks.
 * @param {string} name
 */
function ambiguousName(name) {
  return h("div.page", h("div.card.empty",
    h("h1", "More than one task has this name"),
    h("p", h("a", toOnly({ text: name, all: "true", group: "session" }), "List them, newest first"))));
}

function body({ mode, history }, task, step, now) {
  // Beside a tree or a timeline the particulars are secondary. Otherwise they are most of the tab.
  const factsAside = mode === "timeline" || task.workflow?.agents?.length > 0;
  return [
    figures(task, now),
    ending(task),
    h("div.columns",
      h("div.main", mode === "timeline"
        ? [agentTimeline(task, now), runTimeline(task.run, task.id, now)]
        : [texts(task), phases(task, now), mode === "overview" && family(task, now), lives(task), !factsAside && facts(task)]),
      h("aside", step && frame(step), mode !== "timeline" && outline(task), tokenChart(history, task, step?.seq, now), factsAside && facts(task))),
  ];
}

function modes(tab) {
  const choose = (mode) => {
    tab.mode = mode;
    redrawNow();
  };
  return h("div.modes", { role: "group", "aria-label": "View" },
    ["overview", "timeline", "replay"].map((mode) => h("button", { name: mode, "aria-pressed": tab.mode === mode, onclick: () => choose(mode) }, capital(mode))));
}

function copyLink(tab) {
  const onclick = async () => {
    await navigator.clipboard.writeText(location.origin + location.pathname + taskLink(tab.id));
    tab.copiedAt = Date.now();
    redrawNow();
  };
  // Browsers give the clipboard only to localhost and to HTTPS. The address bar has the link too.
  return navigator.clipboard && h("button", { onclick }, Date.now() - tab.copiedAt < 1500 ? "Copied" : "Copy link");
}

function figures(task, now) {
  const state = stateOf(task);
  const agents = task.workflow?.agents ?? [];
  const silence = !task.finished && now - Date.parse(task.last_event_at);
  const figure = (name, value, unit) => value && h("div", { key: name, "data-figure": name }, h("dt", name), h("dd", value, unit && h("small", unit)));
  return h("dl.card.figures",
    h("div.verdict", { "data-figure": "Status" }, h("dt", "Status"), h("dd", h("span.state", { "data-state": state }, sign(state), capital(state)), h("small", howKnown(task)))),
    figure("Elapsed", clock(task, now)),
    figure("Tokens", number(task.usage?.tokens)),
    figure("Spent", task.spent && number(task.spent.input + task.spent.output + task.spent.cache_read + task.spent.cache_write), "tokens in all calls"),
    figure("Tool uses", number(task.usage?.tool_uses)),
    figure("Agents done", agents.length > 0 && number(agents.filter((agent) => agent.state === "done").length), `of ${number(agents.length)}`),
    figure("Exit code", task.exit_code?.toString()),
    figure("Silent for", Number.isFinite(silence) && duration(Math.max(silence, 0), true)));
}

function howKnown(task) {
  if (stateOf(task) === "finishing") return "awaiting its result";
  if (task.finished) return task.end_cause === "reported" ? "reported" : "inferred";
  return task.stop_requested_at ? "stop requested" : task.status === "waiting" && "for a person";
}

function ending(task) {
  const cause = task.settled && causes[task.end_cause];
  return cause && h("p.notice", { "data-state": "ended" },
    h("b", `${capital(task.status)}: ${cause.short}. `), cause.long, task.status === "ended" && " The outcome is unknown.");
}

function texts(task) {
  const running = task.workflow?.agents?.filter((agent) => agent.state === "running").map((agent) => agent.label) ?? [];
  const current = running.slice(0, 6).join(", ") + (running.length > 6 ? ` and ${running.length - 6} more` : "");
  const entries = [
    [task.workflow ? "Current agent" : "Activity", !task.finished && (current || task.activity)],
    ["Command", task.command],
    ["Error", task.error],
    ["Summary", task.summary !== task.title && task.summary],
  ].filter(([, text]) => text);
  return entries.length > 0 && h("dl.card.texts", entries.map(([name, text]) => h("div", { key: name, "data-text": name }, h("dt", name), h("dd", { dir: "auto" }, text))));
}
