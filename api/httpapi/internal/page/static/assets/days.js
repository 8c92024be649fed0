// A chart with a column for each day. Each column, and each piece of one, leads to its tasks.

import { percent } from "./axis.js";
import { h } from "./dom.js";
import { shortNumber } from "./format.js";
import { toOnly } from "./place.js";

/**
 * A calendar day in the browser's time zone. date and next are written as the API takes them.
 * @typedef {{date: string, next: string, label: string}} Day
 */

/**
 * One piece of a column. filter narrows the day's tasks to those of the piece, and text says what it stands for.
 * @typedef {{amount: number, state: string, text: string, filter: Record<string, string>}} Piece
 */

const dayLabel = new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric", timeZone: "UTC" });
const mostLabels = 5;

/**
 * Returns some days up to today, the earliest first.
 * @param {number} length
 * @param {number} now
 * @returns {Day[]}
 */
export function lastDays(length, now) {
  const today = new Date(now);
  // Dates are counted in UTC, where every day has a midnight.
  /** @param {number} offset */
  const dayAt = (offset) => new Date(Date.UTC(today.getFullYear(), today.getMonth(), today.getDate() + offset));
  /** @param {number} offset */
  const dateAt = (offset) => dayAt(offset).toISOString().slice(0, 10);
  return Array.from({ length }, (_, i) => {
    const offset = i + 1 - length;
    return { date: dateAt(offset), next: dateAt(offset + 1), label: dayLabel.format(dayAt(offset)) };
  });
}

/**
 * @param {Day[]} days
 * @param {(day: Day) => Piece[]} piecesOf Gives a day's pieces, from the bottom up.
 */
export function dayChart(days, piecesOf) {
  const columns = days.map((day) => {
    const pieces = piecesOf(day).filter((piece) => piece.amount > 0);
    return { day, pieces, total: pieces.reduce((sum, piece) => sum + piece.amount, 0) };
  });
  const most = Math.max(...columns.map((column) => column.total));
  const labelEvery = Math.ceil(days.length / mostLabels);
  return h("div.days",
    h("span.most", most > 0 && shortNumber(most)),
    columns.map(({ day, pieces }, i) => {
      const isLabelled = (days.length - 1 - i) % labelEvery === 0;
      return h("div.day", { key: day.date, "data-date": day.date }, column(day, pieces, most), isLabelled && h("span.date", day.label));
    }));
}

/**
 * The keyboard and screen readers get one link for the whole day. The pointer can also choose a piece.
 * @param {Day} day
 * @param {Piece[]} pieces
 * @param {number} most
 */
function column(day, pieces, most) {
  if (pieces.length === 0) return null;
  const period = { since: day.date, until: day.next };
  const summary = `${day.label}: ${pieces.map((piece) => piece.text).join(", ")}`;
  return [
    h("a.whole", { ...toOnly({ ...period, ...(pieces.length === 1 && pieces[0].filter) }), title: summary, "aria-label": summary }),
    pieces.map(({ amount, state, text, filter }) =>
      h("a.piece", {
        ...toOnly({ ...period, ...filter }),
        key: state, "data-state": state, title: `${day.label}: ${text}`, tabindex: -1, "aria-hidden": true, style: { height: percent(amount / most) },
      })),
  ];
}
