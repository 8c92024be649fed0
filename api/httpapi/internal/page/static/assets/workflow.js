// @ts-nocheck
// A workflow's phases, each with every agent.

import { h } from "./dom.js";
import { previews } from "./facts.js";
import { duration, number, shortNumber, widthOf } from "./format.js";
import { icon } from "./icons.js";
import { meter, partState, sign, stateWord } from "./status.js";

export const labelOf = (agent) => agent.label || `agent ${agent.index}`;

/** Returns the phases with their agents. Agents of no known phase come last, in one without a state. */
export function byPhase(workflow) {
  const known = workflow?.phases ?? [];
  const indexes = new Set(known.map((phase) => phase.index));
  const agents = Map.groupBy(workflow?.agents ?? [], (agent) => (indexes.has(agent.phase) ? agent.phase : null));
  const all = known.map((phase) => ({ ...phase, title: phase.title || `Phase ${phase.index}`, agents: agents.get(phase.index) ?? [] }));
  return agents.has(null) ? [...all, { index: -1, title: "Agents", agents: agents.get(null) }] : all;
}

export function phases(task, now) {
  const style = { "--label": widthOf(task.workflow?.agents?.map(labelOf) ?? []) };
  return byPhase(task.workflow).map((phase) =>
    h("details.card.phase", { key: phase.index, open: true, style, "data-phase": phase.index },
      h("summary",
        icon("next"),
        h("bdi.title", phase.title),
        phase.state && stateWord(partState(task, phase)),
        h("span.gap"),
        progress(task, phase)),
      phase.agents.length > 0 && h("div.agent.head", { "aria-hidden": true },
        h("span.what", "Agent"), h("span.model", "Model"), h("span.state", "State"), h("span.attempt", "Attempt"), h("span.elapsed", "Time"), h("span.tokens", "Tokens")),
      phase.agents.map((agent) => keptRow(agent, partState(task, agent), now))));
}

function progress(task, { agents }) {
  const states = agents.map((agent) => partState(task, agent));
  return agents.length > 0 && [h("span.done", `${number(states.filter((state) => state === "done").length)} of ${number(agents.length)}`), meter(states)];
}

/** The phases at a glance, for a tree that is longer than the screen. Each leads to its agents. */
export function outline(task) {
  const all = byPhase(task.workflow);
  const goTo = (phase) => (event) => {
    const heading = event.target.closest(".panel").querySelector(`[data-phase="${phase.index}"]`);
    heading.scrollIntoView();
    heading.firstChild.focus({ preventScroll: true });
  };
  return all.length > 1 && task.workflow.agents?.length > 12 && h("section.card.outline", { key: "outline" }, h("h2", "Phases"),
    all.map((phase) => h("button.line", { key: phase.index, onclick: goTo(phase) },
      phase.state && sign(partState(task, phase)), h("bdi.title", phase.title), h("span.gap"), progress(task, phase))));
}

/** The rows of agents with no clock, so that a tick costs little in a tree of thousands. */
const rows = new WeakMap();

function keptRow(agent, state, now) {
  if (state === "running" || !rows.has(agent)) rows.set(agent, agentRow(agent, state, now));
  return rows.get(agent);
}

function agentRow(agent, state, now) {
  const ticking = agent.state === "running" && now - Date.parse(agent.started_at);
  const time = Number.isFinite(ticking) ? duration(Math.max(ticking, 0), true) : duration(agent.duration_ms);
  return h("details", { key: agent.index },
    h("summary.agent",
      sign(state),
      h("span.what", h("bdi.title", labelOf(agent)), h("bdi.note", agent.error || agent.result_preview || agent.prompt_preview)),
      h("span.model", agent.model),
      stateWord(state),
      h("span.attempt", { "data-retried": agent.attempt > 1 }, agent.cached ? "cached" : agent.attempt),
      h("span.elapsed", time),
      h("span.tokens", { title: number(agent.tokens) }, shortNumber(agent.tokens))),
    previews([
      ["Prompt", agent.prompt_preview], ["Result", agent.result_preview], ["Error", agent.error],
      ["Work", [agent.model, agent.attempt && `attempt ${agent.attempt}`, agent.tokens != null && `${number(agent.tokens)} tokens`,
        agent.tool_calls != null && `tool calls: ${number(agent.tool_calls)}`, agent.last_tool && `last tool: ${agent.last_tool}`].filter(Boolean).join(" · ")],
    ]));
}
