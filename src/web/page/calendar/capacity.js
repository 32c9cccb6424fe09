// The chart of a whole plan: its capacity, and the reservations piled up under it.

import { showAmount, showBare, titleOf, unitOf } from "../lib/amounts.js";
import { svg } from "../lib/dom.js";
import { showSpan, timed } from "../lib/time.js";
import { AXIS_HEIGHT, roundAmounts, timeGrid } from "./axis.js";
import { blockShapes } from "./blocks.js";
import { offered, worstOf } from "./scene.js";
import { area, box, frameOf, nowLine, stripes, widthOf } from "./shapes.js";
import { peak, trough } from "./pack.js";

/** @import { TimeAxis } from "./axis.js" */
/** @import { Marks, Scene } from "./scene.js" */
/** @import { Frame } from "./shapes.js" */

/** Room above the capacity for what does not fit under it. */
const HEADROOM = 1.12;

/**
 * @param {TimeAxis} axis
 * @param {Scene} scene
 * @param {Marks} marks
 * @param {number} height
 */
export function capacityChart(axis, scene, marks, height) {
  const { resource, period, now } = scene;
  const full = Math.max(peak(scene.capacity, period), scene.nominal, 1);
  const [most, bottom] = [full * HEADROOM, height - 8];
  const frame = frameOf(axis, { top: AXIS_HEIGHT, bottom, most });
  const amounts = roundAmounts(full / unitOf(resource)).map((count) => {
    const amount = count * unitOf(resource);
    const y = Math.round(frame.y(amount)) + 0.5;
    return [
      svg("line", { x1: axis.left, x2: axis.right, y1: y, y2: y }),
      svg("text", { class: "amount", x: axis.left - 8, y }, showBare(resource, amount)),
    ];
  });
  const chart = svg(
    "svg",
    {
      height,
      role: "group",
      "aria-label": `${titleOf(resource)} booked, ${showSpan(period)}. Arrow keys move between reservations.`,
    },
    stripes(),
    scene.maintenance.map((change) => box(frame, change, 0, scene.nominal, "maintenance")),
    area(frame, scene.capacity, "free"),
    timeGrid(axis, bottom),
    svg("g", { class: "grid" }, amounts),

    scene.isPartial && [area(frame, scene.reserved, "load"), area(frame, scene.own, "load own")],
    blockShapes(frame, { ...scene, offer: offered(marks.offer, scene) }, scene),
    capacityLine(frame, scene.capacity),
    now > period.start && box(frame, { start: period.start, end: now }, 0, most, "past"),
    shortfalls(frame, scene, marks.shortfall ?? [], most),
    nowLine(axis, now, bottom),
  );
  chart.querySelector("a")?.setAttribute("tabindex", "0");
  return { chart, amountPerPixel: most / (bottom - AXIS_HEIGHT) };
}

/**
 * @param {Frame} frame
 * @param {Scene["capacity"]} levels
 */
function capacityLine({ x, y }, levels) {
  const parts = levels.map(({ start, end, amount }, index) =>
    levels[index - 1]?.end === start
      ? `V${y(amount)}H${x(end)}`
      : `M${x(start)} ${y(amount)}H${x(end)}`,
  );
  return svg("path", { class: "capacity", d: parts.join("") });
}

/**
 * Marks each stretch that is short, and says by how much over the worst.
 * @param {Frame} frame
 * @param {Scene} scene
 * @param {Api["Shortfall"][]} all
 * @param {number} most
 */
function shortfalls(frame, { resource, capacity }, all, most) {
  const shown = all.map(timed).filter((one) => one.resource === resource && frame.shows(one));
  const worst = worstOf(shown);
  if (!worst) return null;
  const text = `${showAmount(resource, worst.needed - worst.free)} short`;
  const width = widthOf(text, 600) + 14;
  const middle = (frame.x(worst.start) + frame.x(worst.end)) / 2;
  const x = Math.min(Math.max(middle - width / 2, frame.left), frame.right - width);
  return svg(
    "g",
    { class: "shortfall" },
    shown.map((one) => box(frame, one, trough(capacity, one) - one.free, most, "stretch")),
    svg("rect", { class: "tag", x, y: AXIS_HEIGHT, width, height: 20, rx: 4 }),
    svg("text", { x: x + width / 2, y: AXIS_HEIGHT + 10 }, text),
  );
}
