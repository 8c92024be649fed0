// The outline of one task's events: their times, statuses and tokens, without the frames.

import { redraw } from "./redraw.js";
import { get, taskPath } from "./server.js";

export class History {
  /** Null until the first reply. */
  events = null;
  error = null;
  #readFor = null;
  #notBefore = 0;

  /** Reads on if the task has changed. The server folds a session to answer, so this takes its time. */
  async keepUp(task) {
    const began = Date.now();
    if (task === this.#readFor || began < this.#notBefore) return;
    this.#notBefore = Infinity;
    try {
      for (let more = true; more; ) {
        const page = await get(`${taskPath(task.id)}/events?omit_data=true&limit=10000&after=${this.events?.at(-1)?.seq ?? 0}`);
        this.events = (this.events ?? []).concat(page.events.map(({ seq, type, at, status, tokens }) => ({ seq, type, at, status, tokens })));
        more = page.next !== undefined;
      }
      [this.#readFor, this.error] = [task, null];
    } catch (error) {
      this.error = error;
    }
    this.#notBefore = Date.now() + Math.min(1000 + 8 * (Date.now() - began), 15_000);
    redraw();
  }
}
