// @ts-nocheck
// Figures and times as text. What is unknown is the empty string.

const whole = new Intl.NumberFormat("en");
const compact = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 });
const timeOfDay = { hour: "2-digit", minute: "2-digit", hourCycle: "h23" };
const today = new Intl.DateTimeFormat(undefined, { ...timeOfDay, second: "2-digit" });
const thisYear = new Intl.DateTimeFormat(undefined, { ...timeOfDay, month: "short", day: "numeric" });
const longAgo = new Intl.DateTimeFormat(undefined, { dateStyle: "medium" });
const inFull = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium", hourCycle: "h23" });

export const number = (n) => (n == null ? "" : whole.format(n));
export const shortNumber = (n) => (n == null ? "" : compact.format(n).replace("K", "k"));
export const count = (n, noun) => `${number(n)} ${noun}${n === 1 ? "" : "s"}`;
export const capital = (word) => word.charAt(0).toUpperCase() + word.slice(1);
export const shortID = (id) => (id.length > 12 ? id.slice(0, /^[0-9a-f]{8}/.test(id) ? 8 : 16) : id);

export const dollars = (amount) => (amount == null ? "" : `$${amount.toLocaleString("en", { minimumFractionDigits: 2, maximumFractionDigits: 2 })}`);

/** Like textfmt.Project in Go: the last element of a folder's path. */
export const projectOf = (folder = "") => folder.split(/[\\/]/).findLast(Boolean) ?? folder;

/** The sum of a task's or a group's spent tokens, or undefined if they are unknown. */
export const spentTotal = (spent) => spent && spent.input + spent.output + spent.cache_read + spent.cache_write;

/** A CSS width in which the longest of some labels fits, so that what follows them lines up. */
export const widthOf = (labels) => `${labels.reduce((most, label) => Math.max(most, label.length), 4)}ch`;

/** A clock that is still ticking shows no tenths. */
export function duration(ms, ticking = false) {
  if (ms == null) return "";
  const s = Math.floor(ms / 1000);
  const two = (n) => String(Math.floor(n)).padStart(2, "0");
  if (s < 10 && !ticking) return `${(Math.floor(ms / 100) / 10).toFixed(1)}s`;
  if (s < 60) return `${s}s`;
  if (s < 3600) return `${Math.floor(s / 60)}m ${two(s % 60)}s`;
  if (s < 48 * 3600) return `${Math.floor(s / 3600)}h ${two((s / 60) % 60)}m`;
  return `${Math.floor(s / 86400)}d ${two((s / 3600) % 24)}h`;
}

export const timestamp = (text) => (text ? inFull.format(new Date(text)) : "");

/** A time as short as it can be and still be clear. */
export function when(text, now) {
  if (!text) return "";
  const [then, present] = [new Date(text), new Date(now)];
  if (then.toDateString() === present.toDateString()) return today.format(then);
  return (then.getFullYear() === present.getFullYear() ? thisYear : longAgo).format(then);
}
