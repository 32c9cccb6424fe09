// One reservation.

import { targetNotice } from "../calendar/target.js";
import { applicationTable } from "../cluster/applications.js";
import { showSize } from "../lib/amounts.js";
import { address, get, list } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { newestOnly } from "../lib/live.js";
import { paged } from "../lib/paged.js";
import { badge, card, command, facts, hint, notice, table } from "../lib/parts.js";
import { dateOf } from "../lib/period.js";
import { administers, includes, targetOf } from "../lib/plans.js";
import { localise, parseLength, showLength, showSpan, showTime } from "../lib/time.js";
import { actionsOn, skipButton } from "./actions.js";
import { nextOf, stateOf } from "./list.js";
import { eventsCard, usageCard } from "./record.js";

/** @import { Context, View } from "../lib/view.js" */

const NEXT_OCCURRENCES = 8;
const COMBINED = {
  all: "all of these",
  any: "any one of these",
  order: "one after another",
  order_no_gap: "one after another, with no gap",
};

/**
 * @param {Context} context
 * @returns {View}
 */
export function reservationView(context) {
  const { viewer, id, reload } = context;
  const [toolbar, notices] = [h("div", { class: "toolbar" }), h("div", { class: "column" })];
  const [left, right] = [h("div", { class: "column" }), h("div", { class: "column" })];
  const [rows, runs] = [paged(context, "placements"), paged(context, "applications")];
  /** @type {Map<string, Api["Event"]>} */
  const events = new Map();

  async function readEvents() {
    for (let more = true; more;) {
      const cursor = [...events.keys()].at(-1);
      const page = await get("events", { reservation: id, cursor, limit: 1000 });
      for (const event of page.items) events.set(event.id, event);
      more = page.next_cursor !== null;
    }
  }

  async function read() {
    /** @type {[Api["Reservation"], Api["Plan"][]]} */
    const [reservation, plans] = await Promise.all([get(`reservations/${id}`), list("plans")]);
    const plan = plans.find(({ name }) => name === reservation.plan);
    const [usage, applications, occurrences, target] = await Promise.all([
      list(`reservations/${id}/usage`),
      get("applications", { reservation: id, newest_first: true, limit: runs.limit() }),
      reservation.series ? list(`reservations/${id}/occurrences`, { limit: NEXT_OCCURRENCES }) : [],
      targetNotice(plan, id),
      readEvents(),
    ]);
    return { reservation, plan, usage, applications, occurrences, target };
  }

  const newest = newestOnly();
  async function refresh() {
    const found = await newest(read());
    if (!found) return;
    const { reservation, plan, usage, applications, occurrences, target } = found;
    const isLive = !["ended", "cancelled"].includes(reservation.state);
    const isOwner = reservation.owner === viewer.user;
    const mayChange = isLive && (isOwner || administers(plan, viewer));
    const mayRun = isLive && (isOwner || includes(reservation.shared_with, viewer));
    const isRunHere = targetOf(plan) === "builtin";
    const { allocation } = nextOf(reservation);
    const placements = allocation.slice(0, rows.limit()).map((placement) => {
      const resources = placement.resources ?? reservation.stages[placement.stage].resources;
      return [showSpan(placement), showSize({ ...placement, resources }), placement.node];
    });
    const coming = occurrences.map((one) =>
      h(
        "li",
        {},
        h("span", {}, showSpan(one), " ", one.at_risk && badge("at risk")),
        mayChange && Date.parse(one.start) > Date.now() && skipButton(id, one, reload),
      ),
    );

    fill(
      toolbar,
      h("h1", {}, h("span", {}, reservation.name ?? `Reservation ${id}`), stateOf(reservation)),
      h("div", { class: "actions" }, mayChange && actionsOn(reservation, reload)),
    );
    fill(notices, standing(reservation), target);
    fill(
      left,
      card(
        "Request",
        summary(reservation),
        isLive && !mayChange && hint(`Only ${reservation.owner} and administrators can change it.`),
      ),
      isRunHere &&
        mayRun &&
        card(
          "Run work on it",
          command(`earmark run --reservation ${id} -- COMMAND`),
          hint("The command waits for the slot to open, and gets the size that you booked."),
        ),
      placements.length > 0 &&
        card(
          reservation.series ? "Allocation of the next occurrence" : "Allocation",
          table(["When", "Containers", "Node"], placements),
          rows.more(allocation.length > placements.length),
        ),
      coming.length > 0 && card("Next occurrences", h("ul", { class: "rows" }, coming)),
      (isRunHere || applications.items.length > 0) &&
        card(
          "Applications",
          applications.items.length > 0
            ? applicationTable(applications.items)
            : hint("Nothing has run on it."),
          runs.more(applications.next_cursor),
        ),
    );
    fill(right, usageCard(usage), eventsCard([...events.values()]));
  }

  const element = h(
    "div",
    { class: "view" },
    toolbar,
    notices,
    h("div", { class: "split" }, left, right),
  );
  return { title: `Reservation ${id}`, element, refresh };
}

/** @param {Api["Reservation"]} reservation */
function standing({ state, at_risk, reason }) {
  const why = reason && h("p", {}, `Reason: ${localise(reason)}.`);
  if (at_risk) {
    const advice = "It gets its slot back as soon as there is room. To be safe, book another time.";
    return notice("warn", h("strong", {}, "Its capacity is gone. "), advice, why);
  }
  if (state === "waiting") {
    const advice = "It gets a slot in its window as soon as room appears.";
    return notice("warn", h("strong", {}, "It is on the waitlist. "), advice);
  }
  return why && notice("plain", h("strong", {}, "Its last change was not its owner's."), why);
}

/** @param {Api["Reservation"]} reservation */
function summary(reservation) {
  const { id, plan, stages, recurrence, series, state } = reservation;
  const next = nextOf(reservation);
  const href = address("#/calendar", { plan, from: dateOf(Date.parse(next.start)) });
  const sizes = stages.map((stage) =>
    h("div", {}, `${showSize(stage)} for ${showLength(parseLength(stage.duration))}`),
  );
  const window = showSpan({ start: reservation.earliest_start, end: reservation.deadline });
  const rule = recurrence?.every
    ? `Every ${recurrence.every}`
    : `${recurrence?.rule} in ${recurrence?.time_zone ?? "UTC"}`;
  return facts([
    [series ? "Next" : "When", state !== "waiting" && h("strong", {}, showSpan(next))],
    ["Size", [sizes, stages.length > 1 && hint(COMBINED[reservation.combine])].flat()],
    ["Window", (reservation.movable || state === "waiting") && window],
    ["Movable", reservation.movable && "Within its window, until it starts"],
    [
      "Repeats",
      recurrence && `${rule}, until ${series?.end ? showTime(series.end) : "it is cancelled"}`,
    ],
    ["Plan", h("a", { href }, plan)],
    ["Owner", reservation.owner],
    ["Shared with", reservation.shared_with.join(", ")],
    ["Priority", reservation.priority],
    ["Id", id],
  ]);
}
