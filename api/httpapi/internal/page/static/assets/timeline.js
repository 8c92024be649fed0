// Timelines: of a run's tasks, and of a workflow's agents by phase.

import { percent, timeAxis } from "./axis.js";
import { h } from "./dom.js";
import { count, duration, number, shortID, widthOf } from "./format.js";
import { taskLink } from "./place.js";
import { elapsed, partState, stateOf, titleOf } from "./status.js";
import { readTasks } from "./views.js";
import { byPhase, labelOf } from "./workflow.js";

const mostTasks = 200;

export function runTimeline(run, markedID, now) {
  const page = readTasks({ all: true, run, limit: mostTasks }).data;
  if (!page) return null;
  const lanes = page.tasks.toReversed().map((task) => {
    const start = Date.parse(task.started_at);
    return { key: task.id, label: titleOf(task), state: stateOf(task), start, end: start + (elapsed(task, now) ?? 0), href: taskLink(task.id), marked: task.id === markedID };
  });
  const note = page.next ? `the latest ${number(lanes.length)} of ${number(page.total)} tasks` : count(lanes.length, "task");
  return timeline("run", `Run ${shortID(run)}`, note, [{ index: 0, lanes }]);
}

export function agentTimeline(task, now) {
  // An agent that never reported its end is drawn up to the end of its workflow.
  const horizon = task.finished ? Date.parse(task.ended_at ?? task.last_event_at) : now;
  const lane = (agent) => {
    const start = Date.parse(agent.started_at);
    const end = agent.state === "running" || agent.duration_ms === undefined ? horizon : start + agent.duration_ms;
    return { key: agent.index, label: labelOf(agent), state: partState(task, agent), queued: Date.parse(agent.queued_at), start, end: agent.cached && !start ? NaN : end };
  };
  const groups = byPhase(task.workflow).filter((phase) => phase.agents.length > 0).map((phase) => ({ ...phase, lanes: phase.agents.map(lane) }));
  return groups.length > 0 && timeline("agents", "Agents by phase", "a thin line is time in the queue", groups, Date.parse(task.started_at));
}

function timeline(key, title, note, groups, origin = NaN) {
  const instants = groups.flatMap((group) => group.lanes.flatMap((lane) => [lane.queued, lane.start, lane.end]));
  const axis = instants.some(Number.isFinite) && timeAxis([origin, ...instants]);
  const style = { "--longest": widthOf(groups.flatMap((group) => group.lanes.map((lane) => lane.label))) };
  return h("section.card", { key, "data-timeline": key }, h("h2", title, h("small", note)),
    axis
      ? h("div.timeline", { style }, axis.grid,
        groups.map((group) => h("div.lanes", { key: group.index }, group.title && h("h3", group.title), group.lanes.map((lane) => laneOf(lane, axis)))))
      : h("p.line.note", "The recording gives no times for these."));
}

function laneOf({ key, label, state, queued, start, end, href, marked }, axis) {
  const between = (from, to) => ({ left: percent(axis.share(from)), width: percent(Math.max(axis.share(to) - axis.share(from), 0)) });
  const lasted = start && end ? duration(Math.max(end - start, 0), state === "running") : "";
  return h(href ? "a.lane" : "div.lane", { key, href, "aria-current": marked || null, title: `${label}: ${state} ${lasted}` },
    h("bdi.title", label),
    h("span.track", { role: "img", "aria-label": state },
      queued > 0 && (start || end) > queued && h("i.wait", { style: between(queued, start || end) }),
      start > 0 && h("i.bar", { "data-state": state, style: between(start, end || start) })),
    h("span.elapsed", lasted));
}
