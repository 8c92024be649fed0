// @ts-nocheck
// The bar at the top: the tabs, the state of the connection, and the theme.

import { h } from "./dom.js";
import { count, number } from "./format.js";
import { icon } from "./icons.js";
import { activeTab, close, overviewTab, show, tabs } from "./place.js";
import { isSlow } from "./server.js";
import { sign, stateOf, titleOf } from "./status.js";

const themeName = "tasklog.theme";
document.documentElement.dataset.theme = localStorage.getItem(themeName) ?? "";

/** Goes from the system's theme to the other one, and back. */
function switchTheme() {
  const other = matchMedia("(prefers-color-scheme: dark)").matches ? "light" : "dark";
  const { dataset } = document.documentElement;
  dataset.theme = dataset.theme === other ? "" : other;
  localStorage.setItem(themeName, dataset.theme);
}

/** readings has the reading of each open tab's task. */
export function bar(readings, running, connection) {
  const active = activeTab();
  const state = connection === "live" && isSlow() ? "slow" : connection;
  const handle = (tab) => ({ role: "tab", "aria-selected": tab === active, tabindex: tab === active ? 0 : -1, onclick: () => show(tab) });
  return h("header.bar",
    h("span.brand", h("img", { src: "assets/icon.svg", alt: "" }), h("b", "tasklog")),
    h("div.tabs", { role: "tablist", "aria-label": "Open tasks" },
      h("div.fixed",
        h("div.tab.home", h("button", handle(undefined), "Tasks", running > 0 && h("span.badge", { title: `${count(running, "background task")} running` }, number(running)))),
        h("div.tab.totals", h("button", { ...handle(overviewTab), "aria-label": "Overview" }, icon("overview"), h("span", "Overview")))),
      tabs.map((tab) => {
        const task = readings.get(tab).data;
        const title = task ? titleOf(task) : tab.name;
        return h("div.tab", { key: tab.name, onauxclick: (event) => event.button === 1 && close(tab) },
          h("button", { ...handle(tab), title }, task && sign(stateOf(task)), h("bdi.title", title)),
          // A list of tabs may hold nothing else. Without a pointer, Delete and the menu of tabs close one.
          h("button.plain.close", { "aria-label": `Close ${title}`, "aria-hidden": true, tabindex: -1, onclick: () => close(tab) }, icon("close")));
      })),
    tabs.length > 1 && h("button.plain.all-tabs", { popovertarget: "tab-menu", "aria-label": `${tabs.length} open tabs`, title: "Open tabs" }, tabs.length, icon("down")),
    h("span.connection", { "data-connection": state }, h("span", { connecting: "Connecting", behind: "Catching up", slow: "Loading", live: "Live", lost: "Offline" }[state])),
    h("button.plain", { key: "keys", popovertarget: "keys", "aria-label": "Keyboard shortcuts", title: "Keyboard shortcuts" }, "?"),
    h("button.plain", { key: "theme", "aria-label": "Switch between light and dark", title: "Light or dark", onclick: switchTheme }, icon("theme")));
}

/** Lists every open tab, since the bar may have no room for them all. */
export function tabMenu(readings) {
  const entry = (tab) => {
    const task = readings.get(tab).data;
    const title = task ? titleOf(task) : tab.name;
    const onclick = () => {
      document.getElementById("tab-menu").hidePopover();
      show(tab);
    };
    return h("div.entry", { key: tab.name },
      h("button.line", { onclick, "aria-current": tab === activeTab() }, task && sign(stateOf(task)), h("bdi.title", title)),
      h("button.plain", { "aria-label": `Close the tab ${title}`, onclick: () => close(tab) }, icon("close")));
  };
  return tabs.length > 1 && h("nav.card.tab-menu", { id: "tab-menu", popover: "auto", "aria-label": "Open tabs" }, tabs.map(entry));
}
