// The slider that moves a task through its events. The server folds each step; the page only shows it.

import { h } from "./dom.js";
import { capital, duration, number, timestamp } from "./format.js";
import { icon } from "./icons.js";
import { redrawNow } from "./redraw.js";
import { taskPath } from "./server.js";
import { read } from "./views.js";

const mostFrameText = 200_000;

/** For each tab, the read that it waits for. Dragging the slider starts no other meanwhile. */
const awaited = new WeakMap();

/**
 * Returns the index of the event under the slider. The tab keeps that event's seq, because its index changes when
 * earlier events are added.
 * @param {{seq: ?number, history: {events: {seq: number}[]}}} tab
 * @returns {number}
 */
function positionOf(tab) {
  const { events } = tab.history;
  const position = events.findIndex((event) => event.seq === tab.seq);
  return position < 0 ? events.length - 1 : position;
}

/** Returns the event under the slider with its view, or the last one loaded while that is on its way. */
export function stepOf(tab, task) {
  const { events } = tab.history;
  if (!events?.length) return null;
  const position = positionOf(tab);
  tab.seq = events[position].seq;
  const earlier = awaited.get(tab);
  tab.step = earlier?.data?.events[0] ?? tab.step;
  if (!earlier || earlier.data || earlier.error) {
    // A new event can change earlier steps. The fragment is not sent, and only makes those be read again.
    const after = events[position - 1]?.seq ?? 0;
    const reading = read(`${taskPath(task.id)}/events?views=true&limit=1&after=${after}#${events.length}`, { fixed: true });
    awaited.set(tab, reading);
    tab.step = reading.data?.events[0] ?? tab.step;
  }
  return tab.step;
}

export function slider(tab) {
  const { events } = tab.history;
  const error = tab.history.error ?? awaited.get(tab)?.error;
  if (!events?.length) return h("div.card.slider", error ? capital(error.message) : "Reading the events…");
  const position = positionOf(tab);
  const move = (wanted) => {
    tab.seq = events[Math.min(Math.max(wanted, 0), events.length - 1)].seq;
    redrawNow();
  };
  const place = `Event ${number(position + 1)} of ${number(events.length)}`;
  const after = Date.parse(events[position].at) - Date.parse(events.find((event) => event.at)?.at);
  return h("div.card.slider",
    h("button.plain", { key: "previous", "aria-label": "Previous event", onclick: () => move(position - 1) }, icon("previous")),
    h("input", {
      type: "range", min: 0, max: events.length - 1, value: position, "aria-label": "Event", "aria-valuetext": place,
      oninput: (event) => move(event.target.valueAsNumber),
    }),
    h("button.plain", { key: "next", "aria-label": "Next event", onclick: () => move(position + 1) }, icon("next")),
    h("output", place, h("small", error ? "not loaded" : after >= 0 && `+${duration(after)}`)));
}

const texts = new WeakMap();

export function frame(step) {
  if (!texts.has(step)) {
    const text = JSON.stringify(step.data, null, 2);
    texts.set(step, text.length > mostFrameText ? `${text.slice(0, mostFrameText)}\n… cut here; tasklog replay prints it all` : text);
  }
  const name = [step.data?.subtype, step.data?.type].find((word) => typeof word === "string") ?? step.type;
  const marks = [`seq ${step.seq}`, timestamp(step.at), step.cut && "cut down", step.redacted && "redacted"];
  return h("section.card.frame", { key: "frame" },
    h("h2", step.type === "frame" ? "Frame" : "Event", h("code", name)),
    h("p.line.note", marks.filter(Boolean).join(" · ")),
    h("pre", { tabindex: 0 }, texts.get(step)));
}
