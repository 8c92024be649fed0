// @ts-nocheck
// A task's particulars, its parent and children, and its earlier lives.

import { h } from "./dom.js";
import { capital, duration, number, shortID, timestamp } from "./format.js";
import { listLink, taskLink, toList, toOnly } from "./place.js";
import { causes, clock, sign, stateOf, stateWord, titleOf } from "./status.js";
import { readTasks } from "./views.js";

/** Names for the keys of a task's details that do not read well as words. */
const detailNames = { summary_is: "Summary shows", pid: "Process", supervisor_pid: "Supervisor", timeout: "Time limit", output_loss: "Lost output" };

function spentInFull({ input, output, cache_read: read, cache_write: written }) {
  return `${number(input)} input, ${number(output)} output, ${number(read)} read from the cache, ${number(written)} written to it`;
}

export function facts(task) {
  const moved = Date.parse(task.backgrounded_at) - Date.parse(task.started_at);
  const code = (text) => text && h("code", text);
  const entries = [
    ["Type", [task.kind, task.native_type && task.native_type !== task.kind && ` (${task.native_type})`]],
    ["Runs in", task.ambient ? "the background, as housekeeping" : !task.background ? "the foreground" : moved >= 100 && `the background, moved after ${duration(moved)}`],
    ["Project", task.folder && h("a", toOnly({ folder: task.folder }), code(task.folder))],
    ["Commit", code([task.commit?.slice(0, 12), task.branch].filter(Boolean).join(" on "))],
    ["Machine", [task.user, task.host].filter(Boolean).join(" on ")],
    ["Labels", Object.entries(task.labels ?? {}).map(([key, value]) => `${key}=${value}`).join(", ")],
    ["Spent", task.spent && spentInFull(task.spent)],
    ["Workflow", task.workflow?.name],
    ["Model", task.model],
    ["Last tool", !task.workflow && task.last_tool],
    ["Started", timestamp(task.started_at)],
    ["Stop asked", timestamp(task.stop_requested_at)],
    ["Ended", timestamp(task.ended_at)],
    ["Agent's word", task.native_status !== task.status && task.native_status],
    ["Notice", task.notice_delivered !== undefined && `${task.notice_delivered ? "delivered" : "not delivered"} to the model`],
    ["Life", task.life > 1 && String(task.life)],
    ["Output file", code(task.output_file)],
    ...Object.entries(task.details ?? {}).map(([key, value]) => [detailNames[key] ?? capital(key.replaceAll("_", " ")), value]),
    ["Aliases", code(task.aliases?.join(", "))],
    ["Copy of", task.same_as && h("a", { href: taskLink(task.same_as) }, code(task.same_as))],
    ["Session", h("a", { ...toOnly({ session: task.session }), title: task.session }, code(shortID(task.session)))],
    ["Run", h("a", { ...toList(listLink({ run: task.run })), title: task.run }, code(shortID(task.run)))],
    ["ID", code(task.id)],
  ];
  return h("section.card", { key: "facts" }, h("h2", "Details"),
    h("dl.facts", entries.map(([name, value]) => value && h("div", { key: name }, h("dt", name), h("dd", value)))));
}

/** One task as a line in a card, with a note beside its title. */
export function taskLine(task, note, now) {
  return h("a.line", { key: task.id, href: taskLink(task.id) },
    sign(stateOf(task)), h("bdi.title", titleOf(task)), h("bdi.note", note), stateWord(stateOf(task)), h("span.elapsed", clock(task, now)));
}

/** A task's relatives are in its own session and source, except that a command of `exec` launches an agent with its own. */
export function family(task, now) {
  const own = { session: task.session, source: task.source };
  const parentIn = (scope) => readTasks({ all: true, text: task.parent, ...scope }).data?.tasks.find((other) => other.task_id === task.parent);
  const parent = task.parent && (parentIn(own) ?? parentIn({ source: "exec" }));
  const ofChildren = { all: "true", parent: task.task_id, ...(task.source === "exec" ? {} : own) };
  const children = readTasks(ofChildren).data;
  const relative = (other) => taskLine(other, other.kind, now);
  return [
    task.parent && h("section.card", { key: "parent" }, h("h2", "Parent"), parent ? relative(parent) : h("p.line", h("code", task.parent))),
    children?.total > 0 && h("section.card", { key: "children" },
      h("h2", "Children", h("small", number(children.total))),
      children.tasks.map(relative),
      children.next && h("a.line", toOnly(ofChildren), "List them all")),
  ];
}

export function lives(task) {
  const life = (earlier, i) => h("details.life", { key: i, open: task.earlier_lives.length <= 3 },
    h("summary.line",
      sign(earlier.status), h("span.title", `Life ${i + 1}`), h("bdi.note", (earlier.error || earlier.summary)?.slice(0, 300)),
      stateWord(earlier.status), h("span.elapsed", clock({ ...earlier, finished: true }))),
    previews([
      ["Started", timestamp(earlier.started_at)], ["Ended", timestamp(earlier.ended_at)], ["Inferred", causes[earlier.end_cause]?.long],
      ["Tokens", number(earlier.usage?.tokens)], ["Prompt", i === 0 ? task.prompt : earlier.resume_prompt], ["Summary", earlier.summary], ["Error", earlier.error],
    ]));
  return task.earlier_lives && h("section.card", { key: "lives" }, h("h2", "Earlier lives"), task.earlier_lives.map(life));
}

/** What a disclosure opens on: names with their texts, less those that are empty. */
export function previews(entries) {
  return h("dl.previews", entries.map(([name, text]) => text && h("div", { key: name, "data-text": name }, h("dt", name), h("dd", { dir: "auto" }, text))));
}
