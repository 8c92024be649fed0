// @ts-nocheck
// The list of tasks. It holds one page, however large the log is.

import { unavailable } from "./banners.js";
import { h } from "./dom.js";
import { feed } from "./feed.js";
import { filters, forAPI, isNarrowed } from "./filters.js";
import { capital, count, number, projectOf, shortID, shortNumber, spentTotal, timestamp, when } from "./format.js";
import { holdRows } from "./hold.js";
import { icon } from "./icons.js";
import { pager } from "./pager.js";
import { filter, go, listLink, taskLink, toList, toOnly } from "./place.js";
import { causes, clock, failedAgents, partState, sign, stateOf, stateWord, titleOf } from "./status.js";
import { taskTimeline } from "./timeline.js";
import { readRun, readTasks } from "./views.js";

const pageSize = 100;

/** The last rows drawn, and when. They stay for a moment, dimmed and inert, so that typing a search does not flicker. */
let last = { rows: null, at: 0 };
const longestLinger = 700;

export function list(now) {
  const query = filter();
  const { data, error } = readTasks([...forAPI(query), ["limit", pageSize]]);
  if (data) last = { rows: rows(data, query, now), at: Date.now() };
  const lingers = !data && !error && feed.state !== "lost" && Date.now() - last.at < longestLinger;
  return h("div.page",
    h("h1.unseen", "Tasks"),
    filters(),
    error?.status && h("p.notice", { role: "alert", "data-state": "failed" }, capital(error.message)),
    data?.note && h("p.notice", { role: "status", "data-state": "pending" }, capital(data.note)),
    query.get("run") && runView(query),
    data || lingers
      ? h("div.rows", { id: "rows", inert: !data, "aria-busy": !data }, last.rows)
      : !error?.status && unavailable("These tasks", error));
}

function rows(fresh, query, now) {
  const { page, control } = holdRows(String(query), fresh);
  if (page.tasks.length === 0) return empty(page, query);
  const asTimeline = query.get("run") && query.get("show") === "timeline";
  return [
    control,
    asTimeline ? taskTimeline("Timeline", "", page.tasks, null, now) : table(page.tasks, query.get("group"), now),
    pager(page, query, hiddenLink(page)),
  ];
}

/** Chooses how the tasks of one run are shown. Both ways show the same tasks. */
function runView(query) {
  const asTimeline = query.get("show") === "timeline";
  const choice = (text, show) => h("button", { "aria-pressed": asTimeline === Boolean(show), onclick: () => go(listLink({ show })) }, text);
  return h("div.controls.run-view",
    h("b", "Run ", h("code", shortID(query.get("run")))),
    h("div.modes", { role: "group", "aria-label": "View" }, choice("List", ""), choice("Timeline", "timeline")));
}

function table(tasks, groupBy, now) {
  const heading = { run: runHeading, session: sessionHeading }[groupBy];
  const rows = heading
    ? [...Map.groupBy(tasks, (task) => task[groupBy])].flatMap(([id, members]) => [heading(id, members), ...members.map((task) => row(task, now))])
    : tasks.map((task) => row(task, now));
  return h("div.card.tasks",
    h("div.row.head", { "aria-hidden": true },
      h("span.what", "Task"), h("span.project", "Project"), h("span.kind", h("span", "Kind")), h("span.outcome", "Status"), h("span.elapsed", "Elapsed"),
      h("span.tokens", { title: "The latest figure that the agent reported" }, "Tokens"),
      h("span.spent", { title: "Tokens over all the task's model calls" }, "Spent"), h("span.started", "Started")),
    rows);
}

function row(task, now) {
  const state = stateOf(task);
  const note = task.finished ? (state === "finishing" ? "" : task.error || task.summary) : task.activity || task.command;
  const failed = failedAgents(task);
  const hiddenAs = task.same_as ? "copy" : task.ambient ? "ambient" : !task.background && "foreground";
  return h("a.row", { key: task.id, href: taskLink(task.id), "data-task": task.id },
    sign(state),
    h("span.what",
      h("bdi.title", { title: titleOf(task) }, titleOf(task)),
      hiddenAs && h("span.tag", hiddenAs),
      failed > 0 && h("span.state.failed-agents", { "data-state": "failed" }, `${count(failed, "agent")} failed`),
      task.workflow?.phases && h("span.pips", { "aria-hidden": true },
        task.workflow.phases.slice(0, 12).map((phase) => h("i", { "data-state": partState(task, phase), title: phase.title }))),
      note !== titleOf(task) && h("bdi.note", note?.slice(0, 300))),
    h("bdi.project", { title: task.folder }, projectOf(task.folder)),
    h("span.kind", { title: task.kind }, icon(task.kind), h("span", task.kind)),
    h("span.outcome", stateWord(state), task.settled && causes[task.end_cause] && h("span.cause", causes[task.end_cause].short)),
    h("span.elapsed", clock(task, now)),
    h("span.tokens", { title: number(task.usage?.tokens) }, shortNumber(task.usage?.tokens)),
    h("span.spent", { title: number(spentTotal(task.spent)) }, shortNumber(spentTotal(task.spent))),
    h("span.started", { title: timestamp(task.started_at) }, when(task.started_at ?? task.ended_at, now)));
}

function runHeading(id) {
  const run = readRun(id).data;
  const labels = Object.entries(run?.labels ?? {}).map(([key, value]) => h("span.tag", `${key}=${value}`));
  return h("div.group", { key: id },
    h("b", "Run ", h("code", shortID(id))),
    h("bdi.note", [run?.input, run?.folder, run?.status].filter(Boolean).join(" · ")),
    labels,
    h("span.gap"),
    h("a", toList(listLink({ run: id, show: "timeline" })), "Timeline"));
}

function sessionHeading(id, members) {
  return h("div.group", { key: id },
    h("b", "Session ", h("code", shortID(id))),
    h("bdi.note", members[0].source),
    h("span.gap"),
    h("a", toOnly({ session: id, current: "true" }), "Current list"),
    h("a", toOnly({ session: id }), "Every task"));
}

function hiddenLink({ hidden }) {
  return hidden > 0 && h("a", { ...toList(listLink({ all: "true" })), title: "Foreground tasks, ambient tasks and copies" }, `Show ${number(hidden)} hidden`);
}

function empty(page, query) {
  const onlyHidden = page.hidden > 0 && [
    h("p", `${count(page.hidden, "task")} ${page.hidden === 1 ? "is" : "are"} hidden. The list leaves out agents' housekeeping, copies, and what ran in the foreground, `,
      "such as a ", h("code", "tasklog exec"), " that ended before it was moved to the background."),
    h("p", hiddenLink(page)),
  ];
  if (isNarrowed(query) || query.has("page")) {
    return h("div.card.empty", h("h2", onlyHidden ? "Only hidden tasks match" : "No tasks match"), onlyHidden || h("p", h("a", toOnly({}), "Clear the filter")));
  }
  return h("div.card.empty",
    h("h2", "No background tasks yet"),
    onlyHidden,
    h("p", "Record this machine's agents, and their shells, subagents and workflows appear here as they start:"),
    h("pre", "tasklog install"),
    h("p", "Or record one run:"),
    h("pre", 'tasklog run -- claude -p "Release it" --output-format stream-json --verbose'),
    h("p", "To see the page at work without an agent:"),
    h("pre", "tasklog demo"));
}
