// Holds the list's rows still while someone is at them, so that no click or key lands on a row that has just moved.
// Held rows still show their tasks' progress.

import { h } from "./dom.js";
import { focusFirstRow, frontPanel } from "./focus.js";
import { number } from "./format.js";
import { redrawNow } from "./redraw.js";
import { onView } from "./views.js";

/** @type {?{query: string, page: TaskPage}} The page on show. Its array of tasks is its own. */
let held = null;

/** @param {Task} task */
function update(task) {
  const tasks = held?.page.tasks ?? [];
  const i = tasks.findIndex((other) => other.id === task.id);
  if (i >= 0) tasks[i] = task;
}

onView(update);

/** Whether the pointer is over the rows, the keyboard is on one, or the list is scrolled. */
function isBeingRead() {
  const rows = document.getElementById("rows");
  if (!rows) return false;
  const isScrolled = (rows.closest(".panel")?.scrollTop ?? 0) > 0;
  return isScrolled || rows.matches(":hover, :has(:focus-visible)");
}

/**
 * Returns the page to show and, if that is not the fresh one, a control that brings the fresh one in.
 * @param {string} query Identifies the list. Rows are never held from one list to another.
 * @param {TaskPage} fresh
 */
export function holdRows(query, fresh) {
  const shown = held?.query === query ? held.page : null;
  const isSame = shown?.tasks.length === fresh.tasks.length && shown.tasks.every((task, i) => task.id === fresh.tasks[i].id);
  if (!shown?.tasks.length || isSame || !isBeingRead()) {
    held = { query, page: { ...fresh, tasks: [...fresh.tasks] } };
    return { page: held.page, control: null };
  }
  fresh.tasks.forEach(update);
  const added = countAdded(shown, fresh);
  return { page: shown, control: h("div.news", h("button", { onclick: release }, added > 0 ? `${number(added)} new` : "Update the list")) };
}

/**
 * Counts the tasks that have come into a list, and not those that have only moved up from its next page.
 * @param {TaskPage} shown
 * @param {TaskPage} fresh
 */
function countAdded(shown, fresh) {
  const ids = new Set(shown.tasks.map((task) => task.id));
  const lastKept = fresh.tasks.findLastIndex((task) => ids.has(task.id));
  const candidates = shown.next && lastKept >= 0 ? fresh.tasks.slice(0, lastKept) : fresh.tasks;
  return Math.max(candidates.filter((task) => !ids.has(task.id)).length, fresh.total - shown.total);
}

function release() {
  held = null;
  redrawNow();
  frontPanel()?.scrollTo(0, 0);
  focusFirstRow();
}
