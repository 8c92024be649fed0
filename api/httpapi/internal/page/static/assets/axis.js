// @ts-nocheck
// The axis of time that the pictures share.

import { h } from "./dom.js";
import { duration } from "./format.js";

const steps = [0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21600, 43200, 86400].map((s) => s * 1000);
const mostTicks = 5;

export const percent = (share) => `${(share * 100).toFixed(3)}%`;

/** Covers some instants, ignoring NaN. share maps one to its place from 0 to 1. */
export function timeAxis(instants) {
  const known = instants.filter(Number.isFinite);
  const start = known.reduce((a, b) => Math.min(a, b));
  const span = Math.max(known.reduce((a, b) => Math.max(a, b)) - start, 100);
  const step = steps.find((ms) => span / ms < mostTicks) ?? steps.at(-1) * Math.ceil(span / mostTicks / steps.at(-1));
  const ticks = Array.from({ length: Math.floor(span / step) + 1 }, (_, i) => i * step);
  const label = (ms) => (ms === 0 ? "0" : duration(ms, step >= 1000).replace(/ 00.$/, ""));
  return {
    share: (instant) => (instant - start) / span,
    grid: h("div.grid", { "aria-hidden": true }, ticks.map((ms) => h("i", { style: { left: percent(ms / span) } }, h("span", label(ms))))),
  };
}
