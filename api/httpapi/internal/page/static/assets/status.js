// @ts-nocheck
// How a task's view reads: its title, state and clock.

import { h } from "./dom.js";
import { capital, duration } from "./format.js";
import { icon } from "./icons.js";

export const titleOf = (task) => task.title || task.command || task.task_id;

/** An inferred end is not shown until it has settled: the result is usually milliseconds behind it. */
export const stateOf = (task) => (task.finished && !task.settled && task.end_cause !== "reported" ? "finishing" : task.status);

/** The state of a workflow's phase or agent, which is no more certain than that of its task. */
export const partState = (task, part) => (stateOf(task) === "finishing" && ["ended", "skipped"].includes(part.state) ? "finishing" : part.state);

/**
 * Counts the failed agents of a finished workflow, omitted ones too. A live workflow may yet retry them.
 * @param {object} task A task's view.
 * @returns {number}
 */
export function failedAgents(task) {
  if (!task.finished || !task.workflow) return 0;
  const { agents = [], failed_agents_omitted: omitted = 0 } = task.workflow;
  return omitted + agents.filter((agent) => agent.state === "failed").length;
}

export const causes = {
  dropped: { short: "dropped", long: "The agent dropped this task from its list of background tasks, and sent no result." },
  run_closed: { short: "run closed", long: "The agent's process exited, or its output ended, before this task reported a result." },
  run_lost: { short: "run lost", long: "The recorder stopped sending heartbeats, so its process is taken to be lost." },
  orphaned: { short: "orphaned", long: "This status is the guess of a resumed agent, which found the task left behind." },
};

/** Like Task.Elapsed in Go. The clock of a finished task stops at its end, or at the last sign of it. */
export function elapsed(task, now) {
  const [start, end] = [Date.parse(task.started_at), task.finished ? Date.parse(task.ended_at) : now];
  if (start && end) return Math.max(end - start, 0);
  const lastSign = Date.parse(task.last_event_at) - start;
  // The agent counts from the start of the first life.
  const reported = task.life > 1 ? null : task.usage?.duration_ms;
  return reported ?? (lastSign > 0 ? lastSign : null);
}

export const clock = (task, now) => duration(elapsed(task, now), !task.finished);

export const sign = (state) => h("span.sign", { "data-state": state, role: "img", "aria-label": state }, icon(state));

export const stateWord = (state) => h("span.state", { "data-state": state }, capital(state));

/** A bar with a piece for each state, as wide as its share. */
export function meter(states) {
  const pieces = [...Map.groupBy(states, (state) => state)];
  return h("span.meter", { "aria-hidden": true }, pieces.map(([state, all]) => h("i", { key: state, "data-state": state, style: { "flex-grow": all.length } })));
}
