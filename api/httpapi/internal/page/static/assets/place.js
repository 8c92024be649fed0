// @ts-nocheck
// Where the user is: the filter (the address's query), the tab in front and its view (the fragment) and the tabs
// that are open (this browser tab's storage). Only the user's own actions change any of it.

import { History } from "./history.js";
import { Output } from "./output.js";
import { redrawNow } from "./redraw.js";

const tabsName = "tasklog.tabs";

export const modes = ["overview", "timeline", "replay"];

class Tab {
  /** One of modes. */
  mode = "overview";
  history = new History();
  output = new Output();
  /** The seq of the event that the slider is on, or null for the latest. */
  seq = null;
  /** The last step loaded, and the view from before it. */
  step = null;
  viewBefore = null;
  /** What came of the Stop button: "confirm", "asking", or an Error. */
  stopping = null;
  copiedAt = 0;

  /** name is how the address names the task, and id is known once it has been read. */
  constructor(name) {
    this.name = this.id = name;
  }

  /** The fragment that brings the tab back as it is. */
  get link() {
    const parameters = new URLSearchParams({ task: this.id });
    if (this.mode !== "overview") parameters.set("view", this.mode);
    if (this.mode === "replay" && this.seq) parameters.set("event", this.seq);
    return `#${parameters}`;
  }

  /** Takes the view from the parameters of such a fragment. */
  adopt(parameters) {
    this.mode = modes.find((mode) => mode === parameters.get("view")) ?? "overview";
    this.seq = Number(parameters.get("event")) || this.seq;
  }
}

/** The tab of the overview, which is always open. An empty setting stands for its default. */
export const overviewTab = {
  name: "Overview",
  settings: { days: "", measure: "" },
  get link() {
    return `#${new URLSearchParams([["view", "overview"], ...Object.entries(this.settings).filter(([, value]) => value)])}`;
  },
  adopt(parameters) {
    for (const name in this.settings) this.settings[name] = parameters.get(name) ?? "";
  },
};

function restoreTab(saved) {
  // An earlier release saved only ids.
  const parameters = new URLSearchParams(saved.startsWith("#") ? saved.slice(1) : { task: saved });
  const tab = new Tab(parameters.get("task"));
  tab.adopt(parameters);
  return tab;
}

export const tabs = JSON.parse(sessionStorage.getItem(tabsName) ?? "[]").map(restoreTab);

const fragment = () => new URLSearchParams(location.hash.slice(1));
const find = (name) => tabs.find((tab) => tab.name === name || tab.id === name);
const save = () => sessionStorage.setItem(tabsName, JSON.stringify(tabs.map((tab) => tab.link)));

export const filter = () => new URLSearchParams(location.search);

/** The tab in front, or undefined for the list. */
export function activeTab() {
  const parameters = fragment();
  if (parameters.has("task")) return find(parameters.get("task"));
  return parameters.get("view") === "overview" ? overviewTab : undefined;
}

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

/** The fragment that the tab in front has taken its view from. */
let adopted = null;

/** Follows the address. */
export function arrive() {
  open(fragment().get("task"));
  activeTab()?.adopt(fragment());
  adopted = location.hash;
  redrawNow();
}

// Browsers refuse a page that rewrites its address too often, as a dragged slider would.
const rewritePause = 400;
let rewrittenAt = 0;

function rewriteFragment(link) {
  history.replaceState(null, "", location.pathname + location.search + link);
  adopted = location.hash;
  rewrittenAt = Date.now();
  save();
}

/** Brings the address into line with the view of the tab in front. It may wait for a later call. */
export function keepAddress() {
  const link = activeTab()?.link;
  const isOutdated = link && link !== location.hash && adopted === location.hash;
  if (isOutdated && Date.now() - rewrittenAt > rewritePause) rewriteFragment(link);
}

/** Gives a tab its task's id. If the task is open under another name, that tab takes this one's place and view. */
export function identify(tab, id) {
  if (tab.id === id) return;
  const twin = tabs.find((other) => other.id === id);
  const inFront = tab === activeTab();
  tab.id = id;
  if (twin) {
    tabs.splice(tabs.indexOf(tab), 1);
    if (inFront) twin.adopt(fragment());
  }
  if (inFront) rewriteFragment((twin ?? tab).link);
  save();
}

export function show(tab) {
  if (tab === activeTab()) return redrawNow();
  go(location.pathname + location.search + (tab?.link ?? ""));
}

export function close(tab) {
  const [i, inFront] = [tabs.indexOf(tab), tab === activeTab()];
  if (i < 0) return;
  if (inFront) show(tabs[i + 1] ?? tabs[i - 1]);
  tabs.splice(i, 1);
  save();
  redrawNow();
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
