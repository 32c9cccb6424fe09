// All that the calendar draws, with instants for times.

import { amountIn } from "../lib/amounts.js";
import { nominal } from "../lib/plans.js";
import { timed } from "../lib/time.js";

/** @import { Period } from "../lib/period.js" */
/** @import { Interval } from "../lib/time.js" */
/** @typedef {ReturnType<typeof sceneOf>} Scene */
/** @typedef {Omit<Api["Block"], "start" | "end"> & Interval} Block */

/**
 * What the booking form has the calendar show.
 * @typedef {{offer?: Api["Offer"], shortfall?: Api["Shortfall"][]}} Marks
 */

/**
 * @param {Api["Calendar"]} calendar
 * @param {{plan: Api["Plan"], resource: string, period: Period, user: string}} subject
 */
export function sceneOf(calendar, subject) {
  const { plan, resource, period } = subject;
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
