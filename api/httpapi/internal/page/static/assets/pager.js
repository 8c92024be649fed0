// The line under the list: the position in it, and the way to the pages on either side.
// The API's tokens lead only forward, so the way back is kept in this browser tab's storage.

import { h } from "./dom.js";
import { forAPI } from "./filters.js";
import { focusFirstRow, frontPanel } from "./focus.js";
import { count, number } from "./format.js";
import { listLink, toList } from "./place.js";
import { readTasks } from "./views.js";

/**
 * How a page was reached. previous is the token of the page before, and remaining counts the tasks from this page
 * to the end of the list, which stays right when new tasks are added at the top.
 * @typedef {{previous: string, remaining: number}} Turn
 */

const turnsName = "tasklog.pages";
const mostTurns = 500;

/** @type {Map<string, Turn>} By the page's link, the oldest first. */
const turns = new Map(JSON.parse(sessionStorage.getItem(turnsName) ?? "[]"));

/**
 * @param {string} token
 * @param {Turn} turn
 */
function remember(token, turn) {
  turns.set(listLink({ page: token }), turn);
  sessionStorage.setItem(turnsName, JSON.stringify([...turns].slice(-mostTurns)));
}

/**
 * @param {TaskPage} page
 * @param {URLSearchParams} query
 * @param {Drawing} extra Goes after the position.
 */
export function pager(page, query, extra) {
  const token = query.get("page") ?? "";
  const turn = token ? turns.get(listLink({ page: token })) : { previous: "", remaining: page.total };
  const { next } = page;
  const remaining = next ? turn?.remaining : page.tasks.length;
  // Only a first page has a total.
  const firstPage = [...forAPI(query).filter(([name]) => name !== "page"), ["limit", 1]];
  const total = token ? readTasks(firstPage).data?.total : page.total;
  const goOn = () => next && remaining && remember(next, { previous: token, remaining: remaining - page.tasks.length });
  return h("div.footer",
    h("span.position", position(page.tasks.length, remaining, total)),
    extra,
    page.behind && h("span", `${count(page.behind, "event")} behind the log`),
    h("span.turns",
      token && turn?.previous !== "" && turnTo("", "First page"),
      token && turn && turnTo(turn.previous, "Previous page"),
      next && turnTo(next, "Next page", goOn)));
}

/**
 * @param {number} shown
 * @param {number | undefined} remaining It is unknown on a page whose link came from elsewhere.
 * @param {number | undefined} total
 */
function position(shown, remaining, total) {
  if (!total || !remaining) return count(shown, "more task");
  if (shown === total) return count(total, "task");
  const skipped = Math.max(total - remaining, 0);
  return `${number(skipped + 1)}–${number(skipped + shown)} of ${count(total, "task")}`;
}

/**
 * @param {string} token
 * @param {string} text
 * @param {() => void} [beforeLeaving]
 */
function turnTo(token, text, beforeLeaving) {
  const link = toList(listLink({ page: token }));
  /** @param {MouseEvent} event */
  const onclick = (event) => {
    beforeLeaving?.();
    link.onclick(event);
    if (!event.defaultPrevented) return; // The browser opens the link elsewhere.
    frontPanel()?.scrollTo(0, 0);
    focusFirstRow();
  };
  return h("a.button", { ...link, key: text, onclick }, text);
}
