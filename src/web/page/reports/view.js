// How well a plan is used, and who books time that then stands idle.

import { hoursOf, showNumber, unitOf } from "../lib/amounts.js";
import { address, list } from "../lib/api.js";
import { fill, h, onResize } from "../lib/dom.js";
import { newestOnly } from "../lib/live.js";
import { paged } from "../lib/paged.js";
import { empty, hint, legend } from "../lib/parts.js";
import { dateOf, periodControls, periodOf } from "../lib/period.js";
import { choosePlan, nothingToBook, planPickers, targetOf } from "../lib/plans.js";
import { ZONE, iso } from "../lib/time.js";
import { idleChart, percent, utilisationChart } from "./charts.js";

/** @import { Query } from "../lib/api.js" */
/** @import { Context, View } from "../lib/view.js" */
/** @import { Bucket, UserHours } from "./charts.js" */

/**
 * @param {Context} context
 * @returns {View}
 */
export function reportsView(context) {
  const { viewer, query, go } = context;
  const [toolbar, nothing] = [h("div", { class: "toolbar" }), h("div", { class: "card" })];
  const [top, chart, key] = [
    h("div", { class: "column" }),
    h("div", { class: "chart still" }),
    h("div"),
  ];
  const [load, idle] = [
    h("section", { class: "card" }, top, chart, key),
    h("section", { class: "card" }),
  ];
  const [pages, newest] = [paged(context, "users"), newestOnly()];
  let draw = () => {};

  async function read() {
    const plans = await list("plans");
    const [chosen, period] = [choosePlan(plans, query), periodOf(query, "back")];
    // What is still to come would count as unused.
    const end = period.start < Date.now() ? Math.min(period.end, Date.now()) : period.end;
    const scope = { plan: chosen?.plan.name, from: iso(period.start), to: iso(end) };
    const bucket = { day: "1h", week: "6h" }[period.span] ?? "1d";
    const queries = { load: { ...scope, bucket, time_zone: ZONE }, users: scope };
    const rows = async (/** @type {"load" | "users"} */ name) =>
      chosen?.resource
        ? (await list(`reports/${name}`, queries[name])).filter(
            (row) => row.resource === chosen.resource,
          )
        : [];
    /** @type {[Bucket[], UserHours[]]} */
    const [buckets, users] = await Promise.all([rows("load"), rows("users")]);
    return { plans, chosen, period, queries, buckets, users };
  }

  async function refresh() {
    const found = await newest(read());
    if (!found) return;
    const { plans, chosen, period, queries, buckets, users } = found;
    const resource = chosen?.resource;
    fill(
      toolbar,
      chosen && planPickers(plans, chosen, go),
      resource && periodControls(context, "back"),
    );
    fill(nothing, !resource && nothingToBook(chosen?.plan, viewer));
    nothing.hidden = Boolean(resource);
    load.hidden = idle.hidden = !resource;
    if (!resource) return;

    const heading = (/** @type {string} */ title, /** @type {"load" | "users"} */ name) => {
      const file = `${chosen.plan.name}-${name}-${dateOf(period.start)}.csv`;
      return h(
        "div",
        { class: "heading" },
        h("h2", {}, title),
        csvLink(title, name, queries[name], file),
      );
    };
    const isMeasured = targetOf(chosen.plan) === "builtin";
    fill(top, heading("Utilisation", "load"), totals(buckets, resource, isMeasured));
    fill(key, legend({ booked: "Booked", used: isMeasured && "Used, by holders and borrowers" }));
    draw = () =>
      fill(chart, chart.clientWidth > 0 && utilisationChart(buckets, period, chart.clientWidth));
    draw();

    users.sort(
      (a, b) => (b.idle_hours ?? 0) - (a.idle_hours ?? 0) || b.promised_hours - a.promised_hours,
    );
    const hasIdle = users.some((user) => user.idle_hours !== null);
    fill(
      idle,
      heading("Idle booked time by user", "users"),
      users.length === 0
        ? empty("Nothing was booked in these days", "Try other dates, or another plan.")
        : [
            idleChart(users.slice(0, pages.limit())),
            hasIdle
              ? legend({ idle: "Idle", used: "Used", booked: "Waited for, or still to come" })
              : hint("No scheduler delivers this plan, so only booked time is known."),
          ],
      pages.more(users.length > pages.limit()),
    );
  }

  onResize(chart, () => draw());
  const title = h("h1", { class: "unseen" }, "Reports");
  return {
    title: "Reports",
    element: h("div", { class: "view" }, title, toolbar, nothing, load, idle),
    refresh,
  };
}

/**
 * @param {string} title
 * @param {string} name
 * @param {Query} query
 * @param {string} download
 */
function csvLink(title, name, query, download) {
  const href = address(`v1/reports/${name}`, { ...query, format: "csv" });
  return h(
    "a",
    { class: "button", href, download, "aria-label": `CSV of ${title.toLowerCase()}` },
    "CSV",
  );
}

/**
 * @param {Bucket[]} buckets
 * @param {string} resource
 * @param {boolean} isMeasured
 */
function totals(buckets, resource, isMeasured) {
  const sum = (/** @type {"capacity_hours" | "reserved_hours" | "used_hours"} */ column) =>
    buckets.reduce((sum, bucket) => sum + bucket[column], 0);
  const capacity = sum("capacity_hours");
  const figure = (/** @type {string} */ value, /** @type {string} */ label) =>
    h("li", {}, h("strong", {}, value), hint(label));
  return h(
    "ul",
    { class: "figures" },
    figure(percent(sum("reserved_hours"), capacity), "booked"),
    isMeasured && figure(percent(sum("used_hours"), capacity), "used"),
    figure(showNumber(capacity / unitOf(resource)), `${hoursOf(resource)} in all`),
  );
}
