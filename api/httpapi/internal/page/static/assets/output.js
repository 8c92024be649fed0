// A task's output file, in a pane that starts at the end and follows it.
// The page asks for more now and then. A stream would take another of the six connections that browsers allow.

import { h } from "./dom.js";
import { capital } from "./format.js";
import { icon } from "./icons.js";
import { redraw, redrawNow } from "./redraw.js";
import { get, taskPath } from "./server.js";

const pollPause = 400;
const retryPause = 2000;
/** The pane lets go of the oldest text beyond these limits. A reader who is further behind than mostBytes skips to the end. */
const mostBytes = 512 << 10;
const mostExcerpts = 2000;

/** The part of one task's output that has been read. */
export class Output {
  /** @type {Excerpt[]} Consecutive excerpts, none of them empty. */
  excerpts = [];
  /** @type {?Excerpt} The latest reply about the end of the file. */
  latest = null;
  /** @type {?ReadError} */
  error = null;
  /** @type {?boolean} Whether the user has opened the pane or closed it, or null for neither. */
  isOpen = null;
  /** False while the user has scrolled away from the end. */
  isFollowing = true;
  /** @type {?Task} The view for which the file was last found to be complete, or to be unreadable for good. */
  #finalFor = null;
  #notBefore = 0;

  get hasText() {
    return this.excerpts.length > 0;
  }

  /** When the file was last written, in milliseconds, or NaN. */
  get modifiedAt() {
    return Date.parse(this.latest?.modified_at ?? "");
  }

  get #isFull() {
    const bytes = (this.excerpts.at(-1)?.end ?? 0) - (this.excerpts[0]?.start ?? 0);
    return bytes > mostBytes || this.excerpts.length > mostExcerpts;
  }

  /**
   * Reads what has been added, if that is due. It waits while the pane is full and the user is reading further up.
   * @param {Task} task
   */
  async keepUp(task) {
    const isDue = task !== this.#finalFor && Date.now() >= this.#notBefore && !(document.hidden && this.latest);
    if (!isDue || (this.#isFull && !this.isFollowing)) return;
    this.#notBefore = Infinity;
    const { latest } = this;
    const canCatchUp = latest && (latest.size - latest.end < mostBytes || !this.isFollowing);
    const excerpt = await this.#read(task, canCatchUp ? `?after=${latest.end}` : "");
    if (excerpt) this.#append(excerpt);
    const isRefused = task.settled && [410, 422, 501].includes(this.error?.status ?? 0);
    if (excerpt?.done || isRefused) this.#finalFor = task;
    this.#notBefore = Date.now() + (excerpt ? pollPause : retryPause);
    redraw();
  }

  /** @param {Excerpt} excerpt */
  #append(excerpt) {
    if (excerpt.start !== this.latest?.end) this.excerpts = [];
    if (excerpt.end > excerpt.start) this.excerpts.push(excerpt);
    this.latest = excerpt;
    while (this.isFollowing && this.#isFull) this.excerpts.shift();
  }

  /** @param {Task} task */
  async readEarlier(task) {
    const excerpt = await this.#read(task, `?before=${this.excerpts[0].start}`);
    if (excerpt && excerpt.end === this.excerpts[0]?.start) this.excerpts.unshift(excerpt);
    redrawNow();
  }

  /**
   * @param {Task} task
   * @param {string} query
   * @returns {Promise<?Excerpt>} It is null after an error.
   */
  async #read(task, query) {
    try {
      const excerpt = await get(`${taskPath(task.id)}/output${query}`);
      this.error = null;
      return excerpt;
    } catch (error) {
      this.error = /** @type {ReadError} */ (error);
      this.#finalFor = null;
      return null;
    }
  }
}

/**
 * The file of a subagent is its transcript, that of a workflow its result, and that of an agent under `exec` its
 * frames, so their panes start closed.
 * @param {Output} output
 * @param {Task} task
 */
export function outputPane(output, task) {
  if (!task.output_file) return null;
  const isForPrograms = ["agent", "workflow"].includes(task.kind) || Boolean(task.details?.summary_is);
  const isOpen = output.isOpen ?? !isForPrograms;
  if (isOpen) output.keepUp(task);
  /** @param {Event & {target: HTMLDetailsElement}} event */
  const ontoggle = ({ target }) => {
    output.isOpen = target.open;
    redraw();
  };
  const { latest, error } = output;
  const hasContent = output.hasText || Boolean(latest?.partial);
  const isLive = latest && !latest.done && !error;
  return h("details.card.fold.output", { key: "output", open: isOpen, ontoggle },
    h("summary.line", icon("next"), h("span.title", "Output"), h("span.note", isLive && output.isFollowing && "following")),
    isOpen && hasContent && screen(output, task),
    isOpen && (error || !hasContent) && h("p", { role: "status" }, remark(output)));
}

/**
 * Says why the pane has no text, or no more.
 * @param {Output} output
 */
function remark({ error, latest }) {
  if (error) return capital(error.message);
  if (!latest) return "Loading…";
  return latest.done ? "The task wrote no output." : "No output yet.";
}

/**
 * @param {Output} output
 * @param {Task} task
 */
function screen(output, task) {
  /** @param {Event & {target: Element}} event */
  const onscroll = ({ target }) => {
    output.isFollowing = isAtEnd(target);
  };
  return h("div.screen", { tabindex: 0, role: "region", "aria-label": "Output", onscroll },
    output.excerpts[0]?.start > 0 && h("button", { onclick: () => output.readEarlier(task) }, "Show earlier output"),
    output.excerpts.map(({ start, text }) => h("pre", { key: start }, text)),
    output.latest?.partial && h("pre", { key: "partial" }, output.latest.partial));
}

/** @param {Element} element */
const isAtEnd = (element) => element.scrollHeight - element.scrollTop - element.clientHeight < 4;

const screens = () => [...document.querySelectorAll(".output .screen")];

/**
 * Notes where each pane is scrolled to, and returns a function to call after a drawing. That keeps a pane at its
 * end if it was there or is new, and otherwise keeps the same text in view.
 * @returns {() => void}
 */
export function anchorOutput() {
  const scrolledUp = screens().filter((element) => !isAtEnd(element));
  const anchors = new Map(scrolledUp.map((element) => {
    const text = element.querySelector("pre");
    return [element, { text, top: text?.offsetTop ?? 0 }];
  }));
  return () => {
    for (const element of screens()) {
      const anchor = anchors.get(element);
      const moved = anchor?.text?.isConnected ? anchor.text.offsetTop - anchor.top : element.scrollHeight - element.clientHeight - element.scrollTop;
      if (Math.abs(moved) >= 1) element.scrollTop += moved;
    }
  };
}
