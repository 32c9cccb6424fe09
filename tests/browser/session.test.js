import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { after, test } from "node:test";

import { assertAccessible, gpus, startBrowser, startServer, visit } from "./support.js";

const [server, browser] = await Promise.all([startServer("--no-worker"), startBrowser()]);
const { url, admin } = server;
after(() => Promise.all([browser.close(), server.remove()]));

const signOut = (page) => page.getByRole("button", { name: "Sign out" });

test("a token signs in to the address that was asked for, and empty views say what to do", async (t) => {
  const page = await visit(t, browser, { url }, "cluster");
  await page.getByLabel("Token").fill("em_wrong");
  await page.keyboard.press("Enter");
  await page.getByText("This token is not known here").waitFor();
  await assertAccessible(page);
  await page.getByLabel("Token").fill(admin.token);
  await page.keyboard.press("Enter");
  await page.getByText("earmark run -- echo hello").waitFor();
  const reachable = () => [
    document.cookie,
    ...Object.values({ ...localStorage, ...sessionStorage }),
  ];
  assert.deepEqual(await page.evaluate(reachable), [""]);
  for (const [view, advice] of [
    ["Calendar", "Add a machine to it"],
    ["Reservations", "Book from the calendar"],
    ["Reports", "Add a machine to it"],
  ]) {
    await page.getByRole("link", { name: view, exact: true }).click();
    await page.getByText(advice).waitFor();
    await assertAccessible(page);
  }
  await signOut(page).click();
  await page.getByLabel("Token").waitFor();
  await page.reload();
  await page.getByLabel("Token").waitFor();
});

test("a link signs in once, and leaves the address bar", async (t) => {
  const path = server.cli("open").split("/#/")[1];
  const first = await visit(t, browser, { url }, path);
  await first.getByRole("heading", { name: "Calendar" }).waitFor();
  assert.equal(first.url(), `${url}/#/calendar`);
  const second = await visit(t, browser, { url }, path);
  await second.getByText("This link has expired, or was used before").waitFor();
});

test("the page rides out a restart, and signs out when its token is revoked", async (t) => {
  const { id, token } = await admin("POST tokens", { user: "ada" });
  await admin("PUT plans/gpu", { capacity: { gpu: 8 } });
  const page = await visit(t, browser, { url, token }, "reservations");
  await page.getByText("No reservations").waitFor();
  await server.stop();
  await page.getByText("This page will try again").waitFor();
  await server.resume();
  await admin("POST reservations", gpus("gpu", 1, 0, 1, { owner: "ada", name: "afterwards" }));
  await page.getByText("afterwards").waitFor();
  assert.ok(await page.getByText("This page will try again").isHidden());
  await admin(`DELETE tokens/${id}`);
  await page.getByText("Your session has ended").waitFor();
});

test("the page waits as long as it is told to", async (t) => {
  const page = await visit(t, browser, admin, "reservations");
  await page.getByRole("heading", { name: "Reservations" }).waitFor();
  let refusedAt;
  const refuse = (route) => {
    refusedAt = Date.now();
    return route.fulfill({ status: 429, headers: { "Retry-After": "3" }, json: {} });
  };
  await page.route("**/v1/nodes", refuse, { times: 1 });
  await page.getByRole("link", { name: "Cluster" }).click();
  await page.getByText("This page will try again in 3 seconds").waitFor();
  await page.getByRole("heading", { name: "Queues" }).waitFor();
  assert.ok(Date.now() - refusedAt >= 3000);
});

test("where a proxy vouches for the viewer, no cookie is needed", async (t) => {
  const extraHTTPHeaders = { Authorization: `Bearer ${admin.token}` };
  const page = await visit(t, browser, { url }, "cluster", { extraHTTPHeaders });
  await page.getByRole("heading", { name: "Queues" }).waitFor();
  assert.deepEqual(await page.context().cookies(), []);
  await signOut(page).click();
  await page.getByText("so sign out there").waitFor();
});

test("a page on another port, which shares the cookie, still cannot book", async (t) => {
  const neighbour = createServer(({ headers }, reply) => reply.end(headers.cookie)).listen(
    0,
    "127.0.0.1",
  );
  await once(neighbour, "listening");
  t.after(() => neighbour.close().closeAllConnections());
  const page = await (await visit(t, browser, admin, "")).context().newPage();
  await page.goto(`http://127.0.0.1:${neighbour.address().port}`);
  assert.match(await page.locator("body").textContent(), /^earmark-/);
  const address = `${url}/v1/reservations`;
  const [reply] = await Promise.all([
    page.waitForResponse(address),
    page.evaluate(
      ([address, body]) =>
        fetch(address, { method: "POST", mode: "no-cors", credentials: "include", body }),
      [address, JSON.stringify(gpus("gpu", 1, 0, 1))],
    ),
  ]);

  assert.equal(reply.status(), 403);
});
