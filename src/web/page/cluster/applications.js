// Applications as a table, and why they wait.

import { h } from "../lib/dom.js";
import { badge, table } from "../lib/parts.js";
import { localise, showTime } from "../lib/time.js";

/** @param {Api["Waiting"]} waiting */
function whyItWaits(waiting) {
  switch (waiting.reason) {
    case "slot_not_open":
      return `The slot of reservation ${waiting.reservation} is not open yet.`;
    case "reservation_at_risk":
      return `Reservation ${waiting.reservation} has lost its capacity.`;
    case "reservation_full":
      return `What is left of reservation ${waiting.reservation} cannot hold it.`;
    case "promised":
      return `It starts by ${showTime(waiting.start)}, on reservation ${waiting.reservation}. There is no room or quota for it yet.`;
    case "being_booked":
      return "Room is being booked for jobs with time limits.";
    case "behind_others":
      return "No node has room, and jobs ahead of it are the next to be promised a start.";
    case "quota":
      return `Its owner's quota in plan ${waiting.plan} has no room for it.`;
    case "booked_ahead":
      return "The room that is free is booked for others too soon.";
    case "would_not_last":
      return `The free room is booked before it would get as far as it had. It waits for better until ${showTime(waiting.until)} at most.`;
    case "reclaiming":
      return "Its room is being cleared.";
    case "queue_maximum":
      return `Queue ${waiting.queue} is at its maximum of ${waiting.resource}.`;
    case "user_limit":
      return `Its owner has all the ${waiting.resource} that one user may in queue ${waiting.queue}.`;
    case "application_limit":
      return `Queue ${waiting.queue} runs as many applications as it may.`;
    case "container_limit":
      return "It has as many containers as one application may have at once.";
    case "driver_share":
      return `Drivers may take no more ${waiting.resource} in queue ${waiting.queue}.`;
    case "locality":
      return `It waits for a preferred node until ${showTime(waiting.until)}.`;
    case "constraint":
      return "No node with room meets its constraints.";
    case "no_room":
      return "No node has room.";
  }
}

/**
 * Why it waits or failed, if it does or has.
 * @param {Api["Application"]} application
 */
export function trouble({ waiting, state, reason }) {
  if (waiting) return whyItWaits(waiting);
  return ["failed", "killed"].includes(state) && reason && localise(reason);
}

/** @param {Api["Application"][]} applications */
export function applicationTable(applications) {
  const rows = applications.map((one) => [
    h("a", { href: `#/applications/${one.id}` }, one.name ?? `Application ${one.id}`),
    [badge(one.state), trouble(one) && h("span", { class: "hint" }, trouble(one))],
    one.owner,
    one.queue,
    showTime(one.submitted_at),
  ]);
  return table(["Application", "State", "Owner", "Queue", "Submitted"], rows);
}
