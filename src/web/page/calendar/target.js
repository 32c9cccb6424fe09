// How a plan's Kubernetes target is doing.

import { get } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { notice } from "../lib/parts.js";
import { targetOf } from "../lib/plans.js";
import { localise, showTime } from "../lib/time.js";

/**
 * @typedef {object} TargetStatus
 * @property {boolean} healthy
 * @property {boolean} dry_run
 * @property {string | null} last_pass
 * @property {string | null} problem
 * @property {{reservation: string, detail: string}[]} shortfall
 */

const MOST_SHORTFALLS = 5;

/**
 * Nothing, for a plan with another target or a viewer who may not know.
 * @param {Api["Plan"] | undefined} plan
 * @param {string} [only] The one reservation whose shortfall matters.
 */
export async function targetNotice(plan, only) {
  if (!plan || targetOf(plan) !== "kubernetes") return null;
  /** @type {TargetStatus | undefined} */
  const status = await get(`plans/${plan.name}/target`).catch((failure) => {
    if (failure.status !== 403) throw failure;
  });
  if (!status) return null;
  const { healthy, dry_run, last_pass, problem, shortfall } = status;
  const short = shortfall.filter(({ reservation }) => (only ?? reservation) === reservation);
  const headline = !healthy
    ? "Kubernetes is not following this plan."
    : dry_run
      ? "Dry run: Kubernetes is only being read."
      : "Kubernetes delivers this plan.";
  const items = short.slice(0, MOST_SHORTFALLS).map(({ reservation, detail }) => {
    const link = h("a", { href: `#/reservations/${reservation}` }, `Reservation ${reservation}`);
    return h("li", {}, link, ` is short: ${localise(detail)}`);
  });
  return notice(
    !healthy ? "bad" : dry_run || short.length > 0 ? "warn" : "plain",
    h("strong", {}, headline),
    dry_run && " Bookings hold no capacity there.",
    last_pass ? ` Last checked ${showTime(last_pass)}.` : " It has not been checked yet.",
    problem && h("p", {}, localise(problem)),
    !healthy && h("p", {}, "Bookings stand, but may not be delivered. Tell an administrator."),
    short.length > 0 &&
      h(
        "ul",
        {},
        items,
        short.length > items.length && h("li", {}, `and ${short.length - items.length} more`),
      ),
  );
}
