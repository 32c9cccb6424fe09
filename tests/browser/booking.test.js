import assert from "node:assert/strict";
import { after, test } from "node:test";

import {
  assertAccessible,
  dayOf,
  gpus,
  hour,
  startBrowser,
  startServer,
  visit,
} from "./support.js";

const [server, browser] = await Promise.all([startServer("--no-worker"), startBrowser()]);
const [ada, bob] = [await server.user("ada"), await server.user("bob")];
after(() => Promise.all([browser.close(), server.remove()]));

const makePlan = (name, settings = { capacity: { gpu: 8 } }) =>
  server.admin(`PUT plans/${name}`, settings);
const button = (page, name) => page.getByRole("button", { name, exact: true });
const field = (page, name) => page.getByLabel(name, { exact: true });
const choose = (page, name, label) => page.getByRole("combobox", { name }).selectOption({ label });

async function askFor(page, count, from) {
  await field(page, "GPUs").fill(String(count));
  await choose(page, "Start", "At a set time");
  await field(page, "From").fill(hour(from).slice(0, 16));
}

/** The reservation that the page says it has made, as the server has it. */
async function booked(page) {
  const href = await page.locator(".outcome a").getAttribute("href");
  return server.admin(`GET ${href.slice(2)}`);
}

/** Where on the screen an hour of the day and a part of the capacity lie. */
async function pointAt(page, hours, part) {
  const { x, y, width, height } = await page.locator("path.free").boundingBox();
  return { x: x + (width * hours) / 24, y: y + height * (1 - part) };
}

test("an offer shows while typing, and the booking is in the viewer's zone", async (t) => {
  await makePlan("typed");
  const page = await visit(t, browser, ada, dayOf("typed"), { timezoneId: "Asia/Kolkata" });
  await askFor(page, 3, 12);
  await page.getByText(/12:00\s*–\s*14:00/).waitFor();
  await page.locator("rect.preview").waitFor();
  assert.deepEqual((await ada("GET reservations?plan=typed")).items, []);

  await field(page, "Name").fill("train");
  await button(page, "Book").click();
  const { start, end, owner, stages } = await booked(page);
  assert.deepEqual(
    [start, end, owner, stages[0].resources],
    [hour(6.5), hour(8.5), "ada", { gpu: 3 }],
  );
  assert.match(
    await page.locator(".block.own").getAttribute("aria-label"),
    /^train\n3\sGPUs.*\n.*12:00/,
  );
});

test("a drag picks the time and the amount, in containers that nodes can hold", async (t) => {
  await makePlan("dragged", {
    nodes: ["a", "b", "c", "d"].map((name) => ({ name, capacity: { gpu: 4 } })),
  });
  await bob("POST reservations", gpus("dragged", 4, 5, 12));
  const page = await visit(t, browser, ada, dayOf("dragged"));
  const [from, to] = [await pointAt(page, 6.05, 0.1), await pointAt(page, 9.45, 0.6)];
  await page.mouse.move(from.x, from.y);
  await page.mouse.down();
  await page.mouse.move(to.x, to.y, { steps: 3 });
  await page.mouse.up();
  await page.getByText("It fits").waitFor();
  await page.keyboard.press("Enter");
  const { start, end, stages, allocation } = await booked(page);
  assert.deepEqual(
    [start, end, stages[0].containers, stages[0].resources],
    [hour(6), hour(9.5), 2, { gpu: 4 }],
  );
  await page.locator(`[data-node="${allocation[0].node}"] .block.own`).waitFor();

  await page.locator(".block:not(.own)").first().click();
  await page.getByText("Only bob and administrators").waitFor();
});

