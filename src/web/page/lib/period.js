// The days that a view shows, and the controls that change them.

import { h } from "./dom.js";
import { button, segments } from "./parts.js";
import { formatter, midnight, wallClock } from "./time.js";

/** @import { Context } from "./view.js" */
/** @typedef {{start: number, end: number, span: string}} Period */

const DAYS = new Map(Object.entries({ day: 1, week: 7, month: 30 }));
const SPANS = [
  ["day", "Day"],
  ["week", "Week"],
  ["month", "Month"],
];
const dates = formatter({ day: "numeric", month: "short", year: "numeric" });

/** @param {number} time */
export const dateOf = (time) => wallClock(time).slice(0, 10);

/**
 * @param {URLSearchParams} query
 * @param {"ahead" | "back"} looking Whether today is the first day or the last, by default.
 * @returns {Period}
 */
export function periodOf(query, looking) {
  const [asked, isNarrow] = [query.get("span") ?? "", matchMedia("(width < 40rem)").matches];
  const span = DAYS.has(asked) ? asked : isNarrow && looking === "ahead" ? "day" : "week";
  const days = DAYS.get(span) ?? 1;
  const start =
    Date.parse(`${query.get("from")}T00:00`) ||
    midnight(Date.now(), looking === "ahead" ? 0 : 1 - days);
  return { start, end: midnight(start, days), span };
}

/**
 * @param {Context} context
 * @param {"ahead" | "back"} looking
 */
export function periodControls({ query, go }, looking) {
  const period = periodOf(query, looking);
  // A control outlives the period that it was made for, so it reads the address when it is used.
  const step = (/** @type {number} */ sign) => () => {
    const { start, span } = periodOf(query, looking);
    go({ from: dateOf(midnight(start, sign * (DAYS.get(span) ?? 1))) });
  };
  return [
    h(
      "div",
      { class: "segments", role: "group", "aria-label": "Dates" },
      button("‹", step(-1), { "aria-label": "Earlier" }),
      button("Today", () => go({ from: "" })),
      button("›", step(1), { "aria-label": "Later" }),
    ),
    h("p", { class: "dates" }, dates.formatRange(period.start, period.end - 1)),
    segments("Length", SPANS, period.span, (span) => go({ span })),
  ];
}
