// All that the calendar draws, with instants for times.

import { amountIn, showAmount, showBare } from "../lib/amounts.js";
import { maySee, nominal } from "../lib/plans.js";
import { timed } from "../lib/time.js";
import { peak } from "./pack.js";

/** @import { Period } from "../lib/period.js" */
/** @import { Interval } from "../lib/time.js" */
/** @import { Viewer } from "../lib/view.js" */
/** @typedef {ReturnType<typeof sceneOf>} Scene */
/** @typedef {Omit<Api["Block"], "start" | "end"> & Interval} Block */

/**
 * What the booking form has the calendar show.
 * @typedef {{offer?: Api["Offer"], shortfall?: Api["Shortfall"][]}} Marks
 */

/**
 * @param {Api["Calendar"]} calendar
 * @param {{plan: Api["Plan"], resource: string, period: Period, viewer: Viewer}} subject
 */
export function sceneOf(calendar, subject) {
  const { plan, resource, period, viewer } = subject;
  const maintenance = (plan.capacity_changes ?? []).map((change) => {
    const isOutage = Object.keys({ ...change.add, ...change.remove }).length === 0;
    return {
      start: Date.parse(change.start),
      end: change.end ? Date.parse(change.end) : Infinity,
      node: change.node,
      reason: change.reason,
      amount: isOutage ? Infinity : amountIn(change.remove, resource),
    };
  });
  return {
    ...subject,
    now: Date.parse(calendar.now),
    nominal: nominal(plan, resource),
    capacity: calendar.capacity.map(timed),
    reserved: calendar.reserved.map(timed),
    own: calendar.own.map(timed),
    blocks: calendar.blocks.map(timed),
    leftOut: calendar.blocks_left_out,
    /** Whether there may be load that no block stands for. */
    isPartial: calendar.blocks_left_out > 0 || !maySee(plan, viewer),
    nodes: calendar.nodes.map((node) => ({ ...node, reserved: node.reserved.map(timed) })),
    nodeCount: calendar.node_count,
    maintenance: maintenance.filter(
      ({ start, end, amount }) => amount > 0 && start < period.end && period.start < end,
    ),
  };
}

/**
 * What an offer would take at each of its times, in all or of one node.
 * @param {Api["Offer"] | undefined} offer
 * @param {Scene} scene
 * @param {string} [node]
 */
export function offered(offer, { plan, resource }, node) {
  /** @type {Map<string, Interval & {amount: number}>} */
  const levels = new Map();
  for (const placement of offer?.allocation ?? []) {
    if (node && placement.node !== node) continue;
    const size = {
      ...plan.container_defaults,
      ...offer?.request.stages[placement.stage].resources,
    };
    const key = placement.start + placement.end;
    const amount = placement.containers * amountIn(size, resource);
    levels.set(key, { ...timed(placement), amount: amount + (levels.get(key)?.amount ?? 0) });
  }
  return [...levels.values()];
}

/**
 * @template {{needed: number, free: number}} Shortfall
 * @param {Shortfall[]} shortfalls Of one resource.
 */
export function worstOf(shortfalls) {
  return shortfalls.toSorted((a, b) => a.free - a.needed - (b.free - b.needed)).at(0);
}

/**
 * Such as "4 of 8 GPUs free".
 * @param {Scene} scene
 * @param {number} time
 */
export function freeAt({ capacity, reserved, resource }, time) {
  const [all, taken] = [capacity, reserved].map((levels) =>
    peak(levels, { start: time, end: time + 1 }),
  );
  return `${showBare(resource, Math.max(all - taken, 0))} of ${showAmount(resource, all)} free`;
}
