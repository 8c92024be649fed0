// The overview: what needs someone now, how each day went, and what fails and spends most.
// Every figure is a link to the list, with the filter that selects the tasks that it counts.

import { percent } from "./axis.js";
import { unavailable } from "./banners.js";
import { dayChart, lastDays } from "./days.js";
import { h } from "./dom.js";
import { taskLine } from "./facts.js";
import { count, dollars, duration, number, projectOf, shortNumber, spentTotal } from "./format.js";
import { overviewTab, toOnly } from "./place.js";
import { redrawNow } from "./redraw.js";
import { failedAgents } from "./status.js";
import { readStats, readTasks } from "./views.js";

/** @typedef {Record<string, string>} Filter */

/**
 * A way to count tokens. name is also that of the order of lists and totals.
 * @typedef {{name: string, title: string, noun: string, of: (group?: StatsGroup) => number | undefined}} Measure
 */

/** @type {Measure[]} */
const measures = [
  { name: "spent", title: "Spent", noun: "tokens spent", of: (group) => spentTotal(group?.spent) },
  { name: "tokens", title: "Reported", noun: "tokens reported", of: (group) => group?.tokens },
];

const periods = [["1", "Today"], ["7", "7 days"], ["30", "30 days"], ["90", "90 days"]];
const defaultPeriod = "30";
const stalledAfter = "10m";
const mostLines = 5;

/** The pieces of a day's column, from the bottom up. */
const outcomes = [
  { state: "failed", word: "failed", statuses: ["failed"] },
  { state: "ended", word: "ended", statuses: ["ended"] },
  { state: "stopped", word: "stopped", statuses: ["stopped"] },
  { state: "completed", word: "completed", statuses: ["completed"] },
  { state: "running", word: "live", statuses: ["pending", "running", "waiting", "paused"] },
];

/** @type {{by: string, title: string, label: (key: string) => string, filterOf: (key: string) => Filter}[]} */
const groupings = [
  { by: "title", title: "By title", label: (key) => key, filterOf: (title) => ({ title }) },
  // The dot leaves out the folders below, which are groups of their own.
  { by: "folder", title: "By project", label: projectOf, filterOf: (folder) => ({ folder: `${folder}/.` }) },
  { by: "source", title: "By source", label: (key) => key, filterOf: (source) => ({ source }) },
];

/** @param {number} now */
export function overview(now) {
  const period = periods.find(([days]) => days === overviewTab.settings.days)?.[0] ?? defaultPeriod;
  const days = lastDays(Number(period), now);
  const { data, error } = readStats({ by: "day", since: days[0].date, limit: "1000" });
  const available = measuresOf(data?.total);
  const measure = available.find(({ name }) => name === overviewTab.settings.measure) ?? available[0] ?? measures[0];
  const choices = measures.map(({ name, title }) => [name, `${title} tokens`]);
  return h("div.page.overview",
    h("h1.unseen", "Overview"),
    h("div.thirds", present(now)),
    h("div.heading", h("h2.part", "History"),
      available.length > 1 && setting("measure", "Tokens", choices, measure.name),
      setting("days", "Period", periods, period)),
    data ? history(data, days, measure, now) : unavailable("The totals", error));
}

/**
 * Returns the measures that a total has, the greatest first. Spent tokens are the fuller measure of a task, so if
 * they come to less, too few tasks have them.
 * @param {StatsGroup} [total]
 */
function measuresOf(total) {
  return measures.filter((measure) => measure.of(total) !== undefined).sort((a, b) => (b.of(total) ?? 0) - (a.of(total) ?? 0));
}

/**
 * @param {"days" | "measure"} name
 * @param {string} label
 * @param {string[][]} options Pairs of a value and its text.
 * @param {string} chosen
 */
function setting(name, label, options, chosen) {
  /** @param {string} value */
  const choose = (value) => {
    overviewTab.settings[name] = value;
    redrawNow();
  };
  return h("div.modes", { key: name, role: "group", "aria-label": label },
    options.map(([value, text]) => h("button", { key: value, "aria-pressed": value === chosen, onclick: () => choose(value) }, text)));
}

