// Small parts that several views share.

import { explain } from "./api.js";
import { fill, h, svg } from "./dom.js";

/** @import { Attributes, Child } from "./dom.js" */

/** @type {Record<string, string>} */
const TONES = {
  active: "good",
  running: "good",
  ready: "good",
  succeeded: "good",
  scheduled: "accent",
  waiting: "warn",
  draining: "warn",
  stopping: "warn",
  "at risk": "warn",
  failed: "bad",
  lost: "bad",
};

/** @param {string} state */
export function badge(state) {
  return h("span", { class: `badge ${TONES[state] ?? ""}` }, state);
}

/**
 * @param {string} label
 * @param {() => unknown} click
 * @param {Attributes} [more]
 */
export function button(label, click, more) {
  return h("button", { type: "button", "data-key": label, click, ...more }, label);
}

/**
 * @param {Child} label
 * @param {Child[]} controls
 */
export function field(label, ...controls) {
  return h("label", { class: "field" }, h("span", {}, label), ...controls);
}

/**
 * @param {string[][]} options Each is a value and its label.
 * @param {string} [chosen]
 * @param {Attributes} [more]
 */
export function select(options, chosen, more) {
  const option = (/** @type {string[]} */ [value, label]) =>
    h("option", { value, selected: value === chosen }, label);
  return h("select", more, options.map(option));
}

/**
 * @param {string} label
 * @param {string[][]} options
 * @param {string} chosen
 * @param {(value: string) => void} choose
 */
export function choice(label, options, chosen, choose) {
  const change = (/** @type {{target: HTMLSelectElement}} */ event) => choose(event.target.value);
  return field(label, select(options, chosen, { "data-key": label, change }));
}

/**
 * Buttons of which one is pressed.
 * @param {string} label
 * @param {string[][]} options
 * @param {string} chosen
 * @param {(value: string) => void} choose
 */
export function segments(label, options, chosen, choose) {
  const segment = (/** @type {string[]} */ [value, text]) =>
    button(text, () => choose(value), { "aria-pressed": String(value === chosen) });
  return h("div", { class: "segments", role: "group", "aria-label": label }, options.map(segment));
}

/**
 * @param {string} title
 * @param {Child[]} children
 */
export function card(title, ...children) {
  return h("section", { class: "card" }, h("h2", {}, title), ...children);
}

/**
 * @param {"good" | "warn" | "bad" | "plain"} tone
 * @param {Child[]} children
 */
export function notice(tone, ...children) {
  return h("div", { class: `notice ${tone}` }, ...children);
}

/** @param {Child[]} children */
export const hint = (...children) => h("p", { class: "hint" }, ...children);

/**
 * @param {string} title
 * @param {Child} advice What to do next.
 * @param {Child} [action]
 */
export function empty(title, advice, action) {
  return h("div", { class: "empty" }, h("strong", {}, title), hint(advice), action);
}

/**
 * Empty columns are left out. On a narrow screen each row becomes a block, and the cells carry their headings.
 * @param {string[]} headings
 * @param {Child[][]} rows
 */
export function table(headings, rows) {
  const cells = rows.map((row) => row.map((content) => h("div", {}, content)));
  const columns = [...headings.keys()].filter((at) => cells.some((row) => row[at].hasChildNodes()));
  const head = columns.map((at) => h("th", { scope: "col" }, headings[at]));
  const body = cells.map((row) =>
    h(
      "tr",
      {},
      columns.map((at) => h("td", { "data-heading": headings[at] }, row[at])),
    ),
  );
  return h("table", {}, h("thead", {}, h("tr", {}, head)), h("tbody", {}, body));
}

/**
 * Those without a value are left out.
 * @param {[string, Child][]} pairs
 */
export function facts(pairs) {
  const given = pairs.filter(([, value]) => value);
  const terms = given.map(([label, value]) => [h("dt", {}, label), h("dd", {}, value)]);
  return h("dl", { class: "facts" }, terms);
}

/**
 * A bar of parts that follow one another. The words beside it must say the same.
 * @param {number} whole
 * @param {Record<string, number>} parts By their class.
 */
export function bar(whole, parts) {
  let reached = 0;
  const percent = (/** @type {number} */ amount) => `${(100 * amount) / (whole || 1)}%`;
  const pieces = Object.entries(parts).map(([kind, amount]) => {
    const x = percent(reached);
    reached += Math.max(amount, 0);
    return svg("rect", { class: kind, x, width: percent(Math.max(amount, 0)), height: "100%" });
  });
  return svg("svg", { class: "bar", "aria-hidden": "true" }, pieces);
}

/** @param {Record<string, string | false>} entries By their class. */
export function legend(entries) {
  const items = Object.entries(entries).map(
    ([kind, label]) => label && h("li", {}, h("i", { class: kind }), label),
  );
  return h("ul", { class: "legend" }, items);
}

/**
 * A line for the shell, with a button that copies it.
 * @param {string} line
 */
export function command(line) {
  const code = h("code", {}, line);
  const copy = button("Copy", async () => {
    // Plain HTTP beyond this machine has no clipboard, and the line is then only selected.
    getSelection()?.selectAllChildren(code);
    await navigator.clipboard?.writeText(line).then(() => {
      copy.textContent = "Copied";
    });
  });
  return h("div", { class: "command" }, code, copy);
}

/**
 * Asks before a change, and stays open with the reason if that fails.
 * @param {{title: string, verb: string, isFinal?: boolean, act: () => Promise<unknown>}} question
 * @param {Child[]} children
 */
export function ask({ title, verb, isFinal, act }, ...children) {
  const outcome = h("div", { role: "alert" });
  const confirm = h("button", { class: isFinal ? "danger" : "primary" }, verb);
  const submit = async (/** @type {Event} */ event) => {
    event.preventDefault();
    if (confirm.ariaDisabled) return;
    confirm.ariaDisabled = "true";
    try {
      await act();
      dialog.close();
    } catch (error) {
      fill(outcome, notice("bad", explain(error)));
    }
    confirm.ariaDisabled = null;
  };
  const back = button("Go back", () => dialog.close());
  const form = h("form", { submit }, h("h2", {}, title), ...children, outcome);
  form.append(h("div", { class: "actions" }, back, confirm));
  /** @type {HTMLDialogElement} */
  const dialog = h("dialog", { "aria-label": title, close: () => dialog.remove() }, form);
  document.querySelector("main")?.append(dialog);
  dialog.showModal();
}
