// What the chart of a plan and the rows of its nodes are both drawn from.

import { svg } from "../lib/dom.js";
import { AXIS_HEIGHT } from "./axis.js";

/** @import { Interval } from "../lib/time.js" */
/** @import { TimeAxis } from "./axis.js" */
/** @import { Level } from "./pack.js" */
/** @typedef {TimeAxis & {y: (amount: number) => number}} Frame */

const ruler = document.createElement("canvas").getContext("2d");

/**
 * @param {TimeAxis} axis
 * @param {{top: number, bottom: number, most: number}} lane
 * @returns {Frame}
 */
export function frameOf(axis, { top, bottom, most }) {
  const y = (/** @type {number} */ amount) =>
    Math.round(10 * (bottom - (Math.min(Math.max(amount, 0), most) / most) * (bottom - top))) / 10;
  return { ...axis, y };
}

/**
 * The area under levels, as one shape.
 * @param {Frame} frame
 * @param {Level[]} levels
 * @param {string} kind
 */
export function area({ x, y }, levels, kind) {
  const parts = levels.map(({ start, end, amount }, index) => {
    const opening = levels[index - 1]?.end === start ? "" : `M${x(start)} ${y(0)}`;
    const closing = levels[index + 1]?.start === end ? "" : `V${y(0)}`;
    return `${opening}V${y(amount)}H${x(end)}${closing}`;
  });
  return svg("path", { class: kind, d: parts.join("") });
}

/**
 * @param {Frame} frame
 * @param {Interval} interval
 * @param {number} low
 * @param {number} high
 * @param {string} kind
 */
export function box({ across, y }, interval, low, high, kind) {
  const height = Math.max(y(low) - y(high), 2);
  return svg("rect", { class: kind, ...across(interval), y: y(low) - height, height });
}

/**
 * How wide a text is in a chart.
 * @param {string} text
 */
export function widthOf(text, weight = 400) {
  if (!ruler) return 0;
  ruler.font = `${weight} 11.5px system-ui, sans-serif`;
  return ruler.measureText(text).width;
}

/**
 * As much of a text as fits, unless that is too little to read.
 * @param {string} text
 * @param {number} width
 */
export function clip(text, width, weight = 400) {
  if (widthOf(text, weight) <= width) return text;
  let fitting = "";
  for (const letter of text) {
    if (widthOf(`${fitting}${letter}…`, weight) > width) break;
    fitting += letter;
  }
  return fitting.length < 3 ? "" : `${fitting}…`;
}

/**
 * A line at the present.
 * @param {TimeAxis} axis
 * @param {number} now
 * @param {number} bottom
 */
export function nowLine(axis, now, bottom) {
  const x = axis.x(now);
  return (
    axis.shows({ start: now, end: now }) &&
    svg(
      "g",
      { class: "now" },
      svg("line", { x1: x, x2: x, y1: AXIS_HEIGHT, y2: bottom }),
      svg("circle", { cx: x, cy: AXIS_HEIGHT, r: 3.5 }),
    )
  );
}

/** The stripes that mark maintenance. */
export function stripes() {
  const tile = { width: 6, height: 6, patternUnits: "userSpaceOnUse" };
  return svg(
    "pattern",
    { id: "stripes", ...tile, patternTransform: "rotate(45)" },
    svg("rect", { width: 6, height: 6 }),
    svg("rect", { width: 2, height: 6 }),
  );
}
