// @ts-nocheck
// What a browser without a key is shown.

import { h } from "./dom.js";
import { capital } from "./format.js";
import { redrawNow } from "./redraw.js";
import { logIn } from "./server.js";

let failure = null;

export async function tryLogIn(secret) {
  failure = await logIn(secret).then(() => null, (error) => error);
  redrawNow();
}

export function loginPage() {
  const onsubmit = (event) => {
    event.preventDefault();
    tryLogIn(event.target.elements.token.value.trim());
  };
  return h("main.card.empty.login",
    h("img", { src: "assets/icon.svg", alt: "" }),
    h("h1", "Log in to tasklog"),
    h("p", "This command opens a link that logs this browser in:"),
    h("pre", "tasklog ui"),
    h("p", "Or give the server's token. The browser does not keep it."),
    h("form.controls", { onsubmit }, h("input", { name: "token", type: "password", required: true, placeholder: "TASKLOG_TOKEN", "aria-label": "Token" }), h("button", "Log in")),
    failure && h("p.notice", { role: "alert", "data-state": "failed" }, capital(failure.message)));
}
