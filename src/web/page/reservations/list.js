// A list of reservations.

import { showSize } from "../lib/amounts.js";
import { get } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { newestOnly } from "../lib/live.js";
import { paged } from "../lib/paged.js";
import { badge, empty, hint, segments, table } from "../lib/parts.js";
import { DAY, iso, showSpan } from "../lib/time.js";

/** @import { Context, View } from "../lib/view.js" */

const OWNERS = [
  ["", "Mine"],
  ["all", "Everyone's"],
];
const TIMES = [
  ["", "Now and ahead"],
  ["past", "Last 30 days"],
];

/**
 * @param {Context} context
 * @returns {View}
 */
export function reservationsView(context) {
  const { viewer, query, go } = context;
  const [toolbar, content] = [h("div", { class: "toolbar" }), h("div", { class: "card" })];
  const [pages, newest] = [paged(context, "reservations"), newestOnly()];

  async function refresh() {
    const [whose, when] = [query.get("whose") ?? "", query.get("when") ?? ""];
    /** @type {{items: Api["Reservation"][], next_cursor: string | null} | undefined} */
    const page = await newest(
      get("reservations", {
        owner: !whose && viewer.user,
        from: iso(Date.now() - (when ? 30 * DAY : 0)),
        to: when && iso(Date.now()),
        limit: pages.limit(),
      }),
    );
    if (!page) return;
    fill(
      toolbar,
      h("h1", {}, "Reservations"),
      segments("Whose", OWNERS, whose, (whose) => go({ whose })),
      segments("When", TIMES, when, (when) => go({ when })),
    );
    const start = (/** @type {Api["Reservation"]} */ one) => Date.parse(nextOf(one).start);
    const rows = page.items
      .toSorted((a, b) => (start(a) - start(b)) * (when ? -1 : 1))
      .map((one) => row(one, Boolean(whose)));
    const book = h("a", { class: "button primary", href: "#/calendar" }, "Book from the calendar");
    fill(
      content,
      rows.length === 0
        ? empty("No reservations", "Whatever is booked for this time will be listed here.", book)
        : table(["Reservation", "State", "When", "Size", "Plan", "Owner"], rows),
      page.next_cursor && hint(`These are the ${rows.length} that were booked first.`),
      pages.more(page.next_cursor),
    );
  }

  return { title: "Reservations", element: h("div", { class: "view" }, toolbar, content), refresh };
}

/**
 * The reservation itself, or the occurrence of a series that is running or next.
 * @param {Api["Reservation"]} reservation
 */
export const nextOf = (reservation) => reservation.series?.next ?? reservation;

/** @param {Api["Reservation"]} reservation */
export const stateOf = ({ state, released, at_risk }) => [
  badge(released ? "released" : state),
  at_risk && badge("at risk"),
];

/**
 * @param {Api["Reservation"]} reservation
 * @param {boolean} showsOwner
 */
function row(reservation, showsOwner) {
  const { id, name, stages, plan, owner, series } = reservation;
  return [
    h("a", { href: `#/reservations/${id}` }, name ?? `Reservation ${id}`),
    stateOf(reservation),
    [showSpan(nextOf(reservation)), series && ", repeats"],
    stages.length > 1 ? `${stages.length} stages` : showSize(stages[0]),
    plan,
    showsOwner && owner,
  ];
}
