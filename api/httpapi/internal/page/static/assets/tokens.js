// @ts-nocheck
// A task's tokens over time.

import { timeAxis } from "./axis.js";
import { h } from "./dom.js";
import { number, shortNumber } from "./format.js";
import { elapsed } from "./status.js";

/** Draws the task's latest life, up to the event untilSeq if that is given. */
export function tokenChart(history, task, untilSeq, now) {
  if (!(task.usage?.tokens > 0)) return null;
  const began = Date.parse(task.started_at);
  const events = history.events ?? [];
  const past = untilSeq ? events.slice(0, events.findIndex((event) => event.seq === untilSeq) + 1) : events.concat(history.sightings);
  const until = began + elapsed(task, now);
  const points = [...past.map(({ at, tokens }) => [Date.parse(at), tokens]), [until, task.usage.tokens]]
    .filter(([at, tokens]) => at && tokens !== undefined && !(at < began))
    .map(([at, tokens]) => [at > until ? until : at, tokens])
    .sort(([a], [b]) => a - b);
  if (points.length === 0) return null;

  const axis = timeAxis([began, ...points.map(([at]) => at)]);
  const most = points.reduce((greatest, [, tokens]) => Math.max(greatest, tokens), 1);
  // A figure holds until the next is reported, so the line goes in steps.
  const line = "M0 100" + points.map(([at, tokens]) => `H${(axis.share(at) * 100).toFixed(2)}V${(100 - (tokens / most) * 98).toFixed(2)}`).join("");
  return h("section.card", { key: "tokens" }, h("h2", "Tokens over time"),
    h("div.chart",
      h("span.most", shortNumber(most)),
      axis.grid,
      h("svg", { viewBox: "0 0 100 100", preserveAspectRatio: "none", role: "img", "aria-label": `Tokens over time, up to ${number(most)}` },
        history.events && [h("path.area", { d: `${line}V100z` }), h("path.steps", { d: line })])));
}
