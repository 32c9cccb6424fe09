// What the chart of a plan and the rows of its nodes are both drawn from.

import { showAmount, showBare } from "../lib/amounts.js";
import { svg } from "../lib/dom.js";
import { showSpan } from "../lib/time.js";
import { AXIS_HEIGHT } from "./axis.js";
import { pack, peak } from "./pack.js";

/** @import { Interval } from "../lib/time.js" */
/** @import { TimeAxis } from "./axis.js" */
/** @import { Block, Scene } from "./scene.js" */
/** @import { Level, Tile } from "./pack.js" */
/** @typedef {TimeAxis & {y: (amount: number) => number}} Frame */

const LINE_HEIGHT = 13;
const LETTER_WIDTH = 6.4;

/**
 * @param {TimeAxis} axis
 * @param {{top: number, bottom: number, most: number}} lane
 * @returns {Frame}
 */
export function frameOf(axis, { top, bottom, most }) {
  const y = (/** @type {number} */ amount) =>
    Math.round(10 * (bottom - (Math.min(Math.max(amount, 0), most) / most) * (bottom - top))) / 10;
  return { ...axis, y };
}

/**
 * The area under levels, as one shape.
 * @param {Frame} frame
 * @param {Level[]} levels
 * @param {string} kind
 */
export function area({ x, y }, levels, kind) {
  const parts = levels.map(({ start, end, amount }, index) => {
    const opening = levels[index - 1]?.end === start ? "" : `M${x(start)} ${y(0)}`;
    const closing = levels[index + 1]?.start === end ? "" : `V${y(0)}`;
    return `${opening}V${y(amount)}H${x(end)}${closing}`;
  });
  return svg("path", { class: kind, d: parts.join("") });
}

/**
 * @param {Frame} frame
 * @param {Interval} interval
 * @param {number} low
 * @param {number} high
 * @param {string} kind
 */
export function box({ across, y }, interval, low, high, kind) {
  const height = Math.max(y(low) - y(high), 2);
  return svg("rect", { class: kind, ...across(interval), y: y(low) - height, height });
}

/**
 * As much of a text as fits.
 * @param {string} text
 * @param {number} width
 */
export function clip(text, width) {
  const [letters, room] = [[...text], Math.floor(width / LETTER_WIDTH)];
  if (letters.length <= room) return text;
  return room < 4 ? "" : `${letters.slice(0, room - 1).join("")}…`;
}

/**
 * @param {Frame} frame
 * @param {Block & {tiles: Tile[]}} block
 * @param {Scene} scene
 */
function blockShape(frame, block, { resource, user }) {
  const { x, y } = frame;
  const name = block.name ?? `Reservation ${block.reservation}`;
  const amount = showAmount(resource, block.amount);
  const words = [
    name,
    `${amount} · ${block.owner}`,
    showSpan(block),
    ...(block.at_risk ? ["At risk"] : []),
  ];
  const isSlim = x(block.end) - x(block.start) < 4 || y(0) - y(block.amount) < 3;
  const kinds = [block.owner === user && "own", block.at_risk && "at-risk", isSlim && "slim"];
  const captions = block.tiles.map((tile) => {
    const { x, width } = frame.across(tile);
    const [top, height] = [y(tile.high), y(tile.low) - y(tile.high)];
    const part = `${showBare(resource, tile.high - tile.low)} of ${amount}`;
    const details = y(0) - y(block.amount) - height > 0.5 ? [part] : [words[1], amount];
    const detail = details.find((text) => clip(text, width - 8) === text);
    const fitting = [clip(name, width - 8), detail].slice(0, Math.floor(height / LINE_HEIGHT));
    const first = top + Math.min(height - (fitting.length - 1) * LINE_HEIGHT, 24) / 2;
    return fitting.map((line, index) => {
      const place = { x: x + 5, y: first + index * LINE_HEIGHT };
      return line && svg("text", { ...place, class: index > 0 && "detail" }, line);
    });
  });
  const link = svg(
    "a",
    {
      class: ["block", ...kinds].filter(Boolean).join(" "),
      href: `#/reservations/${block.reservation}`,
      "data-key": `${block.reservation}@${block.start}`,
      "aria-label": words.join("\n"),
      tabindex: -1,
    },
    block.tiles.map((tile) => box(frame, tile, tile.low, tile.high, "tile")),
  );
  const isFilled = block.owner === user && !block.at_risk;
  return { link, caption: svg("g", { class: isFilled && "own" }, captions) };
}

/**
 * Those that hold no room hang from the top, over whatever took their place.
 * @param {Frame} frame
 * @param {Block[]} blocks
 * @param {Level[]} capacity
 * @param {Scene} scene
 */
export function blockShapes(frame, blocks, capacity, scene) {
  const shown = worthDrawing(frame, blocks, scene);
  const top = peak(capacity, scene.period);
  const hanging = pack(
    shown.filter((block) => block.at_risk),
    [],
  ).map((block) => ({
    ...block,
    tiles: block.tiles.map((tile) => ({ ...tile, low: top - tile.high, high: top - tile.low })),
  }));
  const holding = pack(
    shown.filter((block) => !block.at_risk),
    capacity,
  );
  // Captions are cut to fit, so they stay out of the links' names.
  const layers = [holding, hanging].map((blocks) =>
    blocks.map((block) => blockShape(frame, block, scene)),
  );
  return layers.map((shapes) => [
    svg(
      "g",
      {},
      shapes.map(({ link }) => link),
    ),
    svg(
      "g",
      { class: "captions", "aria-hidden": "true" },
      shapes.map(({ caption }) => caption),
    ),
  ]);
}

/**
 * Where much is left out, a block too small to point at is only noise on the load.
 * @param {Frame} frame
 * @param {Block[]} blocks
 * @param {Scene} scene
 */
function worthDrawing({ x, y }, blocks, { leftOut, user }) {
  const isLarge = (/** @type {Block} */ { start, end, amount }) =>
    x(end) - x(start) >= 8 && y(0) - y(amount) >= 4;
  const own = blocks.filter((block) => block.owner === user);
  const keepsOwn = own.length < blocks.length;
  return leftOut === 0
    ? blocks
    : blocks.filter((block) => isLarge(block) || (keepsOwn && block.owner === user));
}

/**
 * A line at the present.
 * @param {TimeAxis} axis
 * @param {number} now
 * @param {number} bottom
 */
export function nowLine(axis, now, bottom) {
  const x = axis.x(now);
  return (
    axis.shows({ start: now, end: now }) &&
    svg(
      "g",
      { class: "now" },
      svg("line", { x1: x, x2: x, y1: AXIS_HEIGHT, y2: bottom }),
      svg("circle", { cx: x, cy: AXIS_HEIGHT, r: 3.5 }),
    )
  );
}

/** The stripes that mark maintenance. */
export function stripes() {
  const tile = { width: 6, height: 6, patternUnits: "userSpaceOnUse" };
  return svg(
    "pattern",
    { id: "stripes", ...tile, patternTransform: "rotate(45)" },
    svg("rect", { width: 6, height: 6 }),
    svg("rect", { width: 2, height: 6 }),
  );
}
