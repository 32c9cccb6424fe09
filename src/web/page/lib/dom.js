// Builds the page from nodes. Text is only ever text.

/** @typedef {Node | string | number | false | null | undefined} Leaf */
/** @typedef {Leaf | readonly (Leaf | readonly Leaf[])[]} Child */
/** @typedef {Record<string, string | number | boolean | null | undefined | ((event: any) => unknown)>} Attributes */

/**
 * An attribute whose value is a function is a listener, as in `{ click: save }`.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} [attributes]
 * @param {Child[]} children
 */
export function h(tag, attributes, ...children) {
  return dress(document.createElement(tag), attributes, children);
}

/**
 * @template {keyof SVGElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} [attributes]
 * @param {Child[]} children
 */
export function svg(tag, attributes, ...children) {
  return dress(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/**
 * @template {Element} Made
 * @param {Made} element
 * @param {Attributes | undefined} attributes
 * @param {Child[]} children
 */
function dress(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes ?? {})) {
    if (typeof value === "function") element.addEventListener(name, value);
    else if (value === true) element.setAttribute(name, "");
    else if (value || value === 0 || value === "") element.setAttribute(name, String(value));
  }
  element.append(...nodes(children));
  return element;
}

/** @param {Child[]} children */
function nodes(children) {
  return children
    .flat(2)
    .filter((child) => child || child === 0)
    .map((child) => (child instanceof Node ? child : new Text(String(child))));
}

/**
 * Redraws a region under someone who may be using it. What looks the same is left alone, with its
 * listeners, and the focus returns to the element with the same `data-key` or address.
 * @param {Element} region
 * @param {Child[]} children
 */
export function fill(region, ...children) {
  const [wanted, present] = [nodes(children), [...region.childNodes]];
  const focused = region.contains(document.activeElement) ? keyOf(document.activeElement) : null;
  wanted.forEach((node, index) => {
    if (index >= present.length) region.append(node);
    else if (!node.isEqualNode(present[index])) present[index].replaceWith(node);
  });
  present.slice(wanted.length).forEach((node) => node.remove());
  if (!focused || region.contains(document.activeElement)) return;
  const candidates = [...region.querySelectorAll("[data-key], [href]")];
  const again = /** @type {HTMLElement | undefined} */ (
    candidates.find((candidate) => keyOf(candidate) === focused)
  );
  again?.focus({ preventScroll: true });
}

/** @param {Element | null} element */
function keyOf(element) {
  return element?.getAttribute("data-key") ?? element?.getAttribute("href");
}

/**
 * Calls back whenever an element's width changes.
 * @param {Element} element
 * @param {() => void} draw
 */
export function onResize(element, draw) {
  let width = 0;
  new ResizeObserver(() => {
    if (element.clientWidth === width) return;
    width = element.clientWidth;
    if (width > 0) requestAnimationFrame(draw);
  }).observe(element);
}
