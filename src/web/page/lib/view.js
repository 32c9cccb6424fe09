// What a view is, and what it is given.

/** @typedef {{user: string, role: string, groups: string[]}} Viewer */

/**
 * @typedef {object} Context
 * @property {Viewer} viewer
 * @property {string} id The last part of the address, for a view of one thing.
 * @property {URLSearchParams} query That of the address, kept up to date.
 * @property {(query: Record<string, string>) => void} go Changes the query, and refreshes the view.
 * @property {() => void} reload Refreshes the view now.
 * @property {AbortSignal} signal Aborted when the view is left.
 */

/**
 * @typedef {object} View
 * @property {string} title
 * @property {HTMLElement} element Shown after the first refresh.
 * @property {() => Promise<void>} refresh Reads from the server, and redraws.
 */

export {};
