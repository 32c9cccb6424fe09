// Keeps a view current. The event stream only says that something changed; the view reads the rest.

import { Failure } from "./api.js";

/** Time passes and containers come and go without an event. */
const QUIET_PAUSE = 10_000;
const SHORTEST_PAUSE = 500;
/** A view that is slow to read rests this many times as long, so it takes little of the server. */
const REST_FACTOR = 4;
const FAILURE_PAUSE = 2000;

/**
 * Refreshes until the signal says stop, and reports how each attempt went.
 * @param {() => Promise<void>} refresh
 * @param {(failure?: Failure) => void} report
 * @param {AbortSignal} signal
 */
export async function keepCurrent(refresh, report, signal) {
  while (!signal.aborted) {
    // It is open before the view reads, so no change falls between the two. It is closed at the
    // first event, so a busy server does not send thousands.
    const stream = new EventSource("v1/events/stream");
    let shortest = FAILURE_PAUSE;
    stream.addEventListener("open", () => (shortest = SHORTEST_PAUSE));
    const news = until(QUIET_PAUSE, signal, stream, "message", "error").then(() => stream.close());
    await until(SHORTEST_PAUSE, signal, stream, "open", "error");
    const began = performance.now();
    let failure;
    try {
      if (!signal.aborted) await refresh();
    } catch (error) {
      if (!(error instanceof Failure)) throw error;
      failure = error;
    }
    if (!signal.aborted) report(failure);
    if (failure?.isPassing) {
      await until(Math.max(FAILURE_PAUSE, failure.retryAfter * 1000), signal);
    } else {
      const rest = Math.max(shortest, REST_FACTOR * (performance.now() - began));
      await Promise.all([news, until(rest, signal)]);
    }
    stream.close();
    // A browser allows six connections to a server, so hidden tabs hold none.
    while (document.hidden && !signal.aborted) {
      await until(QUIET_PAUSE, signal, document, "visibilitychange");
    }
  }
}

/**
 * Waits for the time, the signal or one of the events, whichever comes first.
 * @param {number} milliseconds
 * @param {AbortSignal} signal
 * @param {EventTarget} [target]
 * @param {string[]} events
 * @returns {Promise<void>}
 */
export function until(milliseconds, signal, target, ...events) {
  return new Promise((resolve) => {
    const done = new AbortController();
    const finish = () => {
      clearTimeout(timer);
      done.abort();
      resolve();
    };
    const timer = setTimeout(finish, signal.aborted ? 0 : milliseconds);
    signal.addEventListener("abort", finish, { signal: done.signal });
    for (const event of events) target?.addEventListener(event, finish, { signal: done.signal });
  });
}

/**
 * Makes a gate that lets only the answer to the newest question through.
 * @returns {<Answer>(asking: Promise<Answer>) => Promise<Answer | undefined>}
 */
export function newestOnly() {
  let count = 0;
  return async (asking) => {
    const turn = ++count;
    await asking.catch(() => {});
    return turn === count ? asking : undefined;
  };
}
