// Keeps the focus and the scroll position with the reader while the page changes.

/** The elements that j and k move through. */
export const rowSelector = "a.row, a.line, a.lane, summary";

/** @returns {?HTMLElement} */
export const frontPanel = () => document.querySelector(".panel:not([inert])");

/**
 * Whether the middle of an element is within the panel in front.
 * @param {Element} element
 */
export function isInView(element) {
  const { top, height } = element.getBoundingClientRect();
  const frame = frontPanel()?.getBoundingClientRect();
  const middle = top + height / 2;
  return frame !== undefined && height > 0 && middle > frame.top && middle < frame.bottom;
}

/** @type {?string} The selector of the element that gets the focus as soon as it is there. */
let wanted = null;

/**
 * Gives the focus to an element of the front panel once it has been drawn, unless the user does something first.
 * @param {string} selector
 */
export function focusWhenDrawn(selector) {
  wanted = selector;
}

for (const type of ["keydown", "pointerdown"]) {
  addEventListener(type, () => { wanted = null; }, { capture: true });
}

/** Must be called after each drawing. */
export function grantFocus() {
  const element = wanted && frontPanel()?.querySelector(wanted);
  if (!(element instanceof HTMLElement)) return;
  wanted = null;
  element.focus();
}

/** Moves the focus to the list's first row. While the rows are on their way, or if there are none, the panel has it. */
export function focusFirstRow() {
  frontPanel()?.focus({ preventScroll: true });
  focusWhenDrawn(`#rows:not([inert]) :is(${rowSelector})`);
  grantFocus();
}

/**
 * Notes where an open agent is on the screen, and returns a function that scrolls it back there after a drawing.
 * Browsers anchor only the topmost element in view, and none at the top of a page.
 * @returns {() => void}
 */
export function anchorOpenAgent() {
  const panel = frontPanel();
  const open = [...(panel?.querySelectorAll(".phase > details[open] > summary") ?? [])].filter(isInView);
  const anchor = open.find((summary) => summary === document.activeElement) ?? open[0];
  if (!panel || !anchor) return () => {};
  const { top } = anchor.getBoundingClientRect();
  return () => {
    const moved = anchor.isConnected ? anchor.getBoundingClientRect().top - top : 0;
    if (Math.abs(moved) >= 1) panel.scrollTop += moved;
  };
}
