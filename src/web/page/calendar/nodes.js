// A row for each node.

import { svg } from "../lib/dom.js";
import { AXIS_HEIGHT, timeGrid } from "./axis.js";
import { blockShapes } from "./blocks.js";
import { offered } from "./scene.js";
import { area, box, clip, frameOf, nowLine, widthOf } from "./shapes.js";
import { peak } from "./pack.js";

/** @import { TimeAxis } from "./axis.js" */
/** @import { Marks, Scene } from "./scene.js" */

const ROW_HEIGHT = 30;

/**
 * The room that the names need on the left. With less, each goes above its row.
 * @param {Scene} scene
 */
export const roomForNames = ({ nodes }) =>
  Math.max(0, ...nodes.map(({ name }) => widthOf(name) + 10));

/**
 * @param {TimeAxis} axis
 * @param {Scene} scene
 * @param {Marks} marks
 */
export function nodeChart(axis, scene, marks) {
  const { period, now } = scene;
  const isNarrow = axis.left < roomForNames(scene);
  const pitch = ROW_HEIGHT + (isNarrow ? 20 : 3);
  const height = AXIS_HEIGHT + pitch * scene.nodes.length;
  const rows = scene.nodes.map(({ name, capacity, reserved }, index) => {
    const bottom = AXIS_HEIGHT + pitch * (index + 1);
    const most = Math.max(capacity, peak(reserved, period), 1);
    const frame = frameOf(axis, { top: bottom - ROW_HEIGHT, bottom, most });
    const here = scene.blocks.filter((block) => Object.hasOwn(block.nodes, name));
    const blocks = here.map((block) => ({ ...block, amount: block.nodes[name] }));
    const label = isNarrow
      ? { x: axis.left + 4, y: bottom - ROW_HEIGHT - 8 }
      : { x: axis.left - 8, y: bottom - ROW_HEIGHT / 2, class: "amount" };
    const outages = scene.maintenance.filter((change) => (change.node ?? name) === name);
    const offer = offered(marks.offer, scene, name);
    const lane = { blocks, offer, reserved, capacity: [{ ...period, amount: most }] };
    return {
      ground: box(frame, period, 0, most, capacity > 0 ? "free" : "maintenance"),
      label: svg("text", label, clip(name, axis.right - axis.left)),
      content: svg(
        "g",
        { "data-node": name },
        outages.map(({ amount, reason, ...change }) => {
          const shape = box(frame, change, Math.max(most - amount, 0), most, "maintenance");
          shape.ariaLabel = `Maintenance of ${name}\n${reason ?? ""}`;
          return shape;
        }),
        scene.isPartial && area(frame, reserved, "load"),
        blockShapes(frame, lane, scene),
        now > period.start && box(frame, { start: period.start, end: now }, 0, most, "past"),
      ),
    };
  });
  // Each block is in the plan's chart too, and its page lists its nodes.
  return svg(
    "svg",
    { height: height + 2, "aria-hidden": "true" },
    rows.map((row) => row.ground),
    timeGrid(axis, height),

    rows.map((row) => row.content),
    nowLine(axis, now, height),
    svg(
      "g",
      { class: "grid names" },
      rows.map((row) => row.label),
    ),
  );
}
