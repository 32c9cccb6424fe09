import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { after, test } from "node:test";

import { crowd } from "./crowd.js";
import {
  assertAccessible,
  dayOf,
  gpus,
  hour,
  startBrowser,
  startServer,
  visit,
} from "./support.js";

const MARKUP = `<img src=x onerror="throw 1"><b>&amp;</b>${"W".repeat(120)}`;

const [server, browser] = await Promise.all([startServer("--cpu", "2"), startBrowser()]);
const { admin } = server;
after(() => Promise.all([browser.close(), server.remove()]));

const stages = [{ resources: { cpu: 1 }, duration: "1h" }];
const running = await admin("POST reservations", { name: MARKUP, stages });
const later = await admin("POST reservations", { stages, earliest_start: hour(0) });
const submit = (reservation, name, ...command) =>
  admin("POST applications", { name, reservation, job: { resources: { cpu: 1 }, command } });
const printing = await submit(running.id, MARKUP, "echo", MARKUP);
const waiting = await submit(later.id, "patient", "true");

/** Each view, and something that it shows once it has all that it reads. */
const VIEWS = [
  ["calendar?plan=default", ".block"],
  ["reservations", "td a"],
  [`reservations/${running.id}`, ".events"],
  ["cluster?shown=all", ".tree"],
  [`applications/${printing.id}`, ".logs span"],
  ["reports?plan=default", ".ranking"],
  ["reservations/999", ".empty"],
];

for (const [colorScheme, width] of [
  ["light", 1360],
  ["dark", 340],
]) {
  test(`each view is accessible and keeps markup as text: ${colorScheme}, ${width} wide`, async (t) => {
    const page = await visit(t, browser, admin, "", {
      colorScheme,
      viewport: { width, height: 800 },
    });
    const showing = [];
    for (const [path, content] of VIEWS) {
      await page.goto(`${server.url}/#/${path}`);
      await page.reload();
      await page.locator(content).first().waitFor();
      await assertAccessible(page);
      assert.equal(await page.locator("main :is(img, b)").count(), 0);
      if ((await page.locator("main").textContent()).includes(MARKUP)) showing.push(path);
    }
    assert.deepEqual(
      showing,
      VIEWS.slice(1, 5).map(([path]) => path),
    );
  });
}

test("a block's tip keeps markup as text", async (t) => {
  const page = await visit(t, browser, admin, "calendar?plan=default&span=day");
  await page.locator(".block").first().focus();
  assert.equal(await page.locator(".tip strong").first().textContent(), MARKUP);
});

test("a reservation gives its run line, and an application says why it waits and can be stopped", async (t) => {
  const page = await visit(t, browser, admin, `reservations/${later.id}`, {
    permissions: ["clipboard-read", "clipboard-write"],
  });
  await page.getByRole("button", { name: "Copy" }).click();
  await page.getByRole("button", { name: "Copied" }).waitFor();
  const copied = await page.evaluate(() => navigator.clipboard.readText());
  assert.equal(copied, `earmark run --reservation ${later.id} -- COMMAND`);
  await page.getByRole("link", { name: "patient" }).click();
  await page.getByText(`Why it waits: The slot of reservation ${later.id} is not open`).waitFor();
  await page.getByRole("button", { name: "Stop" }).click();
  await page.getByRole("button", { name: "Stop it" }).click();
  await page.getByText("It printed nothing").waitFor();
  assert.equal((await admin(`GET applications/${waiting.id}`)).state, "killed");
});

test("reports give figures and CSV", async (t) => {
  await admin("PUT plans/reported", { capacity: { gpu: 8 } });
  await admin("POST reservations", gpus("reported", 4, 0, 12, { owner: "ada" }));
  const page = await visit(t, browser, admin, dayOf("reported").replace("calendar", "reports"));
  assert.equal(await page.locator(".figures li").first().textContent(), "25%booked");
  assert.equal(await page.locator(".ranking li").textContent(), "ada48 GPU-hours");
  for (const [name, content] of [
    ["utilisation", `${hour(0)},${hour(1)},gpu,8,4,0`],
    ["idle", "ada,gpu,48,"],
  ]) {
    const [download] = await Promise.all([
      page.waitForEvent("download"),
      page.getByRole("link", { name: `CSV of ${name}` }).click(),
    ]);
    assert.equal(
      readFileSync(await download.path(), "utf8")
        .split("\n")[1]
        .slice(0, content.length),
      content,
    );
  }
});

