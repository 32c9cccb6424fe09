// Offers and refusals, in words.

import { worstOf } from "../calendar/scene.js";
import { counted, showAmount, showBare, showSize } from "../lib/amounts.js";
import { h } from "../lib/dom.js";
import { button, hint, notice } from "../lib/parts.js";
import { showLength, showSpan, timed } from "../lib/time.js";

/** @import { Failure } from "../lib/api.js" */

const KINDS = {
  as_asked: "As asked",
  later: "Later",
  earlier: "Earlier",
  fewer: "Fewer containers",
  shorter: "Shorter",
  split: "Smaller containers",
};
/** @type {Record<string, string | undefined>} */
const REFUSALS = {
  no_room: "There is no room then.",
  quota_exceeded: "That is over your quota.",
  exceeds_capacity: "That could never fit.",
  search_limit: "That is too hard to place.",
};
/** @type {Record<string, string | undefined>} */
const FIELDS = {
  deadline: "The end",
  earliest_start: "The start",
  resources: "The size",
  duration: "The length",
  rule: "The rule",
  offered: "That offer",
};

/** @param {Api["Offer"]} offer */
export function fits(offer) {
  const nodes = [...new Set(offer.allocation.flatMap((placement) => placement.node ?? []))];
  const where = nodes.length > 2 ? counted(nodes.length, "node") : nodes.join(" and ");
  return notice(
    "good",
    h("strong", {}, offer.request.recurrence ? "It fits, starting" : "It fits"),
    h("p", {}, showSpan(offer), where && `, on ${where}`),
  );
}

/**
 * @param {Api["Offer"][]} offers
 * @param {{book: (request: Api["Request"]) => void, preview: (offer?: Api["Offer"]) => void}} actions
 */
export function alternatives(offers, { book, preview }) {
  if (offers.length === 0) return hint("Nothing near it fits. Try smaller or fewer containers.");
  const items = offers.map((offer) => {
    const { start, end } = timed(offer);
    const what = `${showSize(offer.request.stages[0])} for ${showLength(end - start)}`;
    const [show, hide] = [() => preview(offer), () => preview()];
    return h(
      "li",
      // Two offers may read alike, and the one on show must be the one that is booked.
      {
        "data-request": JSON.stringify(offer.request),
        pointerenter: show,
        focusin: show,
        pointerleave: hide,
        focusout: hide,
      },
      h("strong", {}, KINDS[offer.kind]),
      h("p", {}, showSpan(offer)),
      hint(what),
      button("Book", () => book(offer.request), {
        "aria-label": `Book ${KINDS[offer.kind].toLowerCase()}: ${showSpan(offer)}`,
        "data-key": offer.kind,
      }),
    );
  });
  return h("ul", { class: "rows", "aria-label": "What would work" }, items);
}

/** @param {Failure} failure */
export const isRefusal = ({ problem }) => REFUSALS[problem.code ?? ""] !== undefined;

/** @param {Failure} failure */
export function refusal({ problem, message }) {
  const all = problem.shortfall ?? [];
  const short = worstOf(all.filter(({ resource }) => resource === all[0].resource));
  const isPlain = problem.code === "no_room" && problem.proved && short;
  const why = isPlain
    ? `It needs ${showAmount(short.resource, short.needed)}, but can get ${showBare(short.resource, short.free)} during ${showSpan(short)}.`
    : message;
  return notice("bad", h("strong", {}, REFUSALS[problem.code ?? ""]), h("p", {}, why));
}

/**
 * The server's complaint about a value, under a name that the form's user knows.
 * @param {Failure} failure
 */
export function complaint({ problem, message }) {
  const field = problem.field?.split(".").at(-1) ?? "";
  return notice(
    "warn",
    h("strong", {}, `${FIELDS[field] ?? `The ${field}`} will not do`),
    h("p", {}, message),
  );
}
