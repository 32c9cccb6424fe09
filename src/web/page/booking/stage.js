// The fields of one stage.

import { amountIn, titleOf, unitOf } from "../lib/amounts.js";
import { h } from "../lib/dom.js";
import { lengthField } from "../lib/length-field.js";
import { field } from "../lib/parts.js";
import { resourcesOf } from "../lib/plans.js";
import { HOUR } from "../lib/time.js";

/** @import { Selection } from "../calendar/pointer.js" */

/**
 * @param {Api["Plan"]} plan
 * @param {string} chosen The resource to start with.
 */
export function stageFields(plan, chosen) {
  const amounts = resourcesOf(plan).map((resource) => {
    const fallback = amountIn(plan.container_defaults, resource) / unitOf(resource);
    const input = h("input", {
      type: "number",
      min: 0,
      step: ["cpu", "memory"].includes(resource) ? "any" : 1,
      value: resource === chosen && (fallback || 1),
      placeholder: fallback,
    });
    const label = resource === "memory" ? "Memory, GiB" : titleOf(resource);
    return { resource, input, element: field(label, input) };
  });
  const containers = h("input", { type: "number", min: 1, value: 1, required: true });
  const length = lengthField("For", 2 * HOUR);
  const sizes = amounts.map(({ element }) => element);

  return {
    element: h(
      "div",
      { class: "stage" },
      h("fieldset", { class: "sizes" }, h("legend", {}, "Each container gets"), sizes),
      h("div", { class: "count" }, field("Containers", containers), length.element),
    ),
    length: length.get,

    /** @returns {Api["StageRequest"]} */
    request() {
      const given = amounts.filter(({ input }) => input.value !== "");
      const resources = given.map(({ resource, input }) => {
        const amount = input.valueAsNumber * unitOf(resource);
        return [resource, resource === "memory" ? Math.ceil(amount) : amount];
      });
      return {
        resources: Object.fromEntries(resources),
        containers: containers.valueAsNumber,
        duration: `${length.get()}ms`,
      };
    },

    /**
     * @param {Selection} selection
     * @param {string} resource
     */
    take({ start, end, size }, resource) {
      length.set(end - start);
      const input = amounts.find((one) => one.resource === resource)?.input;
      if (!size || !input) return;
      containers.value = String(size.containers);
      input.value = String(size.each / unitOf(resource));
    },
  };
}
