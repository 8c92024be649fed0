// Keyboard shortcuts. Everything can also be reached with Tab and Enter.

import { h } from "./dom.js";
import { activeTab, close, open, show, tabs } from "./place.js";
import { redrawNow } from "./redraw.js";

const shortcuts = [
  { keys: ["/"], does: "Search", act: search },
  { keys: ["j", "k"], does: "Next or previous row", act: (key) => moveRow(key === "j" ? 1 : -1) },
  { keys: ["Enter"], does: "Open the row" },
  { keys: ["o"], does: "Open the row in a tab behind", act: openBehind },
  { keys: ["[", "]"], does: "Previous or next tab", act: (key) => moveTab(key === "]" ? 1 : -1) },
  { keys: ["1", "2", "3"], does: "Overview, timeline or replay", act: chooseMode },
  { keys: ["x"], does: "Close the tab", act: () => activeTab() && close(activeTab()) },
  { keys: ["Escape"], does: "Back to the list", act: () => show(undefined) },
  { keys: ["?"], does: "These shortcuts", act: () => document.getElementById("keys").togglePopover() },
];

export function help() {
  return h("div.card.keys", { id: "keys", popover: "auto" }, h("h2", "Keyboard"),
    h("dl", shortcuts.map(({ keys, does }) => h("div", h("dt", keys.map((key) => h("kbd", key))), h("dd", does)))));
}

export function onKey(event) {
  const { key, target } = event;
  if (event.metaKey || event.ctrlKey !== event.altKey || event.isComposing) return; // both at once are AltGr
  const act = actionFor(key, target);
  if (act) {
    event.preventDefault();
    act(key);
  }
}

function actionFor(key, target) {
  const down = { ArrowDown: 1, ArrowUp: -1 }[key];
  const right = { ArrowRight: 1, ArrowLeft: -1 }[key];
  if (target.id === "search" && (key === "ArrowDown" || key === "Enter")) return () => moveRow(1);
  if (target.matches("input:not([type=range], [type=checkbox]), select")) return null;
  if (key === "Escape" && document.querySelector(":popover-open")) return null;
  if (down && target.matches(rows)) return () => moveRow(down);
  if (right && target.role === "tab") return () => moveTab(right);
  if (key === "Delete" && target.role === "tab") key = "x";
  return shortcuts.find(({ keys }) => keys.includes(key))?.act;
}

const rows = "a.row, a.line, a.lane, summary";
const front = () => document.querySelector(".panel:not([inert])");

function search() {
  show(undefined);
  document.getElementById("search").focus();
}

function moveRow(by) {
  const all = [...front().querySelectorAll(rows)].filter((row) => row.checkVisibility());
  const at = all.indexOf(document.activeElement);
  all[at < 0 ? 0 : at + by]?.focus();
}

function moveTab(by) {
  const all = [undefined, ...tabs];
  const onStrip = document.activeElement.role === "tab";
  show(all.at((all.indexOf(activeTab()) + by) % all.length));
  if (onStrip) document.querySelector("[role=tab][aria-selected=true]").focus();
}

function openBehind() {
  open(document.activeElement.dataset.task);
  redrawNow();
}

function chooseMode(key) {
  front().querySelectorAll(".modes button")[key - 1]?.click();
  front().querySelector(".slider input")?.focus();
}