test("a finger can drag too", async (t) => {
  await makePlan("touched");
  const phone = { viewport: { width: 390, height: 800 }, hasTouch: true, isMobile: true };
  const page = await visit(t, browser, ada, dayOf("touched"), phone);
  const screen = await page.context().newCDPSession(page);
  for (const [type, hours] of [
    ["touchStart", 6],
    ["touchMove", 9],
    ["touchMove", 12],
    ["touchEnd"],
  ]) {
    const touchPoints = hours ? [await pointAt(page, hours, 0.5)] : [];
    await screen.send("Input.dispatchTouchEvent", { type, touchPoints });
  }
  await page
    .getByText(/06:00\s*–\s*12:00/)
    .and(page.locator(".outcome p"))
    .waitFor();
});

test("a refusal shows its shortfall on the chart, and an alternative books with one click", async (t) => {
  await makePlan("full");
  await bob("POST reservations", gpus("full", 6, 8, 14));
  const page = await visit(t, browser, ada, "calendar?plan=full&span=day");
  await askFor(page, 5, 10);
  await page.getByText("It does not fit as asked").waitFor();
  await button(page, "Book").click();
  await page.getByText("There is no room then").waitFor();
  assert.match(await page.locator(".shortfall text").textContent(), /^3\sGPUs short$/);
  const { x, width } = await page.locator(".shortfall .stretch").boundingBox();
  assert.ok(Math.abs(x + width / 2 - (await pointAt(page, 11, 0)).x) < 2);
  await assertAccessible(page);

  await page.getByRole("button", { name: "Book later" }).click();
  const { start, end } = await booked(page);
  assert.deepEqual([start, end], [hour(14), hour(16)]);

  await button(page, "Book").click();
  await button(page, "Join the waitlist").click();
  assert.equal((await booked(page)).state, "waiting");
});

test("stages and a recurrence are there when asked for", async (t) => {
  await makePlan("staged");
  const page = await visit(t, browser, ada, dayOf("staged"));
  await askFor(page, 2, 9);
  assert.ok(await button(page, "Add a stage").isHidden());
  await page.getByText("Repeats, stages and more").click();
  await button(page, "Add a stage").click();
  await field(page, "GPUs").last().fill("8");
  await choose(page, "Repeat", "By an iCalendar rule");
  await field(page, "Rule").fill("sometimes");
  await page.getByText("The rule will not do").waitFor();
  await choose(page, "Repeat", "Every day");
  await field(page, "Times").fill("3");
  await assertAccessible(page);
  await button(page, "Book").click();
  const { id, allocation, series } = await booked(page);
  assert.deepEqual(
    [...allocation.map(({ start }) => start), series.end],
    [hour(9), hour(11), hour(61)],
  );

  await page.locator(".outcome a").click();
  await page
    .getByRole("button", { name: "Skip " })
    .and(page.locator(".rows button"))
    .nth(1)
    .click();
  await button(page, "Skip it").click();
  await page.getByRole("dialog").waitFor({ state: "hidden" });
  assert.deepEqual((await ada(`GET reservations/${id}`)).recurrence.skip, [hour(33)]);
});

test("an owner extends, releases and cancels, and is told when there is no room", async (t) => {
  await makePlan("changed");
  const { id } = await ada("POST reservations", gpus("changed", 8, 1, 2));
  await bob("POST reservations", gpus("changed", 1, 4, 5));
  const page = await visit(t, browser, ada, `reservations/${id}`);
  const dialog = page.getByRole("dialog");
  await button(page, "Extend").click();
  await field(page, "Extend by").fill("3");
  await button(dialog, "Extend").click();
  await dialog.getByText(/No room/).waitFor();
  await assertAccessible(page);
  await field(page, "Extend by").fill("2");
  await button(dialog, "Extend").click();
  await page.getByText("24 GPU-hours promised").waitFor();
  assert.equal((await ada(`GET reservations/${id}`)).end, hour(4));

  await button(page, "Cancel").click();
  await button(page, "Cancel it").click();
  await page.locator(".events").getByText("Cancelled").waitFor();
  assert.equal((await ada(`GET reservations/${id}`)).state, "cancelled");

  const stages = [{ resources: { gpu: 1 }, duration: "1h" }];
  const running = await ada("POST reservations", { plan: "changed", stages });
  await page.goto(`${server.url}/#/reservations/${running.id}`);
  await button(page, "Release").click();
  await button(page, "Release it").click();
  await page.locator(".events").getByText("Released").waitFor();
});

