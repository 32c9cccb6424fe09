// Times in the viewer's zone and language. An instant is a number of milliseconds.

export const MINUTE = 60_000;
export const HOUR = 60 * MINUTE;
export const DAY = 24 * HOUR;
export const ZONE = Intl.DateTimeFormat().resolvedOptions().timeZone;

/** @typedef {{start: number, end: number}} Interval */

/** @type {Record<string, number>} */
const UNITS = { d: DAY, h: HOUR, m: MINUTE, s: 1000, ms: 1 };

/** @param {Intl.DateTimeFormatOptions} options */
export const formatter = (options) => new Intl.DateTimeFormat(undefined, options);

export const HAS_12_HOURS = formatter({ hour: "numeric" }).resolvedOptions().hour12;

/** @type {Intl.DateTimeFormatOptions} */
const DAY_AND_TIME = {
  weekday: "short",
  day: "numeric",
  month: "short",
  hour: HAS_12_HOURS ? "numeric" : "2-digit",
  minute: "2-digit",
};
const [near, far] = [formatter(DAY_AND_TIME), formatter({ ...DAY_AND_TIME, year: "numeric" })];

/** @param {Date} date */
const formatFor = (date) => (date.getFullYear() === new Date().getFullYear() ? near : far);

/** @param {string | number} time */
export function showTime(time) {
  return formatFor(new Date(time)).format(new Date(time));
}

/** @param {{start: string | number, end: string | number}} span */
export function showSpan({ start, end }) {
  return formatFor(new Date(end)).formatRange(new Date(start), new Date(end));
}

/**
 * In its two largest units, such as "1h 30m".
 * @param {number} length
 */
export function showLength(length) {
  const parts = [];
  for (const [name, unit] of Object.entries(UNITS)) {
    if (length >= unit) parts.push(`${Math.floor(length / unit)}${name}`);
    length %= unit;
  }
  return parts.slice(0, 2).join("\u00a0") || "0s";
}

/**
 * Reads a duration as the server writes it.
 * @param {string | null | undefined} text
 */
export function parseLength(text) {
  const parts = [...(text ?? "").matchAll(/(\d+)(ms|[dhms])/g)];
  return parts.reduce((sum, [, count, name]) => sum + Number(count) * UNITS[name], 0);
}

/**
 * Rewrites the times in a message from the server, which knows only UTC.
 * @param {string} message
 */
export function localise(message) {
  return message.replace(/\d{4}-\d\d-\d\dT[\d:.]+Z/g, (time) =>
    Number.isNaN(Date.parse(time)) ? time : showTime(time),
  );
}

/**
 * The same with instants for its times.
 * @template {{start: string, end: string}} Span
 * @param {Span} span
 * @returns {Omit<Span, "start" | "end"> & Interval}
 */
export function timed(span) {
  return { ...span, start: Date.parse(span.start), end: Date.parse(span.end) };
}

/** @param {number} time */
export const iso = (time) => new Date(time).toISOString();

/**
 * The start of a day, so many days from that of an instant. A day need not have 24 hours.
 * @param {number} time
 */
export function midnight(time, days = 0) {
  const date = new Date(time);
  return new Date(date.getFullYear(), date.getMonth(), date.getDate() + days).getTime();
}

/**
 * As a `datetime-local` field has it.
 * @param {number} time
 */
export function wallClock(time) {
  return iso(time - new Date(time).getTimezoneOffset() * MINUTE).slice(0, 16);
}