test("maintenance and what it put at risk show, also on a day of 25 hours", async (t) => {
  const plan = { nodes: [{ name: "only", capacity: { gpu: 8 } }], horizon: "36500d" };
  const [start, end] = ["2100-10-31T10:00:00Z", "2100-10-31T12:00:00Z"];
  await admin("PUT plans/mended", plan);
  await admin(
    "POST reservations",
    gpus("mended", 8, 0, 2, { earliest_start: start, deadline: end }),
  );
  await admin("PUT plans/mended?force=true", {
    ...plan,
    capacity_changes: [{ start, end, reason: "fans" }],
  });
  const path = "calendar?plan=mended&span=day&from=2100-10-31";
  const page = await visit(t, browser, admin, path, { timezoneId: "Europe/Berlin" });
  const day = await page.locator("rect.free").boundingBox();
  const outage = await page.locator("[data-node] .maintenance").boundingBox();
  const hours = (pixels) => Math.round((250 * pixels) / day.width) / 10;
  assert.deepEqual([hours(outage.x - day.x), hours(outage.width)], [12, 2]);
  await page.getByRole("link", { name: "At risk" }).click();
  await page.getByText("Its capacity is gone").waitFor();
});

test("a crowded calendar draws a bounded number of blocks, and all of the viewer's", async (t) => {
  await crowd(admin, "crowded", 1000);
  const page = await visit(
    t,
    browser,
    await server.user("user0"),
    dayOf("crowded").replace("=day", "=month"),
  );
  await page.getByText("1,000 slots; small ones show only as load").waitFor();
  assert.equal(await page.locator("svg[role=group] .block.own").count(), 50);
  assert.ok((await page.locator("svg[role=group] .block").count()) <= 400);
  assert.equal(await page.locator("[data-node]").count(), 32);
  await page.getByRole("button", { name: "Next" }).click();
  await page.getByText("33–40 of 40").waitFor();
  await page.getByLabel("Find a node").fill("e-01");
  await page.getByText("1–10 of 10").waitFor();
  await page.locator("svg[role=group] .grid text").nth(1).click();
  await page.getByRole("button", { name: "Day", exact: true, pressed: true }).waitFor();
});

test("a plan on Kubernetes shows how that goes, and offers no run line", async (t) => {
  const page = await visit(t, browser, admin, "cluster");
  await page.route("**/v1/plans", async (route) => {
    const { items } = await admin("GET plans");
    const target = { kind: "kubernetes", namespaces: { lab: ["*"], ops: ["*"] } };
    await route.fulfill({ json: { items: items.map((plan) => ({ ...plan, target })) } });
  });
  const shortfall = [{ reservation: running.id, detail: "2 pods are pending" }];
  let status = {
    kind: "kubernetes",
    healthy: true,
    dry_run: true,
    last_pass: hour(0),
    problem: null,
    shortfall,
  };
  await page.route("**/v1/plans/default/target", (route) => route.fulfill({ json: status }));
  await page.goto(`${server.url}/#/reservations/${running.id}`);
  await page.getByText(/Dry run.*2 pods are pending/).waitFor();
  assert.equal(await page.getByText("earmark run").count(), 0);

  status = { ...status, healthy: false, dry_run: false, last_pass: null, problem: "forbidden" };
  await page.getByRole("link", { name: "default" }).click();
  await page.getByText(/Kubernetes is not following this plan.*forbidden/).waitFor();
  await assertAccessible(page);
  const asked = page.waitForRequest((request) => request.postData()?.includes('"ops"') ?? false);
  await page.getByLabel("Namespace").selectOption("ops");
  assert.equal((await asked).postDataJSON().namespace, "ops");
});
