// @ts-nocheck
// Requests to the API, the key that they bear, and the server's clock.

import { redraw } from "./redraw.js";

// Local storage belongs to one port. A cookie would be sent to every server on this host.
const keyName = "tasklog.key";

export const loggedIn = () => localStorage.getItem(keyName) !== null;

/** Trades a link's ticket, or the token, for a key. */
export async function logIn(secret) {
  const response = await request("login", { method: "POST", headers: { Authorization: `Bearer ${secret}` } });
  localStorage.setItem(keyName, (await response.json()).key);
}

let skew = 0;

/** The server's time, in milliseconds. */
export const now = () => Date.now() + skew;

/** isDemo is true if the server is that of `tasklog demo`. answeredAt is when it last replied, by the browser's clock. */
export const server = { isDemo: false, answeredAt: 0 };

/** The browser's time zone as a parameter, so that the server's days are the reader's. */
const zone = Intl.DateTimeFormat().resolvedOptions().timeZone;
export const zoneParameter = zone && zone !== "Etc/Unknown" ? zone : "UTC";

/** Resolves to a response that succeeded. An error has a status if the server gave one. */
export async function request(path, options = {}) {
  const key = localStorage.getItem(keyName);
  const sent = Date.now();
  const response = await fetch(path, { headers: { Authorization: `Bearer ${key}` }, ...options }).catch(() => {
    throw new Error("the server cannot be reached");
  });
  server.answeredAt = Date.now();
  server.isDemo = response.headers.has("Tasklog-Demo");
  // The server read its clock between the two instants. The skew moves no more than that requires.
  const serverTime = Date.parse(response.headers.get("Tasklog-Now"));
  if (serverTime) skew = Math.min(Math.max(skew, serverTime - Date.now()), serverTime - sent);
  if (response.ok) return response;

  if (response.status === 401 && !options.headers && key === localStorage.getItem(keyName)) {
    localStorage.removeItem(keyName);
    redraw();
  }
  const problem = await response.json().catch(() => ({}));
  throw Object.assign(new Error(problem.detail ?? `the server answered ${response.status}`), { status: response.status });
}

const slowAfter = 1000;
const pending = new Set();

/** Whether a read has been waiting for long enough that the page may be out of date. */
export const isSlow = () => [...pending].some(({ began }) => Date.now() - began > slowAfter);

export async function get(path) {
  const read = { began: Date.now() };
  pending.add(read);
  try {
    return await (await request(path, { signal: AbortSignal.timeout(30_000) })).json();
  } finally {
    pending.delete(read);
  }
}

export const taskPath = (id) => `v1/tasks/${encodeURIComponent(id)}`;
