import assert from "node:assert/strict";
import { test } from "node:test";

import { pack } from "../../src/web/page/calendar/pack.js";
import { seeded } from "./crowd.js";

const END = 40;
const at = (things, time) => things.filter(({ start, end }) => start <= time && time < end);
const total = (things) => things.reduce((sum, { amount }) => sum + amount, 0);

test("at each instant a block has its amount, apart from all others and under the capacity", () => {
  const random = seeded(7);
  const below = (limit) => Math.floor(random() * limit);
  const times = [...Array(END).keys()];
  for (let round = 0; round < 300; round++) {
    const capacity = [0, 10, 20, 30].map((start) => ({
      start,
      end: start + 10,
      amount: 4 + below(12),
    }));
    const blocks = [];
    for (let tries = 0; tries < 40; tries++) {
      const start = below(END);
      const block = { start, end: Math.min(start + 1 + below(20), END), amount: 1 + below(5) };
      const fits = (time) => total(at([...blocks, block], time)) <= total(at(capacity, time));
      if (times.every(fits)) blocks.push(block);
    }
    const packed = pack(blocks, capacity);
    for (const time of times) {
      const units = packed.flatMap((block) => {
        const own = at(block.tiles, time).flatMap(({ low, high }) =>
          Array.from({ length: high - low }, (_, index) => low + index),
        );
        assert.equal(own.length, total(at([block], time)), `round ${round}`);
        return own;
      });
      assert.equal(new Set(units).size, units.length, `round ${round}`);
      assert.ok(Math.max(...units) < total(at(capacity, time)), `round ${round}`);
    }
  }
});
