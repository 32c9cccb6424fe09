// What an application prints, as it prints it.

import { Failure, get } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { until } from "../lib/live.js";
import { card, hint } from "../lib/parts.js";

/** More would make the page slow. */
const MOST_LETTERS = 200_000;
const FAILURE_PAUSE = 2000;
/** Bounds the calls for an application that prints without a break. */
const READ_PAUSE = 50;

/**
 * @param {string} id
 * @param {AbortSignal} signal
 */
export function logsCard(id, signal) {
  const text = h("pre", {
    class: "logs",
    tabindex: 0,
    role: "log",
    "aria-label": "Output",
    hidden: true,
  });
  const note = h("div", {}, hint("It has printed nothing so far."));
  let [letters, isCut] = [0, false];

  /** @param {Api["Chunk"][]} chunks */
  function append(chunks) {
    const isAtEnd = text.scrollHeight - text.scrollTop - text.clientHeight < 8;
    for (const { data, stream } of chunks) {
      const piece = typeof data === "string" ? data : decode(data.hex);
      text.append(h("span", { class: stream }, piece));
      letters += piece.length;
    }
    while (letters > MOST_LETTERS && text.childNodes.length > 1) {
      letters -= text.firstChild?.textContent?.length ?? 0;
      text.firstChild?.remove();
      isCut = true;
    }
    text.hidden = false;
    fill(
      note,
      isCut && hint("This is the end of it. All of it: ", h("code", {}, `earmark logs ${id}`)),
    );
    if (isAtEnd) text.scrollTop = text.scrollHeight;
  }

  async function follow() {
    for (let cursor = 0; !signal.aborted;) {
      try {
        /** @type {Api["Logs"]} */
        const logs = await get(`applications/${id}/logs`, { cursor, wait: "20s" }, signal);
        if (logs.items.length > 0) append(logs.items);
        if (logs.complete) return text.hidden && fill(note, hint("It printed nothing."));
        cursor = logs.cursor;
        await until(READ_PAUSE, signal);
        while (document.hidden && !signal.aborted) await until(FAILURE_PAUSE, signal);
      } catch (error) {
        if (!(error instanceof Failure)) throw error;
        if (error.status === 403)
          return fill(note, hint("Only its owner and administrators can read it."));
        if (!error.isPassing) return fill(note, hint(error.message));
        await until(Math.max(FAILURE_PAUSE, error.retryAfter * 1000), signal);
      }
    }
  }

  void follow();
  return card("Output", text, note);
}

/** @param {string} hex */
function decode(hex) {
  return new TextDecoder().decode(
    Uint8Array.from(hex.match(/../g) ?? [], (byte) => parseInt(byte, 16)),
  );
}
