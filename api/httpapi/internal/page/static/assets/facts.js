// A task's particulars, its parent and children, and its earlier lives.

import { h } from "./dom.js";
import { duration, number, shortID, timestamp } from "./format.js";
import { taskLink, toOnly } from "./place.js";
import { causes, clock, sign, stateOf, stateWord, titleOf } from "./status.js";
import { readTasks } from "./views.js";

export function facts(task) {
  const moved = Date.parse(task.backgrounded_at) - Date.parse(task.started_at);
  const code = (text) => text && h("code", text);
  const entries = [
    ["Type", [task.kind, task.native_type && task.native_type !== task.kind && ` (${task.native_type})`]],
    ["Runs in", task.ambient ? "the background, as housekeeping" : !task.background ? "the foreground" : moved >= 100 && `the background, moved after ${duration(moved)}`],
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
    ...Object.entries(task.details ?? {}),
    ["Aliases", code(task.aliases?.join(", "))],
    ["Copy of", task.same_as && h("a", { href: taskLink(task.same_as) }, code(task.same_as))],
    ["Session", h("a", { ...toOnly({ session: task.session }), title: task.session }, code(shortID(task.session)))],
    ["Run", h("a", { ...toOnly({ run: task.run }), title: task.run }, code(shortID(task.run)))],
    ["ID", code(task.id)],
  ];
  return h("section.card", { key: "facts" }, h("h2", "Details"),
    h("dl.facts", entries.map(([name, value]) => value && h("div", { key: name }, h("dt", name), h("dd", value)))));
}

export function family(task, now) {
  const inSession = (filter) => readTasks({ all: true, session: task.session, source: task.source, ...filter }).data;
  const parent = task.parent && inSession({ text: task.parent })?.tasks.find((other) => other.task_id === task.parent);
  const children = inSession({ parent: task.task_id });
  const relative = (other) => h("a.line", { key: other.id, href: taskLink(other.id) },
    sign(stateOf(other)), h("bdi.title", titleOf(other)), h("span.note", other.kind), stateWord(stateOf(other)), h("span.elapsed", clock(other, now)));
  return [
    task.parent && h("section.card", { key: "parent" }, h("h2", "Parent"), parent ? relative(parent) : h("p.line", h("code", task.parent))),
    children?.total > 0 && h("section.card", { key: "children" },
      h("h2", "Children", h("small", number(children.total))),
      children.tasks.map(relative),
      children.next && h("a.line", toOnly({ all: "true", session: task.session, source: task.source, parent: task.task_id }), "List them all")),
  ];
}

export function lives(task) {
  const life = (earlier, i) => h("details.life",
    h("summary.line",
      sign(earlier.status), h("span.title", `Life ${i + 1}`), h("bdi.note", (earlier.error || earlier.summary)?.slice(0, 300)),
      stateWord(earlier.status), h("span.elapsed", clock({ ...earlier, finished: true }))),
    previews([
      ["Started", timestamp(earlier.started_at)], ["Ended", timestamp(earlier.ended_at)], ["Inferred", causes[earlier.end_cause]?.long],
      ["Tokens", number(earlier.usage?.tokens)], ["Summary", earlier.summary], ["Error", earlier.error],
    ]));
  return task.earlier_lives && h("section.card", { key: "lives" }, h("h2", "Earlier lives"), task.earlier_lives.map(life));
}

/** What a disclosure opens on: names with their texts, less those that are empty. */
export function previews(entries) {
  return h("dl.previews", entries.map(([name, text]) => text && h("div", { key: name, "data-text": name }, h("dt", name), h("dd", { dir: "auto" }, text))));
}