/** @param {number} now */
function present(now) {
  /** @param {Task} task */
  const project = (task) => projectOf(task.folder);
  /** @param {Task} task */
  const silence = (task) => (task.last_event_at ? `silent for ${duration(now - Date.parse(task.last_event_at), true)}` : "");
  return [
    // A task in the foreground needs its person just as much.
    taskCard({ title: "Waiting for a person", state: "waiting", filter: { status: "waiting", all: "true" }, none: "Nothing is waiting.", note: project }, now),
    taskCard({ title: "Stalled", state: "ended", filter: { silent_since: stalledAfter }, none: `No agent or workflow has been silent for ${stalledAfter}.`, note: silence }, now),
    taskCard({ title: "Running", state: "running", filter: { status: "running" }, none: "Nothing is running.", note: project }, now),
  ];
}

/**
 * Counts the tasks that pass a filter, and lists the latest.
 * @param {{title: string, state: string, filter: Filter, none: string, note: (task: Task) => string}} card
 * @param {number} now
 */
function taskCard({ title, state, filter, none, note }, now) {
  const { data, error } = readTasks({ ...filter, limit: mostLines });
  const total = data && h("a.total", { ...toOnly(filter), "data-state": data.total > 0 && state }, number(data.total));
  return h("section.card", { key: title, "data-card": title },
    h("h2", title, total),
    data?.tasks.map((task) => taskLine(task, note(task), now)),
    data?.next && h("a.line", toOnly(filter), `List all ${number(data.total)}`),
    !data?.tasks.length && remark(data ? none : null, error));
}

/**
 * The line in a card that has nothing to list.
 * @param {?string} text It is null if nothing has been read.
 * @param {?ReadError} error
 */
const remark = (text, error) => h("p.line.remark", text ?? (error ? `Not read: ${error.message}.` : "Loading…"));

/**
 * @param {Stats} stats By day.
 * @param {import("./days.js").Day[]} days
 * @param {Measure} measure
 * @param {number} now
 */
function history(stats, days, measure, now) {
  const period = { since: days[0].date };
  if (stats.total.tasks === 0) {
    return h("div.card.empty", h("h2", "No background task started in this period"), h("p", h("a", toOnly({}), "List every task")));
  }
  const byDate = new Map(stats.groups.map((group) => [group.key, group]));
  const failedWorkflows = {
    title: "Workflows with a failed agent",
    state: "failed",
    filter: { ...period, failed_agents: "true" },
    none: "None in this period.",
    /** @param {Task} task */
    note: (task) => `${count(task.workflow?.failed_agents_omitted ?? failedAgents(task), "agent")} failed`,
  };
  return [
    totals(stats, measure, period),
    days.length > 1 && h("div.halves", outcomeChart(days, byDate, stats.total, period), tokenChart(days, byDate, measure)),
    h("div.heading", h("h2.part", "Fails most often")),
    h("div.thirds", { key: "failures", "data-ranking": "failures" }, groupings.map((grouping) => ranking(grouping, {
      filter: { ...period, status: "failed" }, amountOf: (group) => group.tasks, format: number, state: "failed", none: "No failed task",
    }))),
    stats.total.failed_agents > 0 && taskCard(failedWorkflows, now),
    h("div.heading", h("h2.part", "Spends most", h("small", measureNote(stats.total, measure)))),
    h("div.thirds", { key: "spending", "data-ranking": "spending" }, groupings.map((grouping) => ranking(grouping, {
      filter: { ...period, sort: measure.name }, amountOf: measure.of, format: shortNumber, state: "running", none: "No task with tokens",
    }))),
  ];
}

/**
 * Says what a measure counts, and what it leaves out.
 * @param {StatsGroup} total
 * @param {Measure} measure
 */
function measureNote(total, measure) {
  if (measure.of(total) === undefined) return "";
  if (measure.name === "tokens") return "each task's latest reported figure, which may be only its last model call";
  const unknown = total.spent_unknown ? `, leaving out ${count(total.spent_unknown, "task")} with no exact figure` : "";
  return `tokens over all model calls${unknown}`;
}

/**
 * @param {Stats} stats
 * @param {Measure} measure
 * @param {Filter} period
 */
