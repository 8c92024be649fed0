// The list of tasks. It holds one page, however large the log is.

import { h } from "./dom.js";
import { filters, forAPI, isNarrowed } from "./filters.js";
import { capital, count, number, shortID, shortNumber, timestamp, when } from "./format.js";
import { icon } from "./icons.js";
import { filter, listLink, taskLink, toList, toOnly } from "./place.js";
import { causes, clock, failedAgents, partState, sign, stateOf, stateWord, titleOf } from "./status.js";
import { runTimeline } from "./timeline.js";
import { readRun, readTasks } from "./views.js";

const pageSize = 100;

/** The last page read, which stays on show while another filter's is on its way. */
let shown = null;

export function list(now) {
  const query = filter();
  const { data, error } = readTasks([...forAPI(query), ["limit", pageSize]]);
  shown = data ?? (error?.status ? null : shown);
  return h("div.page",
    filters(),
    error?.status && h("p.notice", { role: "alert", "data-state": "failed" }, capital(error.message)),
    shown?.note && h("p.notice", { role: "status", "data-state": "pending" }, capital(shown.note)),
    query.has("run") && shown?.tasks.length > 0 && runTimeline(query.get("run"), null, now),
    shown && (shown.tasks.length > 0 ? [table(shown.tasks, query.get("group"), now), footer(shown, query)] : empty(shown, query)));
}

function table(tasks, groupBy, now) {
  const heading = { run: runHeading, session: sessionHeading }[groupBy];
  const rows = heading
    ? [...Map.groupBy(tasks, (task) => task[groupBy])].flatMap(([id, members]) => [heading(id, members), ...members.map((task) => row(task, now))])
    : tasks.map((task) => row(task, now));
  return h("div.card.tasks",
    h("div.row.head", { "aria-hidden": true },
      h("span.what", "Task"), h("span.kind", "Kind"), h("span.outcome", "Status"), h("span.elapsed", "Elapsed"), h("span.tokens", "Tokens"), h("span.started", "Started")),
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
    h("span.kind", icon(task.kind), task.kind),
    h("span.outcome", stateWord(state), task.settled && causes[task.end_cause] && h("span.cause", causes[task.end_cause].short)),
    h("span.elapsed", clock(task, now)),
    h("span.tokens", { title: number(task.usage?.tokens) }, shortNumber(task.usage?.tokens)),
    h("span.started", { title: timestamp(task.started_at) }, when(task.started_at, now)));
}

function runHeading(id) {
  const run = readRun(id).data;
  const labels = Object.entries(run?.labels ?? {}).map(([key, value]) => h("span.tag", `${key}=${value}`));
  return h("div.group", { key: id },
    h("b", "Run ", h("code", shortID(id))),
    h("bdi.note", [run?.input, run?.folder, run?.status].filter(Boolean).join(" · ")),
    labels,
    h("span.gap"),
    h("a", toOnly({ run: id }), "Timeline"));
}

function sessionHeading(id, members) {
  return h("div.group", { key: id },
    h("b", "Session ", h("code", shortID(id))),
    h("bdi.note", members[0].source),
    h("span.gap"),
    h("a", toOnly({ session: id, current: "true" }), "Current list"),
    h("a", toOnly({ session: id }), "Every task"));
}

function footer(page, query) {
  const turn = (token, text) => {
    const link = toList(listLink({ page: token }));
    const onclick = (event) => {
      event.target.closest(".panel").scrollTo(0, 0);
      link.onclick(event);
    };
    return h("a.button", { ...link, key: text, onclick }, text);
  };
  const first = !query.has("page");
  return h("div.footer",
    h("span", first && page.next ? `${number(page.tasks.length)} of ${count(page.total, "task")}` : count(page.tasks.length, first ? "task" : "more task")),
    hiddenLink(page),
    page.behind > 0 && h("span", `${count(page.behind, "event")} behind the log`),
    h("span.gap"),
    !first && turn("", "First page"),
    page.next && turn(page.next, "Next page"));
}

function hiddenLink({ hidden }) {
  return hidden > 0 && h("a", { ...toList(listLink({ all: "true" })), title: "Foreground tasks, ambient tasks and copies" }, `Show ${number(hidden)} hidden`);
}

function empty(page, query) {
  if (isNarrowed(query) || query.has("page") || page.hidden > 0) {
    return h("div.card.empty", h("h1", "No tasks match"), h("p", hiddenLink(page) || h("a", toOnly({}), "Clear the filter")));
  }
  return h("div.card.empty",
    h("h1", "No background tasks yet"),
    h("p", "Run an agent through tasklog, and its shells, subagents and workflows appear here as they start."),
    h("pre", 'tasklog run -- claude -p "Release it" --output-format stream-json --verbose'),
    h("p", "Or record output that you have saved:"),
    h("pre", "tasklog ingest out.jsonl"));
}
