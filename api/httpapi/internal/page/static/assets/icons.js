// @ts-nocheck
import { h } from "./dom.js";

const ring = "M8 1.75a6.25 6.25 0 1 0 0 12.5 6.25 6.25 0 0 0 0-12.5";
const done = `${ring}M5.4 8.2l1.8 1.8 3.4-3.8`;

// Each state has a shape of its own, so that colour is never the only sign.
const paths = {
  pending: ring,
  queued: ring,
  running: "M8 1.75a6.25 6.25 0 1 1-6.25 6.25",
  waiting: `${ring}M8 4.9v3.4M8 10.9v.1`,
  paused: `${ring}M6.5 5.8v4.4M9.5 5.8v4.4`,
  finishing: `${ring}M5.2 8h.1M8 8h.1M10.8 8h.1`,
  completed: done,
  done,
  failed: `${ring}M5.9 5.9l4.2 4.2M10.1 5.9l-4.2 4.2`,
  stopped: `${ring}M6.3 6.3h3.4v3.4H6.3z`,
  ended: `${ring}M6.3 6.4c0-2.1 3.4-2.1 3.4 0 0 1.2-1.7 1.1-1.7 2.4M8 11.1v.1`,
  skipped: `${ring}M5.5 8h5`,

  shell: "M2.5 4l4 4-4 4M8.5 12h5",
  agent: "M8 2l1.5 4.5L14 8l-4.5 1.5L8 14 6.5 9.5 2 8l4.5-1.5z",
  workflow: "M2 2.5h4v4H2zM10 9.5h4v4h-4zM4 6.5v3a2 2 0 0 0 2 2h4M6 4.5h8",
  tool: "M6 2v3M10 2v3M4 5h8v2.5a4 4 0 0 1-8 0zM8 11.5V14",
  other: "M8 2l5.2 3v6L8 14l-5.2-3V5z",

  search: "M7 2.5a4.5 4.5 0 1 0 0 9 4.5 4.5 0 0 0 0-9M10.5 10.5l3 3",
  close: "M4.5 4.5l7 7M11.5 4.5l-7 7",
  next: "M6 4l4 4-4 4",
  previous: "M10 4L6 8l4 4",
  down: "M4 6l4 4 4-4",
  overview: "M3 13.5v-5M8 13.5v-11M13 13.5v-8",
  theme: `${ring}v12.5M8 5l3-2.3M8 8.3l5-3.8M8 11.6l6-4.6`,
};

export function icon(name) {
  return h("svg.icon", { viewBox: "0 0 16 16", "aria-hidden": true, "data-icon": name }, h("path", { d: paths[name] ?? paths.other }));
}
