// @ts-nocheck
// Starts the page, and draws the whole of it from the address and from what has been read.

import { banner, unavailable } from "./banners.js";
import { bar, tabMenu } from "./bar.js";
import { draw, h } from "./dom.js";
import { feed, follow } from "./feed.js";
import { anchorOpenAgent, grantFocus } from "./focus.js";
import { help, onKey } from "./keys.js";
import { list } from "./list.js";
import { loginPage, tryLogIn } from "./login.js";
import { anchorOutput } from "./output.js";
import { overview } from "./overview.js";
import { activeTab, arrive, identify, keepAddress, overviewTab, tabs, takeTicket } from "./place.js";
import { paintWith, redraw } from "./redraw.js";
import { loggedIn, now } from "./server.js";
import { titleOf } from "./status.js";
import { taskPanel } from "./task.js";
import { readTask, readTasks } from "./views.js";

const root = document.getElementById("app");
const unread = { data: null, error: null };

/** While the connection is lost nobody knows what is still running, so clocks stand at this time. */
let knownUntil = 0;

function paint() {
  if (!loggedIn()) {
    document.title = "tasklog";
    draw(root, loginPage());
    return;
  }
  if (feed.state !== "lost") knownUntil = now();
  const ready = feed.cursor !== null;
  const running = ready ? readTasks({ status: "running", limit: 1 }).data?.total : 0;
  const readings = new Map(tabs.map((tab) => [tab, ready ? readTask(tab.name) : unread]));
  for (const [tab, { data }] of readings) identify(tab, data?.id ?? tab.id);

  const active = activeTab();
  const subject = readings.get(active)?.data;
  const heading = subject ? titleOf(subject) : active === overviewTab && active.name;
  document.title = `${running > 0 ? `(${running}) ` : ""}${heading ? `${heading} · ` : ""}tasklog`;

  // A panel that is behind stays in the document as it was, and so keeps its place.
  const panel = (tab, content) => {
    const shown = tab === active;
    const props = { key: tabs.includes(tab) ? `task ${tab.name}` : (tab?.name ?? "list"), role: "tabpanel", "aria-label": tab?.name ?? "Tasks", tabindex: -1, inert: !shown, frozen: !shown };
    return h("section.panel", props, shown && (ready ? content() : h("div.page", unavailable("The log"))));
  };
  const restoreScrolling = [anchorOpenAgent(), anchorOutput()];
  draw(root,
    bar(readings, running, feed.state),
    banner(),
    h("main.panels",
      panel(undefined, () => list(knownUntil)),
      panel(overviewTab, () => overview(knownUntil)),
      tabs.map((tab) => panel(tab, () => taskPanel(tab, readings.get(tab), knownUntil)))),
    tabMenu(readings),
    help());
  restoreScrolling.forEach((restore) => restore());
  carryFocus();
  grantFocus();
  revealTab();
  keepAddress();
}

const lastFocused = new WeakMap();
let front = null;

/** When the user brings another panel to the front, the focus goes to where it last was in that one. */
function carryFocus() {
  const panel = root.querySelector(".panel:not([inert])");
  if (panel === front) return;
  front = panel;
  const last = lastFocused.get(panel);
  (last?.isConnected ? last : panel).focus({ preventScroll: true });
}

let stripLayout = "";

/** Scrolls the strip to the tab in front when that has changed place or size, and otherwise leaves it to the user. */
function revealTab() {
  const tab = root.querySelector("[aria-selected=true]").parentElement;
  const layout = [activeTab()?.name, tab.offsetWidth, tab.closest(".tabs").offsetWidth, tabs.length].join();
  if (layout !== stripLayout) tab.scrollIntoView({ block: "nearest", inline: "nearest" });
  stripLayout = layout;
}

async function enter() {
  const ticket = takeTicket();
  if (ticket) await tryLogIn(ticket);
  arrive();
}

await enter();
paintWith(paint);
addEventListener("popstate", enter);
addEventListener("keydown", (event) => loggedIn() && onKey(event));
addEventListener("focusin", ({ target }) => front?.contains(target) && lastFocused.set(front, target));
setInterval(redraw, 500);
redraw();
follow();
