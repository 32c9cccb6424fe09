// The calendar of one plan, with the form that books from it.

import { bookingPanel } from "../booking/panel.js";
import { counted, showNumber, titleOf } from "../lib/amounts.js";
import { get, list } from "../lib/api.js";
import { fill, h, onResize } from "../lib/dom.js";
import { newestOnly } from "../lib/live.js";
import { button, field, hint, legend } from "../lib/parts.js";
import { dateOf, periodControls, periodOf } from "../lib/period.js";
import { choosePlan, nothingToBook, planPickers, resourcesOf } from "../lib/plans.js";
import { ZONE, iso, timed } from "../lib/time.js";
import { timeAxis } from "./axis.js";
import { capacityChart } from "./capacity.js";
import { nodeChart, roomForNames } from "./nodes.js";
import { pointable } from "./pointer.js";
import { freeAt, sceneOf } from "./scene.js";

import { targetNotice } from "./target.js";

/** @import { Context, View } from "../lib/view.js" */
/** @import { Drawn, Selection } from "./pointer.js" */
/** @import { Marks, Scene } from "./scene.js" */

/** As many as the server sends at once. */
const ROWS = 32;

/**
 * @param {Context} context
 * @returns {View}
 */
export function calendarView(context) {
  const { viewer, query, go } = context;
  /** @type {Scene | undefined} */
  let scene;
  /** @type {Drawn | undefined} */
  let drawn;
  /** @type {Marks} */
  let marks = {};
  /** @type {ReturnType<typeof bookingPanel> | undefined} */
  let panel;
  let panelKey = "";

  const actions = {
    select: (/** @type {Selection} */ selection) => scene && panel?.take(selection, scene.resource),
    zoom: (/** @type {number} */ time) => go({ span: "day", from: dateOf(time) }),
  };
  const whole = pointable(() => drawn, actions);
  const rows = pointable(() => drawn && { ...drawn, amountPerPixel: undefined }, actions);
  const [toolbar, target] = [h("div", { class: "toolbar" }), h("div")];
  const [heading, notes] = [h("div", { class: "heading" }), h("div", { class: "notes" })];
  const pager = h("div", { class: "actions" });
  /** @type {HTMLInputElement} */
  const search = h("input", {
    type: "search",
    value: query.get("node"),
    pattern: "[\\w.\\-]*",
    input: () => search.reportValidity() && go({ node: search.value, skip: "" }),
  });
  const finder = h("div", { class: "toolbar" }, field("Find a node", search), pager);
  const nodes = h("section", { class: "card" }, h("h2", {}, "Nodes"), finder, rows.element);
  const chart = h("section", { class: "card" }, heading, whole.element, notes);
  const [side, nothing] = [h("div", { class: "side" }), h("div", { class: "card" })];
  const body = h("div", { class: "calendar" }, chart, side, nodes);

  function draw() {
    const width = whole.element.clientWidth;
    if (!scene || width === 0) return;

    const [amounts, names] = [scene.resource === "memory" ? 62 : 42, roomForNames(scene)];
    const left = Math.ceil(names < width / 5 ? Math.max(names, amounts) : amounts);
    const axis = timeAxis(scene.period, left, width - 1);
    const height = width < 560 ? 260 : scene.nodeCount > 0 ? 330 : 440;
    const { chart, amountPerPixel } = capacityChart(axis, scene, marks, height);
    drawn = { scene, axis, amountPerPixel };
    whole.show(chart);
    rows.show(scene.nodes.length > 0 && nodeChart(axis, scene, marks));
    fill(notes, notesOn(scene, marks));
  }

  /**
   * @param {Marks} next
   * @param {{start: string, end: string, resource?: string}} [subject] To be brought into view.
   */
  function mark(next, subject) {
    marks = next;
    draw();
    if (!subject || !scene) return;
    const isKnown = resourcesOf(scene.plan).includes(subject.resource ?? "");
    go({
      ...(drawn?.axis.shows(timed(subject)) ? {} : { from: dateOf(Date.parse(subject.start)) }),
      ...(isKnown && { resource: subject.resource }),
    });
  }

  async function read() {
    const plans = await list("plans");
    const [chosen, period] = [choosePlan(plans, query), periodOf(query, "ahead")];
    if (!chosen?.resource) return { plans, chosen };
    const { plan, resource } = chosen;
    const [calendar, notice] = await Promise.all([
      get(`plans/${plan.name}/calendar`, {
        resource,
        from: iso(period.start),
        to: iso(period.end),
        node: query.get("node"),
        skip_nodes: query.get("skip"),
      }),
      targetNotice(plan),
    ]);
    const scene = sceneOf(calendar, { plan, resource, period, viewer });
    return { plans, chosen, notice, scene };
  }

  const newest = newestOnly();
  async function refresh() {
    const found = await newest(read());
    if (!found) return;
    const { plans, chosen } = found;
    scene = found.scene;
    const choose = (/** @type {Record<string, string>} */ changes) => {
      search.value = "";
      go({ ...changes, node: "", skip: "" });
    };
    fill(
      toolbar,
      chosen && planPickers(plans, chosen, choose),
      scene && periodControls(context, "ahead"),
    );
    fill(target, found.notice);
    fill(nothing, !scene && nothingToBook(chosen?.plan, viewer));
    [body.hidden, nothing.hidden] = [!scene, Boolean(scene)];
    if (!scene) return;

    // What is typed stays, unless the form itself has to change.
    const { name, granularity, container_defaults, access } = scene.plan;
    const key = JSON.stringify([
      name,
      resourcesOf(scene.plan),
      granularity,
      container_defaults,
      access,
    ]);
    if (key !== panelKey) {
      [panelKey, marks, panel] = [key, {}, bookingPanel(scene.plan, scene.resource, viewer, mark)];
      side.replaceChildren(panel.element);
    }
    panel?.refresh();
    const { resource, now, period } = scene;
    const free = period.start <= now && now < period.end && hint(freeAt(scene, now), " now");
    fill(heading, h("h2", {}, `${titleOf(resource)} in plan ${name}`), free);
    nodes.hidden = scene.nodeCount === 0 && !query.get("node");
    finder.hidden = scene.nodeCount <= ROWS && !query.get("node");
    fill(pager, nodePager(scene, context));
    draw();
  }

  onResize(whole.element, draw);
  const title = h("h1", { class: "unseen" }, "Calendar");
  return {
    title: "Calendar",
    element: h("div", { class: "view" }, title, toolbar, target, nothing, body),
    refresh,
  };
}

