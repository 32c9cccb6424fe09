// Long lists, which show more on request.

import { button } from "./parts.js";

/** @import { Context } from "./view.js" */

const PAGE = 50;
/** The most that the server sends at once. */
const MOST = 10_000;

/**
 * @param {Context} context
 * @param {string} name What the address calls this list's length.
 */
export function paged({ query, go }, name) {
  const limit = () => Math.min(Math.max(Math.floor(Number(query.get(name))) || 0, PAGE), MOST);
  return {
    limit,
    /** @param {unknown} hasMore */
    more: (hasMore) =>
      Boolean(hasMore) &&
      limit() < MOST &&
      button(`Show more ${name}`, () => go({ [name]: String(2 * limit()) }), { class: "more" }),
  };
}
