// Calls to the server. Addresses are relative, so that a proxy may serve the page under a path.

import { localise } from "./time.js";

/** @typedef {Record<string, string | number | boolean | null | undefined>} Query */

export class Failure extends Error {
  /**
   * @param {number} status Zero if there was no answer.
   * @param {Partial<Api["Problem"]>} problem
   * @param {number} retryAfter In seconds.
   */
  constructor(status, problem = {}, retryAfter = 0) {
    const detail = localise(problem.detail ?? `the server answered with status ${status}`);
    const passing = {
      0: "The server cannot be reached.",
      429: "You are asking faster than the server allows.",
      502: "The server cannot be reached.",
      503: "The server is busy or restarting.",
      504: "The server took too long to answer.",
    }[status];
    super(passing ?? `${detail[0].toUpperCase()}${detail.slice(1)}.`);
    this.status = status;
    this.problem = problem;
    /** Whether the same call may work in a moment. */
    this.isPassing = passing !== undefined;
    this.retryAfter = retryAfter;
  }
}

/**
 * What to tell someone whose change failed.
 * @param {unknown} error
 */
export function explain(error) {
  if (!(error instanceof Failure)) throw error;
  if (!error.isPassing) return error.message;
  const when = error.retryAfter > 1 ? `in ${error.retryAfter} seconds` : "in a moment";
  return `${error.message} Try again ${when}; it will not be done twice.`;
}

/**
 * @param {string} path
 * @param {Query} query
 */
export function address(path, query = {}) {
  const given = Object.entries(query).filter(([, value]) => value || value === 0);
  const text = new URLSearchParams(given.map(([name, value]) => [name, String(value)])).toString();
  return text ? `${path}?${text}` : path;
}

/**
 * @param {string} method
 * @param {string} url
 * @param {{body?: unknown, headers?: Record<string, string>, signal?: AbortSignal}} options
 * @returns {Promise<any>}
 */
export async function call(method, url, { body, headers, signal } = {}) {
  const response = await fetch(url, {
    method,
    signal,
    body: JSON.stringify(body),
    headers: { "Content-Type": "application/json", "X-Requested-With": "earmark", ...headers },
  }).catch(() => null);
  if (!response) throw new Failure(0);
  if (response.status === 204) return;
  const answer = await response.json().catch(() => undefined);
  if (response.ok && answer) return answer;
  const wait = Number(response.headers.get("Retry-After")) || 0;
  throw new Failure(response.ok ? 0 : response.status, answer, wait);
}

/**
 * @param {string} path
 * @param {Query} [query]
 * @param {AbortSignal} [signal]
 */
export function get(path, query, signal) {
  return call("GET", address(`v1/${path}`, query), { signal });
}

/**
 * @param {string} path
 * @param {Query} [query]
 * @returns {Promise<any[]>}
 */
export async function list(path, query) {
  return (await get(path, query)).items;
}

/**
 * The keys of changes whose outcome is not known.
 * @type {Map<string, string>}
 */
const unsettled = new Map();

/**
 * A change that may be repeated after a failure, and is still made only once.
 * @param {string} method
 * @param {string} path
 * @param {unknown} [body]
 */
export async function change(method, path, body) {
  const what = JSON.stringify([method, path, body]);
  const key = unsettled.get(what) ?? crypto.getRandomValues(new Uint32Array(4)).join("-");
  unsettled.delete(what);
  try {
    return await call(method, `v1/${path}`, { body, headers: { "Idempotency-Key": key } });
  } catch (error) {
    if (error instanceof Failure && error.isPassing) unsettled.set(what, key);
    throw error;
  }
}
