// @ts-nocheck
// One task's tab.

import { unavailable } from "./banners.js";
import { changeList } from "./changes.js";
import { h } from "./dom.js";
import { facts, family, lives } from "./facts.js";
import { capital, duration, number, projectOf, spentTotal } from "./format.js";
import { icon } from "./icons.js";
import { outputPane } from "./output.js";
import { modes, toOnly } from "./place.js";
import { redrawNow } from "./redraw.js";
import { frame, isStepLoaded, slider, stepFailure, stepOf } from "./replay.js";
import { causes, clock, failedAgents, sign, stateOf, titleOf } from "./status.js";
import { stopButton, stopNotice } from "./stop.js";
import { agentTimeline, lifeTimeline, runTimeline } from "./timeline.js";
import { tokenChart } from "./tokens.js";
import { outline, phases } from "./workflow.js";

export function taskPanel(tab, { data: live, error }, now) {
  if (error?.status === 409) return ambiguousName(tab.name);
  if (error?.status === 404) return h("div.page", h("div.card.empty", h("h1", "No such task"), h("p", capital(error.message), ". It may have been pruned.")));
  if (!live) return h("div.page", unavailable("This task", error));
  const replaying = tab.mode === "replay";
  if (replaying || live.usage?.tokens > 0) tab.history.keepUp(live);
  const step = replaying ? stepOf(tab, live) : null;
  const [task, at] = step?.view ? [step.view, Date.parse(step.at)] : [live, now];

  return h("div.page.task",
    h("header.heading",
      h("div.names", h("h1", { dir: "auto", tabindex: titleOf(live).length > 80 && 0 }, titleOf(live)), h("p.sub", icon(live.kind), capital(live.kind), h("code", live.task_id), live.source,
        live.folder && h("a.project", { ...toOnly({ folder: live.folder }), title: live.folder }, projectOf(live.folder)))),
      h("div.actions", !replaying && stopButton(tab, live), copyLink(tab), modeButtons(tab))),
    stopNotice(tab, live),
    replaying && slider(tab),
    (replaying && stepFailure(tab)) || h("div.body", { "aria-busy": replaying && !isStepLoaded(tab) },
      step && !step.view ? [h("p.notice", { "data-state": "pending" }, "The task does not exist yet."), frame(step)] : body(tab, task, step, at)));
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

function body({ mode, history, output, viewBefore }, task, step, now) {
  // Beside a tree or a timeline the particulars are secondary. Otherwise they are most of the tab.
  const factsAside = mode === "timeline" || task.workflow?.agents?.length > 0;
  return [
    figures(task, mode === "replay" ? NaN : output.modifiedAt, now),
    ending(task),
    h("div.columns",
      h("div.main", mode === "timeline"
        ? [agentTimeline(task, now), lifeTimeline(task, now), runTimeline(task.run, task.id, now)]
        : [
          texts(task, mode === "overview" && output.hasText),
          phases(task, now),
          mode === "overview" && [family(task, now), outputPane(output, task)],
          lives(task),
          !factsAside && facts(task),
        ]),
      h("aside", { tabindex: 0, "aria-label": "More about the task" },
        step && frame(step, changeList(viewBefore, task)), mode !== "timeline" && outline(task), tokenChart(history, task, step?.seq, now), factsAside && facts(task))),
  ];
}

function modeButtons(tab) {
  const choose = (mode) => {
    tab.mode = mode;
    redrawNow();
  };
  return h("div.modes", { role: "group", "aria-label": "View" },
    modes.map((mode) => h("button", { name: mode, "aria-pressed": tab.mode === mode, onclick: () => choose(mode) }, capital(mode))));
}

function copyLink(tab) {
  const onclick = async () => {
    await navigator.clipboard.writeText(location.origin + location.pathname + tab.link);
    tab.copiedAt = Date.now();
    redrawNow();
  };
  // Browsers give the clipboard only to localhost and to HTTPS. The address bar has the link too.
  return navigator.clipboard && h("button", { onclick }, Date.now() - tab.copiedAt < 1500 ? "Copied" : "Copy link");
}

/** outputAt is when the task last wrote output, or NaN. A shell sends no progress, so only that shows it to be silent. */
function figures(task, outputAt, now) {
  const state = stateOf(task);
  const agents = task.workflow?.agents ?? [];
  const canTellSilence = !task.finished && (outputAt > 0 || !["shell", "tool"].includes(task.kind));
  const silence = canTellSilence && now - Math.max(Date.parse(task.last_event_at), outputAt || 0);
  const figure = (name, value, unit) => value && h("div", { key: name, "data-figure": name }, h("dt", name), h("dd", value, unit && h("small", unit)));
  return h("dl.card.figures",
    h("div.verdict", { "data-figure": "Status" }, h("dt", "Status"), h("dd", h("span.state", { "data-state": state }, sign(state), capital(state)), h("small", howKnown(task)))),
    figure("Elapsed", clock(task, now)),
    figure("Tokens", number(task.usage?.tokens)),
    figure("Spent", number(spentTotal(task.spent)), "in all calls"),
    figure("Tool uses", number(task.usage?.tool_uses)),
    figure("Agents done", agents.length > 0 && number(agents.filter((agent) => agent.state === "done").length), `of ${number(agents.length)}`),
    figure("Agents failed", failedAgents(task) > 0 && number(failedAgents(task))),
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

/** Whether a text may be too long for its box, which a keyboard must then be able to scroll. */
const mayScroll = (text) => text.length > 500 || text.split("\n").length > 12;

function texts(task, showsOutput) {
  // The summary of a command is the end of its output, unless its details say otherwise.
  const repeatsOutput = showsOutput && task.source === "exec" && !task.details?.summary_is;
  const running = task.workflow?.agents?.filter((agent) => agent.state === "running").map((agent) => agent.label) ?? [];
  const current = running.slice(0, 6).join(", ") + (running.length > 6 ? ` and ${running.length - 6} more` : "");
  const entries = [
    [task.workflow ? "Current agent" : "Activity", !task.finished && (current || task.activity)],
    ["Command", task.command],
    ["Prompt", task.life > 1 ? task.resume_prompt : task.prompt],
    ["Error", task.error],
    ["Summary", task.summary !== task.title && !repeatsOutput && task.summary],
  ].filter(([, text]) => text);
  return entries.length > 0 && h("dl.card.texts", entries.map(([name, text]) => h("div", { key: name, "data-text": name }, h("dt", name), h("dd", { dir: "auto", tabindex: mayScroll(text) && 0 }, text))));
}
