// The bar at the top: the tabs, the state of the connection, and the theme.

import { h } from "./dom.js";
import { count, number } from "./format.js";
import { icon } from "./icons.js";
import { activeTab, close, show, tabs } from "./place.js";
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
  const handle = (tab) => ({ role: "tab", "aria-selected": tab === active, tabindex: tab === active ? 0 : -1, onclick: () => show(tab) });
  return h("header.bar",
    h("span.brand", h("img", { src: "assets/icon.svg", alt: "" }), h("b", "tasklog")),
    h("nav.tabs", { role: "tablist", "aria-label": "Open tasks" },
      h("div.tab.home", h("button", handle(undefined), "Tasks", running > 0 && h("span.badge", { title: `${count(running, "background task")} running` }, number(running)))),
      tabs.map((tab) => {
        const task = readings.get(tab).data;
        const title = task ? titleOf(task) : tab.name;
        return h("div.tab", { key: tab.name, onauxclick: (event) => event.button === 1 && close(tab) },
          h("button", { ...handle(tab), title }, task && sign(stateOf(task)), h("bdi.title", title)),
          h("button.plain.close", { "aria-label": `Close ${title}`, tabindex: tab === active ? 0 : -1, onclick: () => close(tab) }, icon("close")));
      })),
    h("span.connection", { "data-connection": connection }, h("span", { connecting: "Connecting", behind: "Catching up", live: "Live", lost: "Offline" }[connection])),
    h("button.plain", { key: "keys", popovertarget: "keys", "aria-label": "Keyboard shortcuts", title: "Keyboard shortcuts" }, "?"),
    h("button.plain", { key: "theme", "aria-label": "Switch between light and dark", title: "Light or dark", onclick: switchTheme }, icon("theme")));
}
