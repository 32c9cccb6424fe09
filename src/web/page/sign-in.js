// Signing in with a token.

import { call, explain } from "./lib/api.js";
import { fill, h } from "./lib/dom.js";
import { command, field, hint, notice } from "./lib/parts.js";

/**
 * @param {string} complaint Why the last session or link is no good, if there was one.
 * @param {() => unknown} onSignedIn
 */
export function signInForm(complaint, onSignedIn) {
  const token = h("input", { type: "password", autocomplete: "current-password", required: true });
  const outcome = h("div", { role: "alert" }, complaint && notice("warn", complaint));
  const submit = async (/** @type {Event} */ event) => {
    event.preventDefault();
    try {
      await call("POST", "session", { body: { token: token.value } });
      onSignedIn();
    } catch (error) {
      fill(outcome, notice("bad", explain(error)));
      token.select();
    }
  };
  return h(
    "form",
    { class: "card sign-in", submit },
    h("h1", {}, "Sign in"),
    hint("See what is free on the cluster, and book it."),
    outcome,
    field("Token", token),
    h("button", { class: "primary" }, "Sign in"),
    h("hr"),
    hint("Or get a link that signs you in, wherever the command line is set up:"),
    command("earmark open"),
    hint("No token? An administrator can make you one."),
  );
}
