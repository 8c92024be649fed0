// @ts-nocheck
// The controls above the list. Each stands for a parameter of the address, named as in the API.

import { lastDays } from "./days.js";
import { h } from "./dom.js";
import { capital } from "./format.js";
import { icon } from "./icons.js";
import { filter, go, listLink, toOnly } from "./place.js";
import { redrawNow } from "./redraw.js";
import { now } from "./server.js";
import { readSources } from "./views.js";

const named = (...words) => words.map((word) => [word, capital(word)]);
const statuses = [
  ["pending,running,waiting,paused", "Live"],
  ["failed,ended", "Failed or ended"],
  ...named("pending", "running", "waiting", "paused", "completed", "failed", "stopped", "ended"),
];
/** The value of a period is its since and, after a slash, its until. */
const periods = [["today", "Today"], ["yesterday/today", "Yesterday"], ["1h", "Last hour"], ["24h", "Last 24 hours"], ["7d", "Last 7 days"], ["30d", "Last 30 days"]];

const switches = ["failed_agents", "current", "all"];
const rarer = ["source", "folder", "title", "session", "run", "parent", "label", "commit", "silent_since", "failed_agents", "current"];
const narrowing = ["text", "status", "kind", "since", "until", ...rarer];

/** Whether the user has opened the rarer filters. */
let moreShown = false;

/** Whether a parameter has an effect. A switch is on for the values that the API takes as true. */
const isSet = (query, name) => (switches.includes(name) ? /^(1|t|true)$/i.test(query.get(name)) : Boolean(query.get(name)?.trim()));

export const isNarrowed = (query) => narrowing.some((name) => isSet(query, name));

/** The parameters of the address that are for the API. Others may be anybody's. */
export function forAPI(query) {
  // The address may name these days, so that a bookmark moves on with them. The API takes only their dates.
  const [yesterday, today] = lastDays(2, now());
  const dates = new Map([["today", today.date], ["yesterday", yesterday.date]]);
  return [...query]
    .filter(([name]) => [...narrowing, "all", "sort", "page"].includes(name))
    .map(([name, value]) => [name, (["since", "until"].includes(name) && dates.get(value)) || value]);
}

const periodOf = (query) => (query.get("since") ?? "") + (query.get("until") ? `/${query.get("until")}` : "");

export function filters() {
  const query = filter();
  const hasOwnPeriod = periodOf(query) !== "" && !periods.some(([known]) => known === periodOf(query));
  const inUse = [...rarer, "all", ...(hasOwnPeriod ? ["since", "until"] : [])].filter((name) => isSet(query, name)).length;
  const toggle = () => {
    moreShown = !moreShown;
    redrawNow();
  };
  return h("div.filters", { role: "search" },
    h("div.controls",
      h("label.search", icon("search"),
        h("input", {
          id: "search", type: "search", placeholder: "Search tasks", "aria-label": "Search tasks", autocomplete: "off", value: query.get("text") ?? "",
          oninput: (event) => go(listLink({ text: event.target.value }), { replace: query.has("text") }),
        }),
        h("kbd", "/")),
      choice(query, "status", "Any status", statuses),
      choice(query, "kind", "Any kind", named("shell", "agent", "workflow", "tool", "other")),
      periodChoice(query),
      h("button", { "aria-expanded": moreShown, onclick: toggle }, "More", inUse > 0 && h("span.badge", inUse)),
      isNarrowed(query) && h("a.clear", toOnly({ group: query.get("group"), sort: query.get("sort"), all: query.get("all") }), "Clear"),
      h("span.gap"),
      choice(query, "group", "No groups", [["run", "By run"], ["session", "By session"]]),
      choice(query, "sort", "Newest first", [["spent", "Most spent"], ["tokens", "Most tokens"]])),
    (moreShown || inUse > 0) && h("div.controls.more", { "data-closed": !moreShown },
      sourceControl(query),
      field(query, "folder", "Project", "name or path"),
      field(query, "since", "Since", "YYYY-MM-DD"),
      field(query, "until", "Before", "YYYY-MM-DD"),
      field(query, "title", "Exact title", "", (text) => text),
      field(query, "session", "Session"),
      field(query, "run", "Run"),
      field(query, "parent", "Parent task"),
      field(query, "label", "Labels", "pr=12, ci=yes", (text) => text.split(",").map((label) => label.trim())),
      field(query, "commit", "Commit"),
      field(query, "silent_since", "Silent for", "10m"),
      h("div.checks", check(query, "failed_agents", "Failed agents"), check(query, "current", "Current list"), check(query, "all", "Hidden tasks"))));
}

/**
 * Returns a menu of the log's sources or, if there are more than a menu can hold, a field to type one into.
 * @param {URLSearchParams} query
 */
function sourceControl(query) {
  const { sources, total } = readSources().data ?? { sources: [], total: 0 };
  if (total > sources.length) return field(query, "source", "Source");
  const names = sources.map(({ name }) => name).sort();
  return h("label.field", { key: "source" }, h("span", "Source"), choice(query, "source", "Any source", names.map((name) => [name, name])));
}

function periodChoice(query) {
  const value = periodOf(query);
  const options = periods.some(([known]) => known === value) || value === "" ? periods : [...periods, [value, "Chosen dates"]];
  return menu("period", value, [["", "Any time"], ...options], (chosen) => {
    const [since, until] = chosen.split("/");
    go(listLink({ since, until }));
  });
}

function choice(query, name, none, options) {
  const value = query.getAll(name).join(",").replace(/^time$/, ""); // that order is the default
  const all = [["", none], ...options];
  if (!all.some(([known]) => known === value)) all.push([value, value]);
  return menu(name, value, all, (chosen) => go(listLink({ [name]: chosen })));
}

function menu(name, value, options, choose) {
  return h("select", { key: name, name, value, "aria-label": capital(name), "data-set": value !== "", onchange: (event) => choose(event.target.value) },
    options.map(([word, text]) => h("option", { key: word, value: word }, text)));
}

function field(query, name, label, example = "", parse = (text) => text.trim()) {
  return h("label.field", { key: name }, h("span", label),
    h("input", {
      name, placeholder: example, spellcheck: "false", value: query.getAll(name).join(", "), "data-set": isSet(query, name),
      onchange: (event) => go(listLink({ [name]: parse(event.target.value) })),
    }));
}

function check(query, name, text) {
  return h("label.check", { key: name },
    h("input", { type: "checkbox", name, checked: isSet(query, name), onchange: (event) => go(listLink({ [name]: event.target.checked && "true" })) }), text);
}
