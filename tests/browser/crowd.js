// A plan with many reservations.

import { HOUR, hour } from "./support.js";

const CALLS_AT_ONCE = 64;
const DAYS = 28;

/** Numbers from 0 up to 1, the same for the same seed. */
export function seeded(seed) {
  return () => (seed = (seed * 48271) % 2147483647) / 2147483647;
}

/** Books for 20 users, from `user0` up, on nodes that it about half fills for four weeks. */
export async function crowd(admin, plan, count) {
  const nodes = Array.from({ length: Math.max(Math.ceil(count / 500), 40) }, (_, index) => ({
    name: `node-${String(index).padStart(3, "0")}`,
    capacity: { gpu: 8 },
  }));
  await admin(`PUT plans/${plan}`, { nodes });
  const random = seeded(1);
  let booked = 0;
  const keepBooking = async () => {
    while (booked < count) {
      const number = booked++;
      // Days are busier than nights.
      const hours = 24 * (Math.floor(random() * DAYS) + (random() + random()) / 2);
      await admin("POST reservations", {
        plan,
        name: `job-${number}`,
        owner: `user${number % 20}`,
        earliest_start: new Date(Date.parse(hour(0)) + hours * HOUR),
        stages: [
          {
            resources: { gpu: 2 ** Math.floor(random() ** 2 * 4) },
            duration: `${10 + Math.floor(random() ** 2 * 300)}m`,
          },
        ],
      });
    }
  };
  await Promise.all(Array.from({ length: CALLS_AT_ONCE }, keepBooking));
}
