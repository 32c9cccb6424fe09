// The frame around the views: who is signed in, which view the address names, and what went wrong.

import { calendarView } from "./calendar/view.js";
import { applicationView } from "./cluster/application.js";
import { clusterView } from "./cluster/view.js";
import { Failure, address, call, explain, get, list } from "./lib/api.js";
import { fill, h } from "./lib/dom.js";
import { keepCurrent, until } from "./lib/live.js";
import { button, empty, notice } from "./lib/parts.js";
import { reportsView } from "./reports/view.js";
import { reservationView } from "./reservations/detail.js";
import { reservationsView } from "./reservations/list.js";
import { signInForm } from "./sign-in.js";

/** @import { Context, View, Viewer } from "./lib/view.js" */

/** @type {[RegExp, string, (context: Context) => View][]} Each with the tab that it lies under. */
const ROUTES = [
  [/^(?:calendar)?$/, "Calendar", calendarView],
  [/^reservations$/, "Reservations", reservationsView],
  [/^reservations\/(\d+)$/, "Reservations", reservationView],
  [/^cluster$/, "Cluster", clusterView],
  [/^applications\/(\d+)$/, "Cluster", applicationView],
  [/^reports$/, "Reports", reportsView],
];
const TABS = [...new Set(ROUTES.map(([, tab]) => tab))];

const header = h("header", { class: "top" });
const status = h("div", { class: "status", role: "status" });
const main = h("main", { tabindex: -1 });
const skip = button("Skip to the content", () => main.focus(), { class: "skip" });

/** @type {Viewer | undefined} */
let viewer;
let visit = new AbortController();

/** @returns {Promise<unknown>} */
async function show(complaint = "") {
  visit.abort();
  const { signal } = (visit = new AbortController());
  const [path, search] = location.hash.replace(/^#\/?/, "").split("?");
  const query = new URLSearchParams(search);
  fill(status);
  main.ariaBusy = null;
  try {
    if (path === "sign-in") await followLink(query.get("link") ?? "");
    viewer ??= await identify();
  } catch (error) {
    if (!(error instanceof Failure)) throw error;
    if (signal.aborted) return;
    if (!error.isPassing) return showSignIn(path === "sign-in" ? error.message : complaint);
    showTrouble(error);
    await until(Math.max(error.retryAfter, 2) * 1000, signal);
    return signal.aborted || show();
  }
  if (signal.aborted) return;
  if (path !== "sign-in") return showView(viewer, path, query, signal);
  history.replaceState(null, "", "#/calendar");
  return show();
}

/** @param {string} link */
async function followLink(link) {
  try {
    await call("POST", "session", { body: { link } });
    viewer = undefined;
  } catch (error) {
    if (error instanceof Failure && error.isPassing) throw error;
    history.replaceState(null, "", "#/calendar");
    // A used link is no news to someone who is still signed in.
    viewer = await identify().catch(() => Promise.reject(error));
  }
}

/** @returns {Promise<Viewer>} */
async function identify() {
  /** @type {Api["Caller"]} */
  const { user, role } = await get("whoami");
  /** @type {Api["Group"][]} */
  const groups = await list("groups");
  const own = groups.filter(({ members }) => members.includes(user));
  return { user, role, groups: own.map(({ name }) => name) };
}

/** @param {string} complaint */
function showSignIn(complaint) {
  viewer = undefined;
  document.title = "Sign in · earmark";
  showHeader();
  main.replaceChildren(signInForm(complaint, () => show()));
  main.querySelector("input")?.focus();
}

async function signOut() {
  try {
    await call("DELETE", "session");
    if (await get("whoami").catch(() => false)) {
      fill(status, notice("warn", "A proxy signs you in to earmark, so sign out there."));
    } else {
      viewer = undefined;
      await show();
    }
  } catch (error) {
    fill(status, notice("bad", explain(error)));
  }
}

/** @param {string} [current] */
function showHeader(current) {
  const tab = (/** @type {string} */ name) =>
    h("a", { href: `#/${name.toLowerCase()}`, "aria-current": name === current && "page" }, name);
  fill(
    header,
    skip,
    h("span", { class: "brand" }, h("img", { src: "page/icon.svg", alt: "" }), "earmark"),
    viewer && [
      h("nav", { "aria-label": "Views" }, TABS.map(tab)),
      h("span", { class: "viewer" }, h("span", {}, viewer.user), button("Sign out", signOut)),
    ],
  );
}

/** @param {Failure} failure */
function showTrouble({ message, retryAfter }) {
  const when = retryAfter > 2 ? `in ${retryAfter} seconds` : "by itself";
  fill(status, notice("warn", `${message} This page will try again ${when}.`));
}

/** @param {string} message */
function showDeadEnd(message) {
  const home = h("a", { class: "button", href: "#/calendar" }, "Go to the calendar");
  const title = h("h1", { class: "unseen" }, "Nothing to show");
  fill(main, title, h("div", { class: "card" }, empty("Nothing to show here", message, home)));
}

/**
 * @param {Viewer} who
 * @param {string} path
 * @param {URLSearchParams} query
 * @param {AbortSignal} signal
 */
function showView(who, path, query, signal) {
  const route = ROUTES.find(([pattern]) => pattern.test(path));
  showHeader(route?.[1]);
  if (!route) return showDeadEnd("There is no such page.");

  const report = (/** @type {unknown} */ failure) => {
    if (signal.aborted) return;
    main.ariaBusy = null;
    if (!failure) {
      fill(status);
      if (view.element.isConnected) return;
      const isFirst = !main.hasChildNodes();
      main.replaceChildren(view.element);
      scrollTo(0, 0);
      if (!isFirst) main.focus({ preventScroll: true });
    } else if (!(failure instanceof Failure)) {
      throw failure;
    } else if (failure.status === 401) {
      viewer = undefined;
      void show("Your session has ended. Sign in again to go on.");
    } else if (failure.isPassing) {
      showTrouble(failure);
    } else if (view.element.isConnected) {
      fill(status, notice("bad", failure.message));
    } else {
      showDeadEnd(failure.message);
    }
  };
  const reload = () => void view.refresh().then(report, report);
  const go = (/** @type {Record<string, string>} */ changes) => {
    if (signal.aborted) return;
    main.ariaBusy = "true";
    for (const [name, value] of Object.entries(changes)) query.set(name, value);
    history.replaceState(null, "", address(`#/${path}`, Object.fromEntries(query)));
    reload();
  };
  const id = route[0].exec(path)?.[1] ?? "";
  const view = route[2]({ viewer: who, id, query, go, reload, signal });
  document.title = `${view.title} · earmark`;
  main.ariaBusy = "true";
  void keepCurrent(view.refresh, report, signal);
}

document.body.append(header, status, main);
addEventListener("hashchange", () => void show());
showHeader();
void show();
