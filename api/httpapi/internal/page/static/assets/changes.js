// What a task's events did: the marks on the replay's slider, and the difference that one event made.

import { h } from "./dom.js";
import { capital, count, number, spentTotal, timestamp } from "./format.js";
import { partState, stateOf } from "./status.js";
import { labelOf } from "./workflow.js";

/** @typedef {{position: number, state: string, text: string}} Mark */

/** The slider has room for this many marks of each kind. */
const mostMarks = 100;
const finishedStatuses = ["completed", "failed", "stopped", "ended"];

/** @type {WeakMap<EventOutline[], Mark[]>} */
const knownMarks = new WeakMap();

/**
 * Returns, in order, the events at which the task's status changed or one of its agents failed.
 * @param {EventOutline[]} events
 */
export function marksOf(events) {
  const marks = knownMarks.get(events) ?? findMarks(events);
  knownMarks.set(events, marks);
  return marks;
}

/** @param {EventOutline[]} events */
function findMarks(events) {
  /** @type {Mark[]} */
  const marks = [];
  events.forEach(({ status, failed_agents: failedAgents = 0 }, position) => {
    const before = events[position - 1];
    const newlyFailed = failedAgents - (before?.failed_agents ?? 0);
    const hasNewStatus = status && before?.status && status !== before.status;
    // An inferred end that a result then replaced was never the outcome.
    if (hasNewStatus && finishedStatuses.includes(status) && marks.at(-1)?.state === "ended") marks.pop();
    if (newlyFailed > 0) marks.push({ position, state: "failed", text: `${count(newlyFailed, "agent")} failed` });
    else if (hasNewStatus) marks.push({ position, state: status, text: status });
  });
  const byPlace = Map.groupBy(marks, (mark) => `${Math.floor((mark.position / events.length) * mostMarks)} ${mark.state === "failed"}`);
  return [...byPlace.values()].map(([first]) => first);
}

/** @typedef {{name: string, text: string, state?: string}} Change */

const mostChanges = 12;
const longestText = 300;

/** @type {[string, (task: Task) => string][]} Short values, which are shown as they were and as they are. */
const figures = [
  ["Status", (task) => stateOf(task)],
  ["Life", (task) => number(task.life)],
  ["Runs in", (task) => (task.background ? "the background" : "the foreground")],
  ["Exit code", (task) => task.exit_code?.toString() ?? ""],
  ["Tokens", (task) => number(task.usage?.tokens)],
  ["Spent", (task) => number(spentTotal(task.spent))],
  ["Tool uses", (task) => number(task.usage?.tool_uses)],
];

/** @type {[string, (task: Task) => string | undefined][]} Texts, of which only the new one is shown. */
const texts = [
  ["Error", (task) => task.error],
  ["Summary", (task) => task.summary],
  ["Title", (task) => task.title],
  ["Command", (task) => task.command],
  ["Prompt", (task) => task.resume_prompt ?? task.prompt],
  ["Activity", (task) => task.activity],
  ["Last tool", (task) => (task.workflow ? "" : task.last_tool)],
  ["Model", (task) => task.model],
  ["Output file", (task) => task.output_file],
  ["Stop asked", (task) => timestamp(task.stop_requested_at)],
  ["Outcome", (task) => (task.settled ? "settled" : "")],
];

/**
 * @param {string | undefined} before
 * @param {string} after
 */
const arrow = (before, after) => (before ? `${before} → ${after || "unknown"}` : after);

/**
 * Lists what differs between two views of a task, with failures first.
 * @param {Task | null | undefined} before It is absent for the event that created the task.
 * @param {Task} after
 */
export function changeList(before, after) {
  const changes = [...taskChanges(before, after), ...treeChanges(before, after)];
  if (changes.length === 0) return h("p.changes", "It changed no status, figure or text.");
  changes.sort((a, b) => Number(b.state === "failed") - Number(a.state === "failed"));
  const rest = changes.length - mostChanges;
  /** @param {Change} change */
  const entry = ({ name, text, state }) =>
    h("div", { "data-state": state === "failed" && state }, h("dt", h("bdi", name)), h("dd", { dir: "auto" }, text.length > longestText ? `${text.slice(0, longestText)}…` : text));
  return h("dl.changes", changes.slice(0, mostChanges).map(entry), rest > 0 && entry({ name: "And", text: count(rest, "more change") }));
}

/**
 * @param {Task | null | undefined} before
 * @param {Task} after
 * @returns {Generator<Change>}
 */
function* taskChanges(before, after) {
  for (const [name, read] of figures) {
    const was = before ? read(before) : "";
    if (was !== read(after)) yield { name, text: capital(arrow(was, read(after))), state: name === "Status" ? after.status : undefined };
  }
  for (const [name, read] of texts) {
    const text = read(after);
    if (text && text !== (before && read(before))) yield { name, text, state: name === "Error" ? "failed" : undefined };
  }
}

/**
 * @param {Task | null | undefined} before
 * @param {Task} after
 * @returns {Generator<Change>}
 */
function* treeChanges(before, after) {
  const earlierPhases = new Map(before?.workflow?.phases?.map((phase) => [phase.index, partState(before, phase)]));
  for (const phase of after.workflow?.phases ?? []) {
    const was = earlierPhases.get(phase.index);
    const state = partState(after, phase);
    if (was !== state) yield { name: `Phase ${phase.title ?? phase.index}`, text: capital(arrow(was, state)) };
  }
  const earlierAgents = new Map(before?.workflow?.agents?.map((agent) => [agent.index, agent]));
  for (const agent of after.workflow?.agents ?? []) {
    const earlier = earlierAgents.get(agent.index);
    const was = before && earlier && partState(before, earlier);
    const state = partState(after, agent);
    const parts = [
      was !== state && arrow(was, state),
      earlier?.attempt && agent.attempt !== earlier.attempt && `attempt ${agent.attempt}`,
      agent.error !== earlier?.error && agent.error,
      agent.tokens && agent.tokens !== earlier?.tokens && `${number(agent.tokens)} tokens`,
      agent.last_tool && agent.last_tool !== earlier?.last_tool && `used ${agent.last_tool}`,
    ].filter(Boolean);
    if (parts.length > 0) yield { name: labelOf(agent), text: capital(parts.join(" · ")), state };
  }
}
