// Where times lie across a chart, and the marks that say so.

import { svg } from "../lib/dom.js";
import { HAS_12_HOURS, HOUR, formatter, midnight } from "../lib/time.js";

/** @import { Period } from "../lib/period.js" */
/** @import { Interval } from "../lib/time.js" */
/** @typedef {ReturnType<typeof timeAxis>} TimeAxis */

export const AXIS_HEIGHT = 26;

const hourName = formatter(
  HAS_12_HOURS ? { hour: "numeric" } : { hour: "2-digit", minute: "2-digit" },
);
const dayName = formatter({ weekday: "short", day: "numeric" });
const dateName = formatter({ day: "numeric", month: "short" });

/**
 * @param {Period} period
 * @param {number} left
 * @param {number} right
 */
export function timeAxis(period, left, right) {
  const perPixel = (period.end - period.start) / (right - left);
  const clamp = (/** @type {number} */ time) => Math.min(Math.max(time, period.start), period.end);
  const x = (/** @type {number} */ time) =>
    Math.round(10 * (left + (clamp(time) - period.start) / perPixel)) / 10;
  return {
    period,
    left,
    right,
    x,
    timeAt: (/** @type {number} */ pixel) => clamp(period.start + (pixel - left) * perPixel),
    /** The attributes of a rectangle. */
    across: (/** @type {Interval} */ { start, end }) => ({
      x: x(start),
      width: Math.max(x(end) - x(start), 1),
    }),
    shows: (/** @type {Interval} */ { start, end }) => start < period.end && period.start < end,
  };
}

/**
 * The hours of a day or the days of anything longer, with as many names as fit.
 * @param {TimeAxis} axis
 */
export function ticks({ period, left, right }) {
  const isDay = period.span === "day";
  const all = [];
  for (let time = period.start; time < period.end; time = isDay ? time + HOUR : midnight(time, 1)) {
    all.push(time);
  }
  const [format, room] = isDay ? [hourName, 48] : all.length > 7 ? [dateName, 56] : [dayName, 42];
  const every = [1, 2, 3, 4, 6].find((n) => (n * (right - left)) / all.length >= room) ?? 8;
  const isNamed = (/** @type {number} */ time, /** @type {number} */ index) =>
    (isDay ? new Date(time).getHours() : index) % every === 0 &&
    ((all.length - index) * (right - left)) / all.length >= room - 8;
  return all.map((time, index) => ({ time, name: isNamed(time, index) && format.format(time) }));
}

/**
 * The names at the top, and lines down to `bottom`.
 * @param {TimeAxis} axis
 * @param {number} bottom
 */
export function timeGrid(axis, bottom) {
  const marks = ticks(axis).map(({ time, name }) => {
    const x = Math.round(axis.x(time)) + 0.5;
    return [
      svg("line", { x1: x, x2: x, y1: name ? 4 : AXIS_HEIGHT, y2: bottom }),
      name && svg("text", { x: x + 5, y: 16 }, name),
    ];
  });
  return svg("g", { class: "grid" }, marks);
}

/**
 * Round amounts from zero up to the most, in powers of two where it is counted in them.
 * @param {number} most
 */
export function roundAmounts(most) {
  const ten = 10 ** Math.floor(Math.log10(most / 4));
  const step =
    most % 8 === 0 && most % 10 !== 0
      ? 2 ** Math.ceil(Math.log2(most / 5))
      : Math.max(([1, 2, 5].find((n) => n * ten * 5 >= most) ?? 10) * ten, 1);
  return Array.from({ length: Math.floor(most / step) + 1 }, (_, index) => index * step);
}
