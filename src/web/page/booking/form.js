// The fields of a request. What most people never need is folded away.

import { h } from "../lib/dom.js";
import { button, field, select } from "../lib/parts.js";
import { DAY, HOUR, ZONE, iso, parseLength, wallClock } from "../lib/time.js";
import { stageFields } from "./stage.js";

/** @import { Selection } from "../calendar/pointer.js" */

const STARTS = [
  ["soonest", "As soon as possible"],
  ["at", "At a set time"],
  ["window", "Any time in a window"],
];
const COMBINATIONS = [
  ["order", "One after another"],
  ["order_no_gap", "One after another, with no gap"],
  ["all", "All, in any order"],
  ["any", "Any one of them"],
];
const REPEATS = [
  ["", "Never"],
  ["FREQ=DAILY", "Every day"],
  ["FREQ=WEEKLY;BYDAY=MO,TU,WE,TH,FR", "Monday to Friday"],
  ["FREQ=WEEKLY", "Every week"],
  ["rule", "By an iCalendar rule"],
];
const PREFERENCES = [
  ["earliest", "The earliest time"],
  ["latest", "The latest time"],
  ["spread", "The least busy time"],
];

/**
 * @param {Api["Plan"]} plan
 * @param {string} resource
 * @param {() => void} onChange
 */
export function requestForm(plan, resource, onChange) {
  const nextHour = new Date(Date.now() + HOUR).setMinutes(0, 0, 0);
  const moment = (/** @type {number} */ time) =>
    h("input", {
      type: "datetime-local",
      required: true,
      value: wallClock(time),
      max: "9999-01-01T00:00",
    });
  const stages = [stageFields(plan, resource)];
  const [start, from, by] = [select(STARTS), moment(nextHour), moment(nextHour + DAY)];
  const name = h("input", { maxlength: 200, placeholder: "optional", autocomplete: "off" });
  const [combine, repeat, prefer] = [COMBINATIONS, REPEATS, PREFERENCES].map((all) => select(all));
  const rule = h("input", { required: true, placeholder: "FREQ=WEEKLY;BYDAY=MO,WE" });
  const count = h("input", { type: "number", min: 1, placeholder: "until cancelled" });
  const movable = h("input", { type: "checkbox" });
  const target = plan.target?.kind === "kubernetes" ? plan.target : undefined;
  const namespaces = Object.keys(target?.namespaces ?? {});
  const namespace = select([["", "My only one"], ...namespaces.map((one) => [one, one])]);
  const laterStages = h("div", { class: "fields" });
  /** A field cannot tell the two passes of an hour apart when the clocks go back. */
  let dragged = 0;

  function changed() {
    /** @type {[HTMLInputElement | HTMLSelectElement, boolean][]} */
    const needed = [
      [from, start.value !== "soonest"],
      [by, start.value === "window"],
      [combine, stages.length > 1],
      [rule, repeat.value === "rule"],
      [count, repeat.value !== ""],
      [prefer, start.value === "window"],
      [movable, start.value !== "at"],
      [namespace, namespaces.length > 1],
    ];
    for (const [control, isNeeded] of needed) {
      control.disabled = !isNeeded;
      control.closest("label")?.toggleAttribute("hidden", !isNeeded);
    }
  }

  const add = button("Add a stage", () => {
    const stage = stageFields(plan, resource);
    const remove = button("Remove this stage", () => {
      stages.splice(stages.indexOf(stage), 1);
      stage.element.remove();
      add.focus();
      announce();
    });
    stage.element.append(remove);
    stages.push(stage);
    laterStages.append(stage.element);
    stage.element.querySelector("input")?.focus();
    announce();
  });
  const announce = () => {
    changed();
    onChange();
  };
  const more = h(
    "details",
    {},
    h("summary", {}, "Repeats, stages and more"),
    h(
      "div",
      { class: "fields" },
      field("Repeat", repeat),
      field("Rule", rule),
      field("Times", count),
      field("Prefer", prefer),
      h("label", { class: "check" }, movable, "May be moved to make room for others"),
      laterStages,
      field("Stages run", combine),
      add,
    ),
  );
  const element = h(
    "div",
    { class: "fields", input: announce },
    stages[0].element,
    field("Start", start),
    field("From", from),
    field("Done by", by),
    field("Name", name),
    field("Namespace", namespace),
    more,
  );
  more.addEventListener("invalid", () => (more.open = true), { capture: true });
  changed();

  /** How long the stages take with no waiting, once the plan has rounded them. */
  function shortest() {
    const step = parseLength(plan.granularity) || 1;
    const lengths = stages.map((stage) => Math.ceil(stage.length() / step) * step);
    const isOrdered = combine.value.startsWith("order");
    return lengths.reduce((a, b) => (isOrdered ? a + b : Math.max(a, b)));
  }

  return {
    element,

    /** @returns {Api["Request"]} */
    request() {
      const opens = wallClock(dragged) === from.value ? dragged : Date.parse(from.value);
      const closes = by.disabled
        ? Math.min(opens + shortest(), Date.parse(by.max))
        : Date.parse(by.value);
      const recurrence = {
        rule: rule.disabled ? repeat.value : rule.value,
        time_zone: ZONE,
        count: count.valueAsNumber || undefined,
      };
      return {
        plan: plan.name,
        name: name.value.trim() || undefined,
        namespace: namespace.value || undefined,
        stages: stages.map((stage) => stage.request()),
        movable: !movable.disabled && movable.checked,
        ...(!from.disabled && { earliest_start: iso(opens), deadline: iso(closes) }),
        ...(!combine.disabled && { combine: /** @type {Api["Combine"]} */ (combine.value) }),
        ...(!prefer.disabled && { prefer: /** @type {Api["Prefer"]} */ (prefer.value) }),
        ...(repeat.value && { recurrence }),
      };
    },

    /**
     * @param {Selection} selection
     * @param {string} resource
     */
    take(selection, resource) {
      dragged = selection.start;
      start.value = "at";
      from.value = wallClock(dragged);
      stages[0].take(selection, resource);
      announce();
    },
  };
}
