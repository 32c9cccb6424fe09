// Resources and their amounts, in words.

/** @type {Record<string, [string, string]>} */
const NOUNS = { gpu: ["GPU", "GPUs"], cpu: ["core", "cores"] };
/** @type {Record<string, string>} */
const TITLES = { gpu: "GPUs", cpu: "Cores", memory: "Memory" };
const BYTE_UNITS = ["B", "KiB", "MiB", "GiB", "TiB", "PiB"];

const DECIMALS = [0, 1, 2].map(
  (maximumFractionDigits) => new Intl.NumberFormat(undefined, { maximumFractionDigits }),
);

/** @param {number} value */
export const showNumber = (value) => DECIMALS[value < 10 ? 2 : value < 100 ? 1 : 0].format(value);

/** @param {string} resource */
export const titleOf = (resource) =>
  Object.hasOwn(TITLES, resource) ? TITLES[resource] : resource;

/**
 * How much of it people count as one.
 * @param {string} resource
 */
export const unitOf = (resource) => (resource === "memory" ? 2 ** 30 : 1);

/**
 * Without the resource's name.
 * @param {string} resource
 * @param {number} amount
 */
export function showBare(resource, amount) {
  if (resource !== "memory" || amount < 1) return showNumber(amount);
  const power = Math.min(Math.floor(Math.log2(amount) / 10), BYTE_UNITS.length - 1);
  return `${showNumber(amount / 1024 ** power)}\u00a0${BYTE_UNITS[power]}`;
}

/**
 * @param {string} resource
 * @param {number} amount
 */
export function showAmount(resource, amount) {
  if (resource === "memory") return showBare(resource, amount);
  const noun = Object.hasOwn(NOUNS, resource) ? NOUNS[resource][amount === 1 ? 0 : 1] : resource;
  return `${showNumber(amount)}\u00a0${noun}`;
}

/**
 * Such as "GPU-hours".
 * @param {string} resource
 */
export function hoursOf(resource) {
  if (resource === "memory") return "GiB-hours";
  return `${Object.hasOwn(NOUNS, resource) ? NOUNS[resource][0] : resource}-hours`;
}

/**
 * @param {Api["Resources"] | null | undefined} resources
 * @param {string} resource
 */
export function amountIn(resources, resource) {
  return resources && Object.hasOwn(resources, resource) ? Number(resources[resource]) : 0;
}

/**
 * The names in any of them, with what is usually scarcest first.
 * @param {(Api["Resources"] | null | undefined)[]} sets
 */
export function namesIn(sets) {
  const rank = (/** @type {string} */ name) =>
    name.includes("gpu") ? -2 : ["cpu", "memory"].indexOf(name);
  const names = new Set(sets.flatMap((set) => Object.keys(set ?? {})));
  return [...names].sort((a, b) => rank(a) - rank(b) || a.localeCompare(b));
}

/** @param {Api["Resources"] | null | undefined} resources */
export function showResources(resources) {
  const names = namesIn([resources]).filter((name) => amountIn(resources, name) > 0);
  return names.map((name) => showAmount(name, amountIn(resources, name))).join(", ");
}

/** @param {{resources: Api["Resources"], containers?: number | null}} stage */
export function showSize({ resources, containers }) {
  const count = containers && containers > 1 ? `${showNumber(containers)} × ` : "";
  return `${count}${showResources(resources)}`;
}

/**
 * @param {number} count
 * @param {string} noun
 */
export const counted = (count, noun) => `${showNumber(count)} ${noun}${count === 1 ? "" : "s"}`;
