// @ts-nocheck
// The outline of one task's events: their times, statuses and tokens, without the frames.

import { redraw } from "./redraw.js";
import { get, taskPath } from "./server.js";

export class History {
  /** In the order of the agent's work, so their seqs need not rise. Null until the first reply. */
  events = null;
  error = null;
  /** The times and tokens of the views that have come since the last read began. */
  sightings = [];
  #readFor = null;
  #notBefore = 0;

  /**
   * Reads the events again if the task has changed, all of them, because a new one may belong before those that
   * are known. The server folds a session to answer, so this takes its time.
   */
  async keepUp(task) {
    const began = Date.now();
    if (task.last_event_at !== this.sightings.at(-1)?.at) this.sightings.push({ at: task.last_event_at, tokens: task.usage?.tokens });
    if (task === this.#readFor || began < this.#notBefore) return;
    this.#notBefore = Infinity;
    const covered = this.sightings.length - 1;
    try {
      let events = [];
      for (let after = 0; after !== undefined; ) {
        const page = await get(`${taskPath(task.id)}/events?omit_data=true&limit=10000&after=${after}`);
        events = events.concat(page.events.map(({ seq, type, at, status, tokens, failed_agents }) => ({ seq, type, at, status, tokens, failed_agents })));
        after = page.next;
      }
      this.events = events;
      [this.#readFor, this.error] = [task, null];
      this.sightings.splice(0, Math.max(covered, 0));
    } catch (error) {
      this.error = error;
    }
    this.#notBefore = Date.now() + Math.min(1000 + 8 * (Date.now() - began), 15_000);
    redraw();
  }
}
