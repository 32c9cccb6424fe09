// The charts of the reports.

import { AXIS_HEIGHT, timeAxis, timeGrid } from "../calendar/axis.js";
import { frameOf, nowLine } from "../calendar/shapes.js";
import { hoursOf, showNumber, unitOf } from "../lib/amounts.js";
import { h, svg } from "../lib/dom.js";
import { bar } from "../lib/parts.js";
import { showSpan, timed } from "../lib/time.js";

/** @import { Period } from "../lib/period.js" */
/** @typedef {{start: string, end: string, resource: string, capacity_hours: number, reserved_hours: number, used_hours: number}} Bucket */
/** @typedef {{owner: string, resource: string, promised_hours: number, delivered_hours: number, idle_hours: number | null}} UserHours */

const HEIGHT = 260;

/**
 * @param {number} part
 * @param {number} whole
 */
export const percent = (part, whole) => `${whole > 0 ? Math.round((100 * part) / whole) : 0}%`;

/**
 * What was booked and used in each bucket, as parts of its capacity.
 * @param {Bucket[]} buckets
 * @param {Period} period
 * @param {number} width
 */
export function utilisationChart(buckets, period, width) {
  const [axis, bottom] = [timeAxis(period, 42, width - 1), HEIGHT - 8];
  const { y } = frameOf(axis, { top: AXIS_HEIGHT + 4, bottom, most: 1 });
  const levels = [0, 0.25, 0.5, 0.75, 1].map((share) => [
    svg("line", { x1: axis.left, x2: axis.right, y1: y(share), y2: y(share) }),
    svg("text", { class: "amount", x: axis.left - 8, y: y(share) }, percent(share, 1)),
  ]);
  const columns = buckets.map((bucket) => {
    const { capacity_hours: capacity, reserved_hours: booked, used_hours: used } = bucket;
    const across = axis.across(timed(bucket));
    const column = (
      /** @type {number} */ hours,
      /** @type {number} */ part,
      /** @type {string} */ kind,
    ) => {
      const [top, width] = [y(capacity > 0 ? hours / capacity : 0), across.width * part];
      return svg("rect", {
        class: kind,
        x: across.x + (across.width - width) / 2,
        width,
        y: top,
        height: bottom - top,
      });
    };
    const words = `${showSpan(bucket)}: ${percent(booked, capacity)} booked, ${percent(used, capacity)} used`;
    return svg(
      "g",
      {},
      svg("title", {}, words),
      column(booked, 0.8, "booked"),
      column(used, 0.4, "used"),
    );
  });
  return svg(
    "svg",
    {
      height: HEIGHT,
      role: "img",
      "aria-label": "Booked and used capacity over time. The CSV has the figures.",
    },
    timeGrid(axis, bottom),
    svg("g", { class: "grid" }, levels),
    columns,
    nowLine(axis, Date.now(), bottom),
  );
}

/**
 * A bar for each user, on one scale.
 * @param {UserHours[]} users
 */
export function idleChart(users) {
  const most = users.reduce((most, user) => Math.max(most, user.promised_hours), 0);
  const rows = users.map(({ owner, resource, promised_hours, delivered_hours, idle_hours }) => {
    const show = (/** @type {number} */ hours) => showNumber(hours / unitOf(resource));
    const booked = `${show(promised_hours)} ${hoursOf(resource)}`;
    const [idle, used] = [idle_hours ?? 0, delivered_hours];
    return h(
      "li",
      {},
      h("span", {}, owner),
      bar(most, { idle, used, booked: promised_hours - idle - used }),
      h(
        "span",
        { class: "hint" },
        idle_hours === null ? booked : [h("strong", {}, `${show(idle)} idle`), ` of ${booked}`],
      ),
    );
  });
  return h("ul", { class: "ranking" }, rows);
}
