// @ts-nocheck
// Keyboard shortcuts. Everything can also be reached with Tab and Enter.

import { h } from "./dom.js";
import { focusFirstRow, frontPanel, isInView, rowSelector } from "./focus.js";
import { activeTab, close, open, overviewTab, show, tabs } from "./place.js";
import { redrawNow } from "./redraw.js";

const shortcuts = [
  { keys: ["/"], does: "Search", act: search },
  { keys: ["j", "k"], does: "Next or previous row", act: (key) => moveRow(key === "j" ? 1 : -1) },
  { keys: ["Enter"], does: "Open the row" },
  { keys: ["o"], does: "Open the row in a tab behind", act: openBehind },
  { keys: ["[", "]"], does: "Previous or next tab", act: (key) => moveTab(key === "]" ? 1 : -1) },
  { keys: ["1", "2", "3"], does: "Overview, timeline or replay", act: chooseMode },
  { keys: ["x"], does: "Close the tab", act: () => close(activeTab()) },
  { keys: ["g"], does: "Go to the overview", act: () => show(overviewTab) },
  { keys: ["Escape"], does: "Leave a field, or go back to the list", act: () => show(undefined) },
  { keys: ["?"], does: "These shortcuts", act: () => document.getElementById("keys").togglePopover() },
];

export function help() {
  return h("div.card.keys", { id: "keys", popover: "auto" }, h("h2", "Keyboard"),
    h("dl", shortcuts.map(({ keys, does }) => h("div", h("dt", keys.map((key) => h("kbd", key))), h("dd", does)))));
}

export function onKey(event) {
  const { key, target } = event;
  if (event.defaultPrevented || event.metaKey || event.ctrlKey !== event.altKey || event.isComposing) return; // both at once are AltGr
  const act = actionFor(key, target);
  if (act) {
    event.preventDefault();
    act(key);
  }
}

function actionFor(key, target) {
  const down = { ArrowDown: 1, ArrowUp: -1 }[key];
  const right = { ArrowRight: 1, ArrowLeft: -1 }[key];
  if (target.id === "search" && (key === "ArrowDown" || key === "Enter")) return focusFirstRow;
  if (key === "Escape" && target.matches(".filters :is(input, select)")) return focusFirstRow;
  if (target.matches("input:not([type=range], [type=checkbox]), select")) return null;
  if (key === "Escape" && document.querySelector(":popover-open")) return null;
  if (down && target.matches(rowSelector)) return () => moveRow(down);
  if (right && target.role === "tab") return () => moveTab(right);
  if (key === "Delete" && target.role === "tab") key = "x";
  return shortcuts.find(({ keys }) => keys.includes(key))?.act;
}

function search() {
  show(undefined);
  document.getElementById("search").focus();
}

/** Moves from the row with the focus or, if the reader has scrolled away from that, to the first row in view. */
function moveRow(by) {
  const all = [...frontPanel().querySelectorAll(rowSelector)].filter((row) => row.checkVisibility() && !row.closest("[inert]"));
  const at = all.indexOf(document.activeElement);
  const firstInView = all.find(isInView);
  if (at >= 0 && isInView(all[at])) all[at + by]?.focus();
  else if (firstInView) firstInView.focus({ preventScroll: true });
  else all[at < 0 ? 0 : at + by]?.focus();
}

function moveTab(by) {
  const all = [undefined, overviewTab, ...tabs];
  const onStrip = document.activeElement.role === "tab";
  show(all.at((all.indexOf(activeTab()) + by) % all.length));
  if (onStrip) document.querySelector("[role=tab][aria-selected=true]").focus();
}

function openBehind() {
  open(document.activeElement.dataset.task);
  redrawNow();
}

function chooseMode(key) {
  frontPanel().querySelectorAll(".heading .modes button")[key - 1]?.click();
  frontPanel().querySelector(".slider input")?.focus();
}