function totals({ total, cost_usd: cost }, measure, period) {
  /**
   * @param {string} name
   * @param {string} value
   * @param {Filter} filter
   * @param {string} [unit]
   */
  const figure = (name, value, filter, unit) =>
    value && h("div", { key: name, "data-figure": name }, h("dt", name), h("dd", h("a", toOnly({ ...period, ...filter }), value), unit && h("small", unit)));
  const rate = total.failure_rate ? `${Math.round(total.failure_rate * 100) || "<1"}% of finished` : "";
  return h("dl.card.figures",
    figure("Tasks", number(total.tasks), {}),
    figure("Completed", number(total.statuses.completed ?? 0), { status: "completed" }),
    figure("Failed", number(total.statuses.failed ?? 0), { status: "failed" }, rate),
    figure("Ended", number(total.statuses.ended ?? 0), { status: "ended" }, "outcome unknown"),
    figure("Failed agents", total.agents > 0 ? number(total.failed_agents) : "", { failed_agents: "true" }, `of ${number(total.agents)}`),
    figure(measure.title, shortNumber(measure.of(total)), { sort: measure.name }, "tokens"),
    figure("Cost of their runs", dollars(cost), { group: "run" }, "as reported"));
}

/**
 * @param {import("./days.js").Day[]} days
 * @param {Map<string | undefined, StatsGroup>} byDate
 * @param {StatsGroup} total
 * @param {Filter} period
 */
function outcomeChart(days, byDate, total, period) {
  /** @param {StatsGroup} [group] */
  const piecesOf = (group) => outcomes.map(({ state, word, statuses }) => {
    const amount = statuses.reduce((sum, status) => sum + (group?.statuses[status] ?? 0), 0);
    return { amount, state, text: `${number(amount)} ${word}`, filter: { status: statuses.join(",") } };
  });
  const legend = piecesOf(total).filter(({ amount }) => amount > 0);
  return h("section.card", { "data-chart": "outcomes" },
    h("h2", "Outcomes by day",
      h("span.legend", legend.map(({ state, text, filter }) => h("a", { ...toOnly({ ...period, ...filter }), key: state, "data-state": state }, text)))),
    dayChart(days, (day) => piecesOf(byDate.get(day.date))));
}

/**
 * @param {import("./days.js").Day[]} days
 * @param {Map<string | undefined, StatsGroup>} byDate
 * @param {Measure} measure
 */
function tokenChart(days, byDate, measure) {
  return h("section.card", { "data-chart": "tokens" },
    h("h2", "Tokens by day", h("small", `${measure.title.toLowerCase()}, by the day on which a task started`)),
    dayChart(days, (day) => {
      const amount = measure.of(byDate.get(day.date)) ?? 0;
      return [{ amount, state: "running", text: `${number(amount)} ${measure.noun}`, filter: { sort: measure.name } }];
    }));
}

/**
 * Lists the groups with the greatest amounts. Tasks that have no title or project are in no group.
 * @param {typeof groupings[number]} grouping
 * @param {{filter: Filter, amountOf: (group: StatsGroup) => number | undefined, format: (amount: number) => string, state: string, none: string}} options
 */
function ranking({ by, title, label, filterOf }, { filter, amountOf, format, state, none }) {
  const { data, error } = readStats({ ...filter, by, limit: String(mostLines) });
  const entries = (data?.groups ?? []).map((group) => ({ key: group.key ?? "", amount: amountOf(group) ?? 0 })).filter(({ key, amount }) => key && amount > 0);
  const hasOthers = data && (amountOf(data.total) ?? 0) > 0;
  return h("section.card", { key: by, "data-by": by },
    h("h2", title),
    entries.map(({ key, amount }) =>
      h("a.line.rank", { ...toOnly({ ...filter, ...filterOf(key) }), key, title: key },
        h("bdi.title", label(key)),
        h("span.share", h("i", { "data-state": state, style: { width: percent(amount / entries[0].amount) } })),
        h("span.amount", format(amount)))),
    entries.length === 0 && remark(data && `${none} ${hasOthers ? "has one" : "in this period"}.`, error));
}
