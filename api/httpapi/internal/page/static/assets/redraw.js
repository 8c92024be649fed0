// @ts-nocheck
// Whoever changes what the page shows calls redraw. Calls that come close together draw once.

let painter = () => {};
let timer = null;

export function paintWith(paint) {
  painter = paint;
}

// A timer, unlike an animation frame, also runs in a hidden page, whose title has to stay right.
export function redraw() {
  timer ??= setTimeout(redrawNow, 40);
}

/** For the user's own actions, and for callers that go on to focus what is drawn. */
export function redrawNow() {
  clearTimeout(timer);
  timer = null;
  painter();
}