test("one user cannot change another's booking, or book where they may only look", async (t) => {
  await makePlan("guarded", { capacity: { gpu: 8 }, access: { book: ["ada"] } });
  const before = await ada("POST reservations", gpus("guarded", 1, 1, 2));
  const page = await visit(t, browser, bob, `reservations/${before.id}`);
  await page.getByText("Only ada and administrators can change it").waitFor();
  assert.equal(await page.locator("main button").count(), 0);
  const statuses = await page.evaluate(async (path) => {
    const body = JSON.stringify({ extend_by: "1h" });
    const calls = [
      fetch(path, { method: "DELETE" }),
      fetch(`${path}/resize`, { method: "POST", body }),
    ];
    return (await Promise.all([fetch(path), ...calls])).map((reply) => reply.status);
  }, `v1/reservations/${before.id}`);
  assert.deepEqual(statuses, [200, 403, 403]);
  assert.deepEqual(await ada(`GET reservations/${before.id}`), before);

  await page.getByRole("link", { name: "guarded" }).click();
  await page.getByText("You may look at this plan, but not book in it").waitFor();
});

test("someone who may only book sees others' load, and not whose it is", async (t) => {
  await makePlan("discreet", { capacity: { gpu: 8 }, access: { see: ["ada"], book: ["*"] } });
  await ada("POST reservations", gpus("discreet", 4, 6, 12));
  const page = await visit(t, browser, bob, dayOf("discreet"));
  const { x, y } = await pointAt(page, 9, 0.25);
  await page.mouse.move(x, y);
  await page.getByText(/4 of 8\sGPUs free/).waitFor();
  assert.equal(
    await page.evaluate(([x, y]) => document.elementFromPoint(x, y).classList[0], [x, y]),
    "load",
  );
  assert.equal(await page.locator(".block").count(), 0);
});

test("a booking whose answer was lost is made only once", async (t) => {
  await makePlan("repeated");
  const page = await visit(t, browser, ada, dayOf("repeated"));
  const loseAnswer = async (route) => {
    await route.fetch();
    await route.fulfill({ status: 503, headers: { "Retry-After": "7" }, json: {} });
  };
  await page.route("**/v1/reservations", loseAnswer, { times: 1 });
  await button(page, "Book").click();
  await page.getByText("Try again in 7 seconds").waitFor();
  await button(page, "Book").click();
  await booked(page);
  assert.equal((await ada("GET reservations?plan=repeated")).items.length, 1);
});

test("the keyboard alone books and reaches each block, and an update keeps its place", async (t) => {
  await makePlan("keyed");
  await bob("POST reservations", gpus("keyed", 1, 1, 2, { name: "first" }));
  await bob("POST reservations", gpus("keyed", 1, 3, 4, { name: "second" }));
  const page = await visit(t, browser, ada, dayOf("keyed"));
  const focused = () => page.evaluate(() => document.activeElement.ariaLabel ?? "");
  await page.locator(".block").first().waitFor();
  for (let presses = 0; !(await focused()).startsWith("first"); presses++) {
    assert.ok(presses < 20);
    await page.keyboard.press("Tab");
  }
  await page.keyboard.press("ArrowRight");
  await bob("POST reservations", gpus("keyed", 1, 5, 9, { name: "third" }));
  await page.getByRole("link", { name: "third" }).waitFor({ timeout: 8000 });
  assert.match(await focused(), /^second/);

  await page.keyboard.press("Tab");
  await page.keyboard.type("4\n");
  assert.deepEqual((await booked(page)).stages[0].resources, { gpu: 4 });
});