/**
 * @param {Scene} scene
 * @param {Marks} marks
 */
function notesOn({ blocks, leftOut, reserved, maintenance, period, now }, { offer }) {
  const zoom = period.span === "day" ? "" : " Click a date for its day.";
  const advice =
    leftOut > 0
      ? `${counted(blocks.length + leftOut, "slot")}; small ones show only as load.${zoom}`
      : `${reserved.length === 0 ? "Nothing is booked. " : ""}Drag across the chart to pick a time.`;
  return [
    legend({
      own: "Yours",
      other: "Others",
      free: "Free",
      now: period.start <= now && now < period.end && "Now",
      maintenance: maintenance.length > 0 && "Maintenance",
      "at-risk": blocks.some((block) => block.at_risk) && "At risk",
      preview: Boolean(offer) && "Offer",
    }),
    hint(`${advice} Times are in ${ZONE.replaceAll("_", " ")}.`),
  ];
}

/**
 * @param {Scene} scene
 * @param {Context} context
 */
function nodePager({ nodes, nodeCount }, { query, go }) {
  const skipped = () => Number(query.get("skip"));
  const turn = (/** @type {number} */ by) => () =>
    go({ skip: String(Math.max(skipped() + by, 0)) });
  const last = skipped() + nodes.length;
  return [
    hint(
      nodes.length > 0
        ? `${skipped() + 1}–${last} of ${showNumber(nodeCount)}`
        : "No node matches.",
    ),
    button("Previous", turn(-ROWS), { disabled: skipped() === 0 }),
    button("Next", turn(ROWS), { disabled: last >= nodeCount }),
  ];
}
