// Reservations as blocks, in the chart of a plan or the row of a node.

import { showAmount, showBare } from "../lib/amounts.js";
import { svg } from "../lib/dom.js";
import { showSpan } from "../lib/time.js";
import { pack, peak, trough } from "./pack.js";
import { box, clip, widthOf } from "./shapes.js";

/** @import { Level, Tile } from "./pack.js" */
/** @import { Block, Scene } from "./scene.js" */
/** @import { Frame } from "./shapes.js" */
/** @typedef {Block & {tiles: Tile[]}} Packed */

const LINE_HEIGHT = 13;

/**
 * Blocks that hold no room hang from the top, over whatever took their place. An offer lies on
 * top of what is booked.
 * @param {Frame} frame
 * @param {{blocks: Block[], offer: Level[], capacity: Level[], reserved: Level[]}} lane
 * @param {Scene} scene
 */
export function blockShapes(frame, { blocks, offer, capacity, reserved }, scene) {
  const shown = scene.leftOut > 0 ? worthDrawing(frame, blocks, scene.viewer.user) : blocks;
  const [safe, atRisk] = [false, true].map((is) => shown.filter((block) => block.at_risk === is));
  const top = peak(capacity, scene.period);
  const flip = (/** @type {Tile} */ tile) => ({
    ...tile,
    low: top - tile.high,
    high: top - tile.low,
  });
  const holding = pack(safe, capacity);
  const hanging = pack(atRisk, []).map((block) => ({ ...block, tiles: block.tiles.map(flip) }));

  const layers = [holding, hanging].flatMap((layer) => {
    const links = layer.map((block) => link(frame, block, scene));
    const captions = layer.map((block) => caption(frame, block, scene));
    return [svg("g", {}, links), svg("g", { class: "captions", "aria-hidden": "true" }, captions)];
  });
  const tiles = holding.flatMap((block) => block.tiles);
  const taken = [...reserved, ...tiles.map((tile) => ({ ...tile, amount: tile.high }))];
  const previews = offer.filter(frame.shows).map((level) => {
    const base = Math.min(peak(taken, level), trough(capacity, level) - level.amount);
    return box(frame, level, base, base + level.amount, "preview");
  });
  return [...layers, ...previews];
}

/**
 * Where much is left out, a block too small to point at is only noise on the load. The viewer's
 * own stay, unless they too are only a sample.
 * @param {Frame} frame
 * @param {Block[]} blocks
 * @param {string} user
 */
function worthDrawing({ x, y }, blocks, user) {
  const keepsOwn = blocks.some(({ owner }) => owner !== user);
  return blocks.filter(
    ({ start, end, amount, owner }) =>
      (x(end) - x(start) >= 8 && y(0) - y(amount) >= 4) || (keepsOwn && owner === user),
  );
}

/**
 * @param {Frame} frame
 * @param {Packed} block
 * @param {Scene} scene
 */
function link(frame, block, { resource, viewer }) {
  const { reservation, name, owner, amount, at_risk, tiles } = block;
  const words = [
    name ?? `Reservation ${reservation}`,
    `${showAmount(resource, amount)} · ${owner}`,
    showSpan(block),
    at_risk && "At risk",
  ];
  const isSlim = frame.across(block).width < 4 || frame.y(0) - frame.y(amount) < 3;
  const kinds = ["block", owner === viewer.user && "own", at_risk && "at-risk", isSlim && "slim"];
  return svg(
    "a",
    {
      class: kinds.filter(Boolean).join(" "),
      href: `#/reservations/${reservation}`,
      "data-key": `${reservation}@${block.start}`,
      "aria-label": words.filter(Boolean).join("\n"),
      tabindex: -1,
    },
    tiles.map((tile) => box(frame, tile, tile.low, tile.high, "tile")),
  );
}

/**
 * It is cut to fit, and so stays out of the link's name.
 * @param {Frame} frame
 * @param {Packed} block
 * @param {Scene} scene
 */
function caption({ across, y }, block, { resource, viewer }) {
  const amount = showAmount(resource, block.amount);
  const texts = block.tiles.map((tile) => {
    const { x, width } = across(tile);
    const [top, height, room] = [y(tile.high), y(tile.low) - y(tile.high), width - 6];
    if (height < LINE_HEIGHT) return [];
    const isPart = y(0) - y(block.amount) - height > 0.5;
    const details = isPart
      ? [`${showBare(resource, tile.high - tile.low)} of ${amount}`]
      : [`${amount} · ${block.owner}`, amount];
    const name = clip(block.name ?? `#${block.reservation}`, room, 600);
    const detail = height >= 2 * LINE_HEIGHT && details.find((text) => widthOf(text) <= room);
    const first = top + Math.min(height - (detail ? LINE_HEIGHT : 0), 22) / 2;
    return [
      name && svg("text", { x: x + 5, y: first }, name),
      detail && svg("text", { x: x + 5, y: first + LINE_HEIGHT, class: "detail" }, detail),
    ];
  });
  return svg("g", { class: block.owner === viewer.user && !block.at_risk && "own" }, texts);
}
