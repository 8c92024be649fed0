// @ts-nocheck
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
  const note = page.next ? `the latest ${number(page.tasks.length)} of ${number(page.total)} tasks` : count(page.tasks.length, "task");
  return taskTimeline(`Run ${shortID(run)}`, note, page.tasks, markedID, now);
}

/** Draws a list's tasks from its last, each with a bar for every life. */
export function taskTimeline(title, note, tasks, markedID, now) {
  const lane = (task) => ({ key: task.id, label: titleOf(task), bars: lifeBars(task, now), href: taskLink(task.id), marked: task.id === markedID });
  return timeline("run", title, note, [{ index: 0, lanes: tasks.toReversed().map(lane) }]);
}

export function lifeTimeline(task, now) {
  const lanes = lifeBars(task, now).map((bar, i) => ({ key: i, label: `Life ${i + 1}`, bars: [bar] }));
  return lanes.length > 1 && timeline("lives", "Lives", "", [{ index: 0, lanes }]);
}

function lifeBars(task, now) {
  const earlier = (task.earlier_lives ?? []).map((life) => ({ state: life.status, start: Date.parse(life.started_at), end: Date.parse(life.ended_at) }));
  const start = Date.parse(task.started_at);
  return [...earlier, { state: stateOf(task), start, end: start ? start + (elapsed(task, now) ?? 0) : Date.parse(task.ended_at) }];
}

export function agentTimeline(task, now) {
  // An agent that never reported its end is drawn up to the end of its workflow.
  const horizon = task.finished ? Date.parse(task.ended_at ?? task.last_event_at) : now;
  const lane = (agent) => {
    const start = Date.parse(agent.started_at);
    const end = agent.state === "running" || agent.duration_ms === undefined ? horizon : start + agent.duration_ms;
    const state = partState(task, agent);
    // A cached agent did not run. Its mark is where its result was taken from the cache.
    const bar = agent.cached ? { state, start: NaN, end: start || Date.parse(task.started_at) } : { state, start, end: start ? end : NaN };
    const waited = agent.cached ? {} : { queued: Date.parse(agent.queued_at), dequeued: start || end };
    return { key: agent.index, label: labelOf(agent), bars: [bar], cached: agent.cached, ...waited };
  };
  const groups = byPhase(task.workflow).filter((phase) => phase.agents.length > 0).map((phase) => ({ ...phase, lanes: phase.agents.map(lane) }));
  return groups.length > 0 && timeline("agents", "Agents by phase", "a thin line is time in the queue", groups, Date.parse(task.started_at));
}

function timeline(key, title, note, groups, origin = NaN) {
  const instants = groups.flatMap((group) => group.lanes.flatMap((lane) => [lane.queued, lane.dequeued, ...lane.bars.flatMap((bar) => [bar.start, bar.end])]));
  const axis = instants.some(Number.isFinite) && timeAxis([origin, ...instants]);
  const style = { "--longest": widthOf(groups.flatMap((group) => group.lanes.map((lane) => lane.label))) };
  return h("section.card", { key, "data-timeline": key }, h("h2", title, h("small", note)),
    axis
      ? h("div.timeline", { style }, axis.grid,
        groups.map((group) => h("div.lanes", { key: group.index }, group.title && h("h3", group.title), group.lanes.map((lane) => laneOf(lane, axis)))))
      : h("p.line.note", "The recording gives no times for these."));
}

/** A bar whose start is unknown is drawn as a mark at its end. */
function laneOf({ key, label, bars, queued, dequeued, cached, href, marked }, axis) {
  const between = (from, to) => ({ left: percent(axis.share(from)), width: percent(Math.max(axis.share(to) - axis.share(from), 0)) });
  const { state } = bars.at(-1);
  const lengths = bars.filter(({ start, end }) => start && end).map(({ start, end }) => Math.max(end - start, 0));
  const lasted = cached ? "cached" : lengths.length > 0 ? duration(lengths.reduce((a, b) => a + b), state === "running") : "";
  const drawBar = ({ state, start, end }) => (start > 0
    ? h("i.bar", { "data-state": state, style: between(start, end || start) })
    : end > 0 && h("i.mark", { "data-state": state, style: { left: percent(axis.share(end)) } }));
  return h(href ? "a.lane" : "div.lane", { key, href, "aria-current": marked || null, title: `${label}: ${state} ${lasted}` },
    h("bdi.title", label),
    h("span.track", { role: "img", "aria-label": bars.map((bar) => bar.state).join(", ") },
      dequeued > queued && h("i.wait", { style: between(queued, dequeued) }),
      bars.map(drawBar)),
    h("span.elapsed", lasted));
}
