// @ts-nocheck
// The page's one watch. It carries every change, and resumes from its cursor after any break.

import { redraw } from "./redraw.js";
import { get, loggedIn, request } from "./server.js";
import { applyChange, distrustAll } from "./views.js";

// Browsers allow six connections to a server, so a hidden page catches up now and then, and lets go.
const hiddenPause = 3000;
const retryPause = 1000;
// The server sends a keep-alive every 10 seconds.
const longestSilence = 25_000;

/** state is "connecting", "behind", "live" or "lost". Views may be read once there is a cursor. */
export const feed = { state: "connecting", cursor: null };

export async function follow() {
  for (;;) {
    try {
      if (loggedIn()) await watch();
      if (document.hidden || !loggedIn()) await pause(loggedIn() ? hiddenPause : 100);
    } catch (error) {
      if (error.status === 400) feed.cursor = null; // another release may spell cursors otherwise
      setState("lost");
      await pause(retryPause);
    }
  }
}

function setState(state) {
  feed.state = state;
  redraw();
}

function pause(ms) {
  return new Promise((resolve) => {
    document.onvisibilitychange = resolve;
    setTimeout(resolve, ms);
  });
}

/** Returns when the page is hidden or has had to start afresh, and throws if the stream breaks. */
async function watch() {
  if (!feed.cursor) await startAfresh();
  let synced = false;
  for await (const change of changes(`v1/watch?all=true&cursor=${encodeURIComponent(feed.cursor)}`)) {
    if (change?.type === "reset") return startAfresh();
    if (change?.type === "synced") {
      synced = true;
      setState("live");
    } else if (change) {
      if (feed.state !== "live") setState("behind");
      applyChange(change);
    }
    feed.cursor = change?.cursor ?? feed.cursor;
    if (synced && document.hidden) return;
  }
  throw new Error("the stream ended");
}

// Reading again what is on show costs far less than a snapshot of the whole log.
async function startAfresh() {
  feed.cursor = (await get("v1/tasks?limit=1&omit_agents=true")).cursor;
  distrustAll();
}

/** Yields each change, and null for a keep-alive. EventSource would do, if it could send a header. */
async function* changes(path) {
  const connection = new AbortController();
  const arm = () => setTimeout(() => connection.abort(), longestSilence);
  let watchdog = arm();
  try {
    const response = await request(path, { signal: connection.signal });
    const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
    for (let partial = "", chunk; !(chunk = await reader.read()).done; ) {
      clearTimeout(watchdog);
      watchdog = arm();
      const lines = chunk.value.split("\n");
      lines[0] = partial + lines[0];
      partial = lines.pop();
      for (const line of lines) {
        if (line.startsWith("data: ")) yield JSON.parse(line.slice("data: ".length));
        else if (line.startsWith(":")) yield null;
      }
    }
  } finally {
    clearTimeout(watchdog);
    connection.abort();
  }
}
