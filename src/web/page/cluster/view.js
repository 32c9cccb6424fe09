// What runs now: applications, the queue tree and the nodes.

import { amountIn, namesIn, showBare, showResources, titleOf } from "../lib/amounts.js";
import { get, list } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { newestOnly } from "../lib/live.js";
import { paged } from "../lib/paged.js";
import { badge, bar, card, command, empty, hint, segments, table } from "../lib/parts.js";
import { applicationTable } from "./applications.js";

/** @import { Context, View } from "../lib/view.js" */

const SHOWN = [
  ["", "Running and waiting"],
  ["all", "All"],
];
/** Columns for more resources would not fit. */
const MOST_COLUMNS = 4;

/**
 * @param {Context} context
 * @returns {View}
 */
export function clusterView(context) {
  const { query, go } = context;
  const element = h("div", { class: "view" });
  const [runs, leaves, hosts] = ["applications", "queues", "nodes"].map((name) =>
    paged(context, name),
  );
  const newest = newestOnly();

  async function refresh() {
    const shown = query.get("shown") ?? "";
    const found = await newest(
      Promise.all([
        get("applications", { live: !shown, newest_first: true, limit: runs.limit() }),
        list("queues"),
        list("nodes"),
      ]),
    );
    if (!found) return;
    const [applications, queues, nodes] = found;
    const troubledFirst = nodes.toSorted(
      (a, b) => Number(a.state === "ready") - Number(b.state === "ready"),
    );
    fill(
      element,
      h("h1", {}, "Cluster"),
      h(
        "section",
        { class: "card" },
        h(
          "div",
          { class: "heading" },
          h("h2", {}, "Applications"),
          segments("Applications", SHOWN, shown, (shown) => go({ shown })),
        ),
        applications.items.length > 0
          ? applicationTable(applications.items)
          : empty(
              shown ? "Nothing has run yet" : "Nothing is running",
              "Start something from a terminal:",
              command("earmark run -- echo hello"),
            ),
        runs.more(applications.next_cursor),
      ),
      card(
        "Queues",
        queueTree(queues.slice(0, leaves.limit()), nodes),
        leaves.more(queues.length > leaves.limit()),
      ),
      card(
        "Nodes",
        nodes.length > 0
          ? nodeTable(troubledFirst.slice(0, hosts.limit()))
          : empty(
              "No nodes",
              "An administrator adds a machine with:",
              command("earmark nodes add NAME"),
            ),
        hosts.more(nodes.length > hosts.limit()),
      ),
    );
  }

  return { title: "Cluster", element, refresh };
}

/**
 * @param {string} resource
 * @param {Api["Resources"]} used
 * @param {Api["Resources"] | null | undefined} whole
 */
function meter(resource, used, whole) {
  const [part, all] = [amountIn(used, resource), amountIn(whole, resource)];
  if (all === 0) return part > 0 && showBare(resource, part);
  const words = `${showBare(resource, part)} of ${showBare(resource, all)}`;
  return h("div", { class: "meter" }, words, bar(all, { used: part }));
}

/**
 * @param {Api["Queue"][]} queues
 * @param {Api["Node"][]} nodes
 */
function queueTree(queues, nodes) {
  const resources = namesIn(queues.flatMap((queue) => [queue.used, queue.entitlement])).slice(
    0,
    MOST_COLUMNS,
  );
  const ready = nodes.filter(({ state }) => state === "ready");
  const total = (/** @type {string} */ name) =>
    ready.reduce((sum, node) => sum + amountIn(node.capacity, name), 0);
  const everything = Object.fromEntries(resources.map((name) => [name, total(name)]));
  const share = (
    /** @type {string} */ word,
    /** @type {Api["Share"] | null | undefined} */ value,
  ) => value && h("div", {}, `${word} ${typeof value === "string" ? value : showResources(value)}`);
  const rows = queues.map(
    ({ path, reservation, entitlement, used, pending, guarantee, maximum }) => {
      const parts = path.split(".");
      const name = reservation
        ? h("a", { href: `#/reservations/${reservation}` }, `Reservation ${reservation}`)
        : parts.at(-1);
      const branches = parts.slice(1).map(() => h("i"));
      return [
        h("span", { class: "tree", title: path }, branches, name),
        ...resources.map((resource) =>
          meter(resource, used, path === "root" ? everything : entitlement),
        ),
        showResources(pending),
        [share("at least", guarantee), share("at most", maximum)],
      ];
    },
  );
  return [
    hint(
      "What each queue uses, of what it is entitled to now. What a reservation leaves unused is lent.",
    ),
    table(["Queue", ...resources.map(titleOf), "Waiting for", "Share"], rows),
  ];
}

/** @param {Api["Node"][]} nodes */
function nodeTable(nodes) {
  const resources = namesIn(nodes.map((node) => node.capacity)).slice(0, MOST_COLUMNS);
  const rows = nodes.map(({ name, state, used, capacity, labels, rack }) => [
    name,
    badge(state),
    ...resources.map((resource) => meter(resource, used, capacity)),
    rack,
    Object.entries(labels).map((pair) => badge(pair.join("="))),
  ]);
  return table(["Node", "State", ...resources.map(titleOf), "Rack", "Labels"], rows);
}
