// One application.

import { showResources } from "../lib/amounts.js";
import { change, get } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { newestOnly } from "../lib/live.js";
import { paged } from "../lib/paged.js";
import { ask, badge, button, card, facts, hint, notice, table } from "../lib/parts.js";
import { showTime } from "../lib/time.js";
import { trouble } from "./applications.js";
import { logsCard } from "./logs.js";

/** @import { Context, View } from "../lib/view.js" */

/**
 * @param {Context} context
 * @returns {View}
 */
export function applicationView(context) {
  const { viewer, id, reload, signal } = context;
  const [toolbar, why] = [h("div", { class: "toolbar" }), h("div")];
  const [held, about] = [h("div"), h("div", { class: "column" })];
  const [pages, newest] = [paged(context, "containers"), newestOnly()];
  const kill = () =>
    ask(
      {
        title: `Stop application ${id}?`,
        verb: "Stop it",
        isFinal: true,
        act: () => change("DELETE", `applications/${id}`).then(reload),
      },
      hint("Its containers get their grace period, and are then killed."),
    );

  async function refresh() {
    /** @type {[Api["Application"], {items: Api["Container"][], next_cursor: string | null}] | undefined} */
    const found = await newest(
      Promise.all([
        get(`applications/${id}`),
        get(`applications/${id}/containers`, { limit: pages.limit() }),
      ]),
    );
    if (!found) return;
    const [application, containers] = found;
    const { name, state, owner, reservation, started_at, ended_at, waiting } = application;
    const mayStop = !ended_at && (owner === viewer.user || viewer.role === "admin");
    fill(
      toolbar,
      h("h1", {}, h("span", {}, name ?? `Application ${id}`), badge(state)),
      h("div", { class: "actions" }, mayStop && button("Stop", kill, { class: "risky" })),
    );
    const headline = h("strong", {}, waiting ? "Why it waits: " : "Why it ended: ");
    fill(
      why,
      trouble(application) && notice(waiting ? "warn" : "bad", headline, trouble(application)),
    );
    const rows = containers.items.map((one) => [
      one.id,
      [badge(one.state), one.ending && one.ending !== "exited" && one.ending.replace("_", " ")],
      one.node,
      showResources(one.resources),
      one.exit_code,
    ]);
    fill(
      held,
      card(
        "Containers",
        rows.length > 0
          ? table(["Container", "State", "Node", "Size", "Exit code"], rows)
          : hint("It has had none."),
        pages.more(containers.next_cursor),
      ),
    );
    const words = (application.request?.job ?? application.request?.driver)?.command;
    const details = facts([
      ["Command", words && h("code", {}, words.join(" "))],
      ["Owner", owner],
      ["Queue", application.queue],
      [
        "Reservation",
        reservation && h("a", { href: `#/reservations/${reservation}` }, reservation),
      ],
      ["Submitted", showTime(application.submitted_at)],
      ["Started", started_at && showTime(started_at)],
      ["Time limit", application.time_limit],
      ["Safe until", application.safe_until && showTime(application.safe_until)],
      ["Ended", ended_at && showTime(ended_at)],
      ["Attempt", application.attempt > 1 && application.attempt],
      ["Id", id],
    ]);
    fill(about, card("Details", details));
  }

  const left = h("div", { class: "column" }, logsCard(id, signal), held);
  const element = h(
    "div",
    { class: "view" },
    toolbar,
    why,
    h("div", { class: "split" }, left, about),
  );
  return { title: `Application ${id}`, element, refresh };
}
