// Changing a reservation. Each change asks first.

import { change } from "../lib/api.js";
import { lengthField } from "../lib/length-field.js";
import { ask, button, hint } from "../lib/parts.js";
import { HOUR, showSpan } from "../lib/time.js";
import { nextOf } from "./list.js";

/**
 * @param {Api["Reservation"]} reservation
 * @param {() => void} onChanged
 */
export function actionsOn(reservation, onChanged) {
  const { id, state, series, allocation } = reservation;
  const path = `reservations/${id}`;
  const extend = () => {
    const length = lengthField("Extend by", HOUR);
    const act = () =>
      change("POST", `${path}/resize`, { extend_by: `${length.get()}ms` }).then(onChanged);
    const what = series ? "Each occurrence that is not over gets" : "It keeps its start, and gets";
    ask(
      { title: `Extend reservation ${id}`, verb: "Extend", act },
      hint(`${what} longer if there is room.`),
      length.element,
    );
  };
  const release = () => {
    const act = () => change("POST", `${path}/release`).then(onChanged);
    const hasMore = series || allocation.some(({ start }) => Date.parse(start) > Date.now());
    const rest = hasMore ? ` Later ${series ? "occurrences" : "gangs and stages"} stay.` : "";
    ask(
      { title: `Release reservation ${id}?`, verb: "Release it", isFinal: true, act },
      hint(`The rest of the running slot goes back to the plan.${rest}`),
    );
  };
  const cancel = () => {
    const act = () => change("DELETE", path).then(onChanged);
    ask(
      { title: `Cancel reservation ${id}?`, verb: "Cancel it", isFinal: true, act },
      hint("All that is still to come goes back to the plan, where others can book it."),
    );
  };
  const runs = (/** @type {Api["Placement"]} */ { start, end }) =>
    Date.parse(start) <= Date.now() && Date.now() < Date.parse(end);
  const isRunning = state === "active" && nextOf(reservation).allocation.some(runs);
  return [
    state !== "waiting" && button("Extend", extend),
    isRunning && button("Release", release),
    button("Cancel", cancel, { class: "risky" }),
  ];
}

/**
 * @param {string} id
 * @param {Api["Occurrence"]} one
 * @param {() => void} onChanged
 */
export function skipButton(id, one, onChanged) {
  const act = () =>
    change("POST", `reservations/${id}/skip`, { occurrence: one.occurrence }).then(onChanged);
  const skip = () =>
    ask(
      { title: "Skip this occurrence?", verb: "Skip it", isFinal: true, act },
      hint(`${showSpan(one)} goes back to the plan. The others stay.`),
    );
  return button("Skip", skip, {
    "aria-label": `Skip ${showSpan(one)}`,
    "data-key": one.occurrence,
  });
}
