// @ts-nocheck
// The slider that moves a task through its events. The server folds each step; the page only shows it.

import { percent } from "./axis.js";
import { unavailable } from "./banners.js";
import { marksOf } from "./changes.js";
import { h } from "./dom.js";
import { count, duration, number, timestamp } from "./format.js";
import { icon } from "./icons.js";
import { redrawNow } from "./redraw.js";
import { taskPath } from "./server.js";
import { read } from "./views.js";

const mostFrameText = 200_000;

/** For each tab, the reads that it waits for: a step and the one before. Dragging the slider starts no others meanwhile. */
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
  const isAnswered = (reading) => reading.data || reading.error;
  if (awaited.get(tab)?.every(isAnswered) ?? true) {
    takeStep(tab);
    // A new event can change earlier steps. The fragment is not sent, and only makes those be read again.
    const readStep = (i) => read(`${taskPath(task.id)}/events?views=true&limit=1&after=${events[i - 1]?.seq ?? 0}#${events.length}`, { fixed: true });
    awaited.set(tab, [position, position - 1].filter((i) => i >= 0).map(readStep));
    takeStep(tab);
  }
  return tab.step;
}

function takeStep(tab) {
  const readings = awaited.get(tab);
  if (!readings?.every((reading) => reading.data?.events[0])) return;
  const [step, before] = readings.map((reading) => reading.data.events[0]);
  tab.step = step;
  tab.viewBefore = before?.view;
}

/** Whether the step that is loaded is the one under the slider. */
export const isStepLoaded = (tab) => Boolean(tab.step) && tab.step.seq === tab.seq;

/** Says why the step under the slider cannot be shown, if it cannot. */
export function stepFailure(tab) {
  const error = tab.history.events ? awaited.get(tab)?.find((reading) => reading.error)?.error : tab.history.error;
  return error && !isStepLoaded(tab) && unavailable(tab.history.events ? "This event" : "The events", error);
}

export function slider(tab) {
  const { events } = tab.history;
  if (!events?.length) return !tab.history.error && h("div.card.slider", "Reading the events…");
  const position = positionOf(tab);
  const move = (wanted) => {
    tab.seq = events[Math.min(Math.max(wanted, 0), events.length - 1)].seq;
    redrawNow();
  };
  const place = `Event ${number(position + 1)} of ${number(events.length)}`;
  const after = Date.parse(events[position].at) - Date.parse(events.find((event) => event.at)?.at);
  const marks = marksOf(events);
  const failures = marks.filter((mark) => mark.state === "failed");
  const nextFailure = failures.find((mark) => mark.position > position) ?? failures[0];
  const drawMark = (mark) => {
    const text = `Event ${number(mark.position + 1)}: ${mark.text}`;
    const left = percent(mark.position / Math.max(events.length - 1, 1));
    return h("button", { key: mark.position, "data-state": mark.state, title: text, "aria-label": text, style: { left }, onclick: () => move(mark.position) });
  };
  return h("div.card.slider",
    h("button.plain", { key: "previous", "aria-label": "Previous event", onclick: () => move(position - 1) }, icon("previous")),
    h("div.range",
      h("input", {
        type: "range", min: 0, max: events.length - 1, value: position, "aria-label": "Event", "aria-valuetext": place,
        oninput: (event) => move(event.target.valueAsNumber),
      }),
      h("div.marks", marks.map(drawMark))),
    h("button.plain", { key: "next", "aria-label": "Next event", onclick: () => move(position + 1) }, icon("next")),
    h("output", place, h("small", isStepLoaded(tab) ? after >= 0 && `+${duration(after)}` : "not loaded")),
    nextFailure && h("button.failure", { onclick: () => move(nextFailure.position) }, failures.length > 1 ? "Next failure" : "Go to failure"));
}

const texts = new WeakMap();

/** changes says what the step did to the task. */
export function frame(step, changes) {
  if (!texts.has(step)) {
    const text = JSON.stringify(step.data, null, 2);
    const shown = text.length > mostFrameText ? `${text.slice(0, mostFrameText)}\n… cut here; tasklog replay prints it all` : text;
    texts.set(step, { shown, lines: text.split("\n").length });
  }
  const name = [step.data?.subtype, step.data?.type].find((word) => typeof word === "string") ?? step.type;
  const marks = [`seq ${step.seq}`, timestamp(step.at), step.cut && "cut down", step.redacted && "redacted"];
  return h("section.card.frame", { key: "frame" },
    h("h2", step.type === "frame" ? "Frame" : "Event", h("code", name)),
    h("p.line.note", marks.filter(Boolean).join(" · ")),
    changes,
    h("details.fold",
      h("summary.line", icon("next"), "As it was recorded", h("span.note", count(texts.get(step).lines, "line"))),
      h("pre", { tabindex: 0 }, texts.get(step).shown)));
}
