// What views need to know of plans.

import { amountIn, namesIn, titleOf } from "./amounts.js";
import { choice, empty, command } from "./parts.js";

/** @import { Viewer } from "./view.js" */

/** @param {Api["Plan"]} plan */
const partsOf = (plan) => [plan.capacity, ...(plan.nodes ?? []).map((node) => node.capacity)];

/** @param {Api["Plan"]} plan */
export function resourcesOf(plan) {
  return namesIn([...partsOf(plan), ...(plan.capacity_changes ?? []).map((change) => change.add)]);
}

/**
 * Its capacity apart from maintenance.
 * @param {Api["Plan"]} plan
 * @param {string} resource
 */
export function nominal(plan, resource) {
  return partsOf(plan).reduce((sum, part) => sum + amountIn(part, resource), 0);
}

/**
 * Zero if it has no nodes.
 * @param {Api["Plan"]} plan
 * @param {string} resource
 */
export function largestNode({ nodes = [] }, resource) {
  return nodes.reduce((most, node) => Math.max(most, amountIn(node.capacity, resource)), 0);
}

/**
 * @param {Api["Plan"] | undefined} plan
 * @returns {string}
 */
export const targetOf = (plan) => plan?.target?.kind ?? "none";

/**
 * The plan and resource that an address names, or else the last plan seen, or one with GPUs.
 * @param {Api["Plan"][]} plans
 * @param {URLSearchParams} query
 */
export function choosePlan(plans, query) {
  const named = (/** @type {string | null} */ name) => plans.find((plan) => plan.name === name);
  const having = (/** @type {string} */ word) =>
    plans.find((plan) => resourcesOf(plan).some((name) => name.includes(word)));
  /** @type {Api["Plan"] | undefined} */
  const plan =
    named(query.get("plan")) ??
    named(localStorage.getItem("plan")) ??
    having("gpu") ??
    having("") ??
    plans[0];
  if (!plan) return undefined;
  if (plan.name === query.get("plan")) localStorage.setItem("plan", plan.name);
  const resources = resourcesOf(plan);
  const resource = resources.find((name) => name === query.get("resource")) ?? resources.at(0);
  return { plan, resource };
}

/**
 * @param {Api["Plan"][]} plans
 * @param {{plan: Api["Plan"], resource?: string}} chosen
 * @param {(query: Record<string, string>) => void} go
 */
export function planPickers(plans, { plan, resource }, go) {
  const names = plans.map(({ name }) => [name, name]);
  const resources = resourcesOf(plan).map((name) => [name, titleOf(name)]);
  return [
    choice("Plan", names, plan.name, (plan) => go({ plan, resource: "" })),
    resource && choice("Resource", resources, resource, (resource) => go({ resource })),
  ];
}

/**
 * What stands in for a chart where there is no plan, or the plan has no capacity.
 * @param {Api["Plan"] | undefined} plan
 * @param {Viewer} viewer
 */
export function nothingToBook(plan, viewer) {
  const title = plan ? `Plan ${plan.name} has no capacity yet` : "No plan is open to you";
  if (viewer.role !== "admin") return empty(title, "Ask an administrator to set one up for you.");
  return plan
    ? empty(title, "Add a machine to it:", command("earmark nodes add NAME"))
    : empty(title, "Make one:", command("earmark plan set gpu --gpu 8"));
}

/**
 * Whether a list of users and groups has the viewer. It only decides what to offer: the server
 * checks each call.
 * @param {string[] | null | undefined} principals
 * @param {Viewer} viewer
 */
export function includes(principals, { user, groups }) {
  const names = ["*", user, ...groups.map((group) => `group:${group}`)];
  return (principals ?? []).some((principal) => names.includes(principal));
}

/**
 * @param {Api["Plan"] | undefined} plan
 * @param {Viewer} viewer
 */
export function administers(plan, viewer) {
  return viewer.role === "admin" || includes(plan?.access?.administer, viewer);
}

/**
 * @param {Api["Plan"]} plan
 * @param {Viewer} viewer
 */
export function mayBook(plan, viewer) {
  return administers(plan, viewer) || includes(plan.access?.book ?? plan.access?.see, viewer);
}

/**
 * Whether others' reservations are shown.
 * @param {Api["Plan"]} plan
 * @param {Viewer} viewer
 */
export function maySee(plan, viewer) {
  return administers(plan, viewer) || includes(plan.access?.see, viewer);
}
