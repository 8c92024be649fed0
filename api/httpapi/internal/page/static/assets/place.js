// Where the user is: the filter (the address's query), the tab in front (its fragment) and the tabs
// that are open (this browser tab's storage). Only the user's own actions change any of it.

import { History } from "./history.js";
import { redrawNow } from "./redraw.js";

const tabsName = "tasklog.tabs";

class Tab {
  /** One of "overview", "timeline" and "replay". */
  mode = "overview";
  history = new History();
  /** The seq of the event that the slider is on, or null for the latest, and the last step loaded. */
  seq = null;
  step = null;
  /** What came of the Stop button: "confirm", "asking", or an Error. */
  stopping = null;
  copiedAt = 0;

  /** name is how the address names the task, and id is known once it has been read. */
  constructor(name) {
    this.name = this.id = name;
  }
}

export const tabs = JSON.parse(sessionStorage.getItem(tabsName) ?? "[]").map((name) => new Tab(name));

const fragment = () => new URLSearchParams(location.hash.slice(1));
const find = (name) => tabs.find((tab) => tab.name === name || tab.id === name);
const save = () => sessionStorage.setItem(tabsName, JSON.stringify(tabs.map((tab) => tab.id)));

export const filter = () => new URLSearchParams(location.search);

/** The tab in front, or undefined for the list. */
export const activeTab = () => find(fragment().get("task"));

export const taskLink = (name) => `#${new URLSearchParams({ task: name })}`;

/** Returns the ticket that the address carries, if any, and takes it out of the address and the history. */
export function takeTicket() {
  const rest = fragment();
  const ticket = rest.get("login");
  rest.delete("login");
  if (ticket !== null) history.replaceState(null, "", location.pathname + location.search + (rest.size ? `#${rest}` : ""));
  return ticket;
}

/** Opens a tab, behind the one in front. */
export function open(name) {
  if (name && !find(name)) tabs.push(new Tab(name));
  save();
}

/** Follows the address. */
export function arrive() {
  open(fragment().get("task"));
  redrawNow();
}

export function show(tab) {
  if (tab !== activeTab()) history.pushState(null, "", location.pathname + location.search + (tab ? taskLink(tab.id) : ""));
  arrive();
}

export function close(tab) {
  const [i, inFront] = [tabs.indexOf(tab), tab === activeTab()];
  if (inFront) show(tabs[i + 1] ?? tabs[i - 1]);
  tabs.splice(i, 1);
  arrive();
}

/** The address of the list with some parameters changed. An empty value removes one. */
export function listLink(changes, query = filter()) {
  query.delete("page");
  for (const [name, values] of Object.entries(changes)) {
    query.delete(name);
    for (const value of [values].flat().filter(Boolean)) query.append(name, value);
  }
  return location.pathname + (query.size ? `?${query}` : "");
}

export function go(link, { replace = false } = {}) {
  history[replace ? "replaceState" : "pushState"](null, "", link);
  arrive();
}

/** The props of a link to the list, which a plain click follows without loading the page again. */
export function toList(href) {
  return {
    href,
    onclick(event) {
      if (event.ctrlKey || event.metaKey || event.shiftKey) return;
      event.preventDefault();
      go(href);
    },
  };
}

/** Like toList, for the list with this filter alone. */
export const toOnly = (changes) => toList(listLink(changes, new URLSearchParams()));
