// What became of a reservation: its use, and its events.

import { hoursOf, namesIn, showNumber, unitOf } from "../lib/amounts.js";
import { h } from "../lib/dom.js";
import { bar, card, hint, legend } from "../lib/parts.js";
import { showTime } from "../lib/time.js";

/** @type {Record<string, string | undefined>} */
const EVENTS = {
  "reservation.booked": "Booked",
  "reservation.updated": "Changed",
  "reservation.released": "Released",
  "reservation.cancelled": "Cancelled",
  "reservation.moved": "Moved",
  "reservation.seated": "Other nodes",
  "reservation.at_risk": "Lost its capacity",
  "reservation.restored": "Got its capacity back",
  "reservation.admitted": "Got its slot from the waitlist",
  "reservation.expired": "Ran out of time on the waitlist",
  "reservation.starts_soon": "About to start",
  "reservation.ends_soon": "About to end",
  "reservation.idle": "Idle, and soon to be released",
  "request.refused": "A change was refused",
};
const MOST_EVENTS = 30;

/** @param {Api["Usage"][]} usage */
export function usageCard(usage) {
  const order = namesIn(usage.map(({ resource }) => ({ [resource]: 0 })));
  const sorted = usage.toSorted((a, b) => order.indexOf(a.resource) - order.indexOf(b.resource));
  const isMeasured = usage.some((one) => one.idle_hours !== null);
  const rows = sorted.map(
    ({ resource, promised_hours, asked_hours, delivered_hours, idle_hours }) => {
      const show = (/** @type {number} */ hours) => showNumber(hours / unitOf(resource));
      const missed = asked_hours - delivered_hours;
      const promised = `${show(promised_hours)} ${hoursOf(resource)}`;
      const words = isMeasured
        ? `${show(delivered_hours)} of ${promised} used, ${show(idle_hours ?? 0)} idle`
        : `${promised} promised`;
      const parts = { used: delivered_hours, missed, idle: idle_hours ?? 0 };
      return h("div", { class: "meter" }, words, isMeasured && bar(promised_hours, parts));
    },
  );
  return card(
    "Promised and used",
    rows,
    usage.length === 0
      ? hint("Nothing is promised.")
      : isMeasured
        ? legend({ used: "Used", idle: "Idle", missed: "Waited for", rest: "To come" })
        : hint("No scheduler delivers this plan, so use is not measured."),
  );
}

/** @param {Api["Event"][]} events Oldest first. */
export function eventsCard(events) {
  const items = events.slice(-MOST_EVENTS).map(({ at, kind, actor, subject }) => {
    const [thing, verb] = kind.split(".");
    const what =
      thing === "application"
        ? [h("a", { href: `#/applications/${subject}` }, `Application ${subject}`), ` ${verb}`]
        : (EVENTS[kind] ?? kind);
    return h(
      "li",
      {},
      h("div", {}, what),
      hint(showTime(at), actor !== "earmark" && ` · ${actor}`),
    );
  });
  return card(
    "Events",
    h("ol", { class: "events" }, items.reverse()),
    events.length > MOST_EVENTS && hint(`These are the last ${MOST_EVENTS}.`),
  );
}
