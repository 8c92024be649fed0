// @ts-nocheck
// What the page has read from the API, kept fresh by the feed. Drawing asks for what it needs, and
// that starts any read that is due. The server alone decides what passes a filter.

import { redraw } from "./redraw.js";
import { get, taskPath, zoneParameter } from "./server.js";

const mostKept = 200;
const mostPlacings = 5000;

/** By path, the least recently used first. */
const readings = new Map();

class Reading {
  data = null;
  error = null;
  stale = true;
  /** The views that changed while a read was under way, which its reply may lack. Else null. */
  missed = null;
  notBefore = 0;
  readAt = 0;
  /** How long the last read took. */
  took = 0;

  constructor(path, { maxAge = Infinity, fixed = false, byTokens = false }) {
    Object.assign(this, { path, maxAge, fixed, byTokens });
  }

  async refresh() {
    const began = Date.now();
    const expired = !document.hidden && began - this.readAt > this.maxAge + 10 * this.took;
    if (this.missed || began < this.notBefore || !(this.stale || expired)) return;
    this.stale = false;
    this.missed = new Map();
    try {
      this.data = await get(this.path);
      this.error = null;
      this.missed.forEach((task) => this.replace(task));
    } catch (error) {
      this.error = error;
      if (error.status < 500) this.data = null;
      else this.stale = true;
    }
    this.missed = null;
    this.readAt = Date.now();
    this.took = this.error ? 0 : this.readAt - began;
    // A slow server is asked less often.
    this.notBefore = this.readAt + (this.error ? 1000 : Math.min(250 + 2 * this.took, 3000));
    redraw();
  }

  replace(task) {
    if (this.data?.id === task.id) this.data = task;
    const i = Array.isArray(this.data?.tasks) ? this.data.tasks.findIndex((held) => held.id === task.id) : -1;
    if (i >= 0) this.data.tasks[i] = task;
  }
}

/** Returns {data, error}. Both are null until the first reply, and data outlasts an outage. */
export function read(path, options = {}) {
  const reading = readings.get(path) ?? new Reading(path, options);
  readings.delete(path);
  readings.set(path, reading);
  if (readings.size > mostKept) readings.delete(readings.keys().next().value);
  reading.refresh();
  return reading;
}

export const readTask = (name) => read(taskPath(name));

export const readRun = (id) => read(`v1/runs/${encodeURIComponent(id)}`, { maxAge: 15_000, fixed: true });

/** Reads the log's sources, up to as many as a menu can hold. A run may bring one with no change to any task. */
export const readSources = () => read("v1/sources?limit=200", { maxAge: 5000, fixed: true });

/**
 * Totals cost a scan of the log's index, so they are read now and then, and not after each change.
 * @param {Record<string, string>} query
 * @returns {Read<Stats>}
 */
export const readStats = (query) => read(`v1/stats?${new URLSearchParams({ ...query, tz: zoneParameter })}`, { maxAge: 3000, fixed: true });

/**
 * @param {Record<string, string | number | boolean> | (string | number)[][]} filter
 * @returns {Read<TaskPage>}
 */
export function readTasks(filter) {
  const query = new URLSearchParams(filter);
  query.set("omit_agents", "true");
  // These select differently as time passes, with no change to any task.
  const drifts = ["current", "since", "until", "silent_since"].some((name) => query.has(name));
  if (drifts) query.set("tz", zoneParameter);
  return read(`v1/tasks?${query}`, { maxAge: drifts ? 3000 : Infinity, byTokens: ["tokens", "spent"].includes(query.get("sort")) });
}

/** For each task lately heard of, all that could move it into or out of a list. Progress does not. */
const placings = new Map();

function moved({ id, task: t }) {
  const placing = t && JSON.stringify([t.status, t.kind, t.background, t.ambient, t.same_as, t.run, t.parent, t.life, t.started_at, t.title, t.command, t.settled, t.folder, t.workflow?.agents?.some((agent) => agent.state === "failed")]);
  const differs = !t || placings.get(id) !== placing;
  if (placings.size > mostPlacings) placings.clear();
  placings.set(id, placing);
  return differs;
}

const listeners = [];

/**
 * Has a function called with each new view, for whoever keeps views of their own.
 * @param {(task: Task) => void} listener
 */
export function onView(listener) {
  listeners.push(listener);
}

export function applyChange(change) {
  if (change.task) listeners.forEach((listener) => listener(change.task));
  const mayHaveMoved = moved(change);
  for (const reading of readings.values()) {
    if (reading.fixed) continue;
    if (change.task) {
      reading.replace(change.task);
      reading.missed?.set(change.id, change.task);
    }
    const holdsOneTask = reading.data?.id !== undefined;
    reading.stale ||= holdsOneTask ? !change.task : mayHaveMoved || reading.byTokens;
  }
  redraw();
}

export function distrustAll() {
  for (const reading of readings.values()) reading.stale = true;
  redraw();
}
