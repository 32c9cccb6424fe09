// Pointing at a chart: a tip says what is there, and a drag picks a time and an amount.

import { showAmount, unitOf } from "../lib/amounts.js";
import { fill, h } from "../lib/dom.js";
import { largestNode } from "../lib/plans.js";
import { HOUR, MINUTE, parseLength, showSpan, showTime } from "../lib/time.js";
import { AXIS_HEIGHT } from "./axis.js";
import { freeAt } from "./scene.js";

/** @import { Interval } from "../lib/time.js" */
/** @import { TimeAxis } from "./axis.js" */
/** @import { Scene } from "./scene.js" */
/** @typedef {Interval & {size?: {containers: number, each: number}}} Selection */
/** @typedef {{scene: Scene, axis: TimeAxis, amountPerPixel?: number}} Drawn */
/** @typedef {{x: number, y: number}} Point */

/** A press that moves less is a click, and a drag that is flatter picks no amount. */
const [SHORTEST_DRAG, FLATTEST_DRAG] = [5, 12];

/**
 * @param {() => Drawn | undefined} drawn
 * @param {{select: (selection: Selection) => void, zoom: (time: number) => void}} actions
 */
export function pointable(drawn, { select, zoom }) {
  const canvas = h("div");
  const tip = h("div", { class: "tip", hidden: true, "aria-hidden": "true" });
  const band = h("div", { class: "band", hidden: true });
  const element = h("div", { class: "chart" }, canvas, band, tip);
  /** @type {Point | undefined} */
  let origin;
  /** @type {Selection | undefined} */
  let selection;
  /** @type {Element | false} */
  let newest = false;

  const pointOf = (/** @type {{clientX: number, clientY: number}} */ { clientX, clientY }) => {
    const { left, top, height } = element.getBoundingClientRect();
    return { x: clientX - left, y: Math.min(Math.max(clientY - top, 0), height) };
  };
  const say = (/** @type {Point} */ { x, y }, /** @type {string[]} */ [first, ...rest]) => {
    fill(tip, h("strong", {}, first), ...rest.map((line) => h("div", {}, line)));
    tip.hidden = false;
    tip.style.left = `${Math.max(Math.min(x + 14, element.clientWidth - tip.offsetWidth), 0)}px`;
    tip.style.top = `${y + 18}px`;
  };
  // Redrawing under a pressed pointer would swallow its click, so that waits for the release.
  const show = (/** @type {Element | false} */ chart) => {
    newest = chart;
    if (!origin) fill(canvas, chart);
  };
  const stop = () => {
    if (origin) setTimeout(() => show(newest));
    origin = selection = undefined;
    band.hidden = tip.hidden = true;
  };

  element.addEventListener("pointerdown", (event) => {
    origin = event.button === 0 ? pointOf(event) : undefined;
  });
  element.addEventListener("pointermove", (event) => {
    const [chart, point] = [drawn(), pointOf(event)];
    if (!chart) return;
    if (origin && (selection || Math.abs(point.x - origin.x) >= SHORTEST_DRAG)) {
      element.setPointerCapture(event.pointerId);
      selection = selected(chart, origin, point);
      const { x, width } = chart.axis.across(selection);
      const { size } = selection;
      const [top, bottom] = size
        ? [origin.y, point.y].sort((a, b) => a - b)
        : [AXIS_HEIGHT, element.clientHeight];
      const place = { left: x, width, top, height: bottom - top };
      for (const [side, pixels] of Object.entries(place))
        band.style.setProperty(side, `${pixels}px`);
      band.hidden = false;
      const amount = size ? [showAmount(chart.scene.resource, size.containers * size.each)] : [];
      say(point, [showSpan(selection), ...amount]);
    } else if (point.x < chart.axis.left || point.y < AXIS_HEIGHT) {
      tip.hidden = true;
    } else {
      say(point, labelOf(event.target) ?? whatIsFree(chart, point));
    }
  });
  element.addEventListener("pointerup", () => {
    const [chart, from, picked] = [drawn(), origin, selection];
    stop();
    if (picked) select(picked);
    else if (chart && from && from.y < AXIS_HEIGHT) zoom(chart.axis.timeAt(from.x));
  });
  for (const event of ["pointercancel", "pointerleave"]) element.addEventListener(event, stop);
  element.addEventListener("dragstart", (event) => event.preventDefault());

  element.addEventListener("focusin", ({ target }) => {
    if (!(target instanceof Element) || !target.matches(":focus-visible")) return;
    const { left, bottom } = target.getBoundingClientRect();
    say(pointOf({ clientX: left - 14, clientY: bottom - 12 }), labelOf(target) ?? []);
  });
  element.addEventListener("focusout", () => (tip.hidden = true));
  element.addEventListener("keydown", (event) => {
    const links = [...element.querySelectorAll("a")];
    const by = { ArrowLeft: -1, ArrowUp: -1, ArrowRight: 1, ArrowDown: 1 }[event.key];
    const next = by && links[links.findIndex((link) => link === event.target) + by];
    if (event.key === "Escape") stop();
    if (!next) return;
    event.preventDefault();
    next.focus();
  });
  return { element, show };
}

/** @param {EventTarget | null} target */
function labelOf(target) {
  const named = target instanceof Element ? target.closest("a, rect[aria-label]") : null;
  return named?.ariaLabel?.split("\n");
}

/**
 * @param {Drawn} chart
 * @param {Point} point
 */
function whatIsFree({ scene, axis }, point) {
  const start = axis.timeAt(point.x);
  const outage = scene.maintenance.find((change) => change.start <= start && start < change.end);
  return [
    freeAt(scene, start),
    showTime(start),
    ...(outage ? [outage.reason ? `Maintenance: ${outage.reason}` : "Maintenance"] : []),
  ];
}

/**
 * Snaps to round times that are still to come, and to whole amounts or whole nodes.
 * @param {Drawn} chart
 * @param {Point} from
 * @param {Point} to
 * @returns {Selection}
 */
function selected({ scene, axis, amountPerPixel }, from, to) {
  const granularity = parseLength(scene.plan.granularity);
  const round = { day: 15 * MINUTE, week: HOUR }[scene.period.span] ?? 6 * HOUR;
  const step = granularity > 0 ? Math.ceil(round / granularity) * granularity : round;
  const [first, last] = [from.x, to.x].sort((a, b) => a - b).map(axis.timeAt);
  // A plan's granularity counts from midnight in UTC, and people from their own.
  const offset = granularity > 0 ? 0 : new Date(first).getTimezoneOffset() * MINUTE;
  const snap = (/** @type {number} */ time, how = Math.round) =>
    how((time - offset) / step) * step + offset;
  const start = Math.max(snap(first), snap(scene.now + parseLength(scene.plan.notice), Math.ceil));
  const rise = Math.abs(to.y - from.y);
  const [rough, node] = [rise * (amountPerPixel ?? 0), largestNode(scene.plan, scene.resource)];
  const unit = unitOf(scene.resource);
  const size =
    node > 0 && rough > node
      ? { containers: Math.round(rough / node), each: node }
      : {
          containers: 1,
          each: Math.min(Math.max(Math.round(rough / unit), 1) * unit, node || Infinity),
        };
  const hasSize = rough > 0 && rise >= FLATTEST_DRAG;
  return { start, end: Math.max(snap(last), start + step), size: hasSize ? size : undefined };
}
