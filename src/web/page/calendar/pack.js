// Lays blocks out as rectangles that neither overlap nor cross the capacity.

/** @import { Interval } from "../lib/time.js" */
/** @typedef {Interval & {amount: number}} Level */
/** @typedef {Interval & {low: number, high: number}} Tile */

/** Fractions of a core do not add up exactly. */
const SLACK = 1e-6;

/**
 * In order of start, each block takes the lowest gap that holds it, or else several gaps. Taken in
 * that order, there are always enough. Where the capacity drops under a block, the rest of it is
 * laid anew.
 * @template {Level} Block
 * @param {Block[]} blocks
 * @param {Level[]} capacity In order of time.
 * @returns {(Block & {tiles: Tile[]})[]} In the order given.
 */
export function pack(blocks, capacity) {
  const packed = blocks.map((block) => ({ ...block, tiles: /** @type {Tile[]} */ ([]) }));
  const queue = packed.toSorted((a, b) => a.start - b.start || b.end - a.end);
  /** @type {Tile[]} */
  let laid = [];
  for (const block of queue) {
    const { start, amount, tiles } = block;
    laid = laid.filter((tile) => tile.end > start).sort((a, b) => a.low - b.low);
    const ranges = rangesFor(amount, laid, trough(capacity, block));
    const top = Math.max(...ranges.map(({ high }) => high)) - SLACK;
    const drop = capacity.find((level) => level.start > start && level.amount < top);
    const end = Math.min(block.end, drop?.start ?? Infinity);
    const more = ranges.map((range) => ({ start, end, ...range }));
    tiles.push(...more);
    laid.push(...more);
    if (end < block.end) {
      const place = queue.findIndex((other) => other.start >= end);
      queue.splice(place < 0 ? queue.length : place, 0, { ...block, start: end });
    }
  }
  return packed;
}

/**
 * @param {number} amount
 * @param {Tile[]} laid From the lowest up.
 * @param {number} ceiling
 */
function rangesFor(amount, laid, ceiling) {
  const gaps = [...laid, { low: Infinity }]
    .map((tile, index) => ({ low: laid[index - 1]?.high ?? 0, high: tile.low }))
    .filter(({ low, high }) => high - low > SLACK);
  const whole = gaps.find(({ low, high }) => low + amount <= Math.min(high, ceiling) + SLACK);
  let rest = amount;
  return (whole ? [whole] : gaps).flatMap(({ low, high }) => {
    const part = Math.min(rest, high - low);
    rest -= part;
    return part > SLACK ? { low, high: low + part } : [];
  });
}

/**
 * @param {Level[]} levels
 * @param {Interval} interval
 */
function amountsIn(levels, { start, end }) {
  const within = levels.filter((level) => level.start < end && start < level.end);
  return within.map((level) => level.amount);
}

/**
 * The most at any time in an interval.
 * @param {Level[]} levels
 * @param {Interval} interval
 */
export const peak = (levels, interval) => Math.max(0, ...amountsIn(levels, interval));

/**
 * The least of those that lie in an interval, or zero if none does.
 * @param {Level[]} levels
 * @param {Interval} interval
 */
export function trough(levels, interval) {
  return Math.min(peak(levels, interval), ...amountsIn(levels, interval));
}
