// A length of time, as a number and its unit.

import { h } from "./dom.js";
import { field, select } from "./parts.js";
import { DAY, HOUR, MINUTE } from "./time.js";

const UNITS = Object.entries({ minutes: MINUTE, hours: HOUR, days: DAY });

/**
 * @param {string} label
 * @param {number} initial
 */
export function lengthField(label, initial) {
  const count = h("input", { type: "number", min: 0.01, step: "any", required: true });
  const options = UNITS.map(([name, length]) => [String(length), name]);
  const unit = select(options, undefined, { "aria-label": "Unit" });
  const set = (/** @type {number} */ length) => {
    const size = [DAY, HOUR].find((size) => length % size === 0) ?? MINUTE;
    unit.value = String(size);
    count.value = String(length / size);
  };
  set(initial);
  return {
    element: h("div", { class: "pair" }, field(label, count), unit),
    set,
    get: () => Math.round(count.valueAsNumber * Number(unit.value)),
  };
}
