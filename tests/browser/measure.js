// Times the calendar of a crowded plan. Usage: node tests/browser/measure.js [RESERVATIONS]

import { crowd } from "./crowd.js";
import { hour, startBrowser, startServer, visit } from "./support.js";

const ROUNDS = 7;
const median = (values) => Math.round(values.toSorted((a, b) => a - b)[values.length >> 1]);

/** In the page: from a click on a length of time until its chart is on the screen. */
async function timeClick(label) {
  const drawn = new Promise((resolve) => {
    const observer = new MutationObserver(() => resolve(observer.disconnect()));
    observer.observe(document.querySelector(".dates").parentNode, { childList: true });
  });
  performance.clearResourceTimings();
  const began = performance.now();
  document.querySelector(`[data-key="${label}"]`).click();
  await drawn;
  await new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));
  const call = performance
    .getEntriesByType("resource")
    .findLast(({ name }) => name.includes("/calendar?"));
  return { total: performance.now() - began, call: call.duration, size: call.decodedBodySize };
}

const server = await startServer("--no-worker");
const browser = await startBrowser();
try {
  await crowd(server.admin, "crowded", Number(process.argv[2] ?? 100_000));
  const path = `calendar?plan=crowded&span=month&from=${hour(0).slice(0, 10)}`;
  const page = await visit({ after() {} }, browser, await server.user("user0"), path);
  await page.locator(".dates").waitFor();
  const samples = { Day: [], Week: [], Month: [] };
  for (let round = 0; round < ROUNDS; round++) {
    for (const [label, all] of Object.entries(samples))
      all.push(await page.evaluate(timeClick, label));
  }
  const rows = Object.entries(samples).map(([view, all]) => ({
    view,
    "click to picture, ms": median(all.map(({ total }) => total)),
    "the call, ms": median(all.map(({ call }) => call)),
    "its answer, kB": median(all.map(({ size }) => size / 1000)),
  }));
  console.table(rows);
} finally {
  await browser.close();
  await server.remove();
}
