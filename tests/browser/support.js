// The built program with a folder of its own, and people who use it through headless Chromium.

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, join, resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";

import axe from "axe-core";
import { chromium } from "playwright-core";

const TARGET = process.env.CARGO_TARGET_DIR ?? join(import.meta.dirname, "../../target");
const PROGRAM = process.env.EARMARK_TEST_PROGRAM ?? resolve(TARGET, "debug/earmark");
const PATIENCE = 60_000;
export const HOUR = 3_600_000;

/** Asks until there is an answer. */
export async function eventually(what, check) {
  for (const began = Date.now(); Date.now() - began < PATIENCE; await sleep(20)) {
    const found = await check();
    if (found) return found;
  }
  assert.fail(`gave up waiting until ${what}`);
}

export async function startServer(...options) {
  const folder = mkdtempSync(join(tmpdir(), "earmark-browser-"));
  const isSetting = (name) => /^(DATABASE_URL|EARMARK_(?!POSTGRES_))/.test(name);
  const inherited = Object.entries(process.env).filter(([name]) => !isSetting(name));
  const env = { ...Object.fromEntries(inherited), EARMARK_DATA_DIR: folder, EARMARK_LOG: "error" };
  const read = (name) =>
    existsSync(join(folder, name)) && readFileSync(join(folder, name), "utf8").trim();
  let child;
  const start = (address) => {
    rmSync(join(folder, "url"), { force: true });
    const stdio = ["ignore", "ignore", "inherit"];
    child = spawn(PROGRAM, ["serve", "--listen", address, ...options], { env, stdio });
    return eventually("the server listens", () => {
      assert.equal(child.exitCode, null, "the server stopped");
      return read("url");
    });
  };
  const url = await start("127.0.0.1:0");
  const admin = caller(url, read("admin-token"));
  const stop = () => child.kill() && once(child, "exit");
  return {
    url,
    admin,
    stop,
    resume: () => start(new URL(url).host),
    user: async (user) => caller(url, (await admin("POST tokens", { user })).token),
    cli: (...words) =>
      execFileSync(PROGRAM, words, { env, encoding: "utf8", stdio: "pipe" }).trim(),
    async remove() {
      await stop();
      rmSync(folder, { recursive: true });
    },
  };
}

/** A function that makes calls such as "GET plans", and fails unless they succeed. */
export function caller(url, token) {
  const call = async (line, body) => {
    const [method, path] = line.split(" ");
    const headers = { Authorization: `Bearer ${token}` };
    const reply = await fetch(`${url}/v1/${path}`, { method, headers, body: JSON.stringify(body) });
    const text = await reply.text();
    assert.ok(reply.ok, `${line}: ${text}`);
    return text && JSON.parse(text);
  };
  return Object.assign(call, { url, token });
}

export function startBrowser() {
  const onPath = process.env.PATH.split(delimiter).map((folder) => join(folder, "chromium"));
  const executablePath = process.env.EARMARK_TEST_CHROMIUM ?? onPath.find(existsSync);
  assert.ok(executablePath, "this suite needs chromium on PATH, or EARMARK_TEST_CHROMIUM");
  return chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });
}

/**
 * A browser of its own, signed in if the user has a token. The test fails if the page throws,
 * breaks its security policy or calls another address.
 */
export async function visit(test, browser, { url, token }, path, options) {
  const context = await browser.newContext({
    viewport: { width: 1360, height: 900 },
    locale: "en-GB",
    timezoneId: "UTC",
    ...options,
  });
  context.setDefaultTimeout(PATIENCE);
  if (token) await context.request.post(`${url}/session`, { data: { token } });
  const page = await context.newPage();
  const faults = [];
  page.on("pageerror", (error) => faults.push(error.stack));
  page.on("request", (request) => request.url().startsWith(url) || faults.push(request.url()));
  page.on("console", (message) => {
    const isFault = message.type() === "error" && !message.text().startsWith("Failed to load");
    if (isFault) faults.push(message.text());
  });
  test.after(async () => {
    await context.close();
    assert.deepEqual(faults, []);
  });
  await page.goto(`${url}/#/${path}`);
  return page;
}

/** Fails at any finding of axe-core, or if the page is wider than the screen. */
export async function assertAccessible(page) {
  await page.locator("main:not([aria-busy])").waitFor();
  if (!(await page.evaluate(() => "axe" in window))) await page.evaluate(axe.source);
  const { violations } = await page.evaluate(() => window.axe.run({ preload: false }));
  const findings = violations.map(
    ({ id, nodes }) => `${id}: ${nodes[0].html} ${nodes[0].failureSummary}`,
  );
  assert.deepEqual(findings, [], page.url());
  const excess = await page.evaluate(() => document.documentElement.scrollWidth - innerWidth);
  assert.ok(excess <= 0, `${page.url()} is ${excess} pixels too wide`);
}

const DAY = Math.floor(Date.now() / (24 * HOUR) + 2) * 24 * HOUR;

/** So many hours into a day that lies ahead, and is the same for the whole run. */
export const hour = (hours) => new Date(DAY + hours * HOUR).toISOString().replace(".000", "");

/** The address of that day in a plan's calendar. */
export const dayOf = (plan) => `calendar?plan=${plan}&span=day&from=${hour(0).slice(0, 10)}`;

/** One container of so many GPUs, from one hour of that day to another. */
export function gpus(plan, count, from, to, more) {
  const stages = [{ resources: { gpu: count }, duration: `${to - from}h` }];
  return { plan, stages, earliest_start: hour(from), deadline: hour(to), ...more };
}
