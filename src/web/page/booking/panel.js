// Booking: what a request would get as it is typed, and what it got.

import { Failure, call, change, explain } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { newestOnly } from "../lib/live.js";
import { button, card, hint, notice } from "../lib/parts.js";
import { mayBook } from "../lib/plans.js";
import { showSpan } from "../lib/time.js";
import { requestForm } from "./form.js";
import { alternatives, complaint, fits, isRefusal, refusal } from "./offers.js";

/** @import { Selection } from "../calendar/pointer.js" */
/** @import { Marks } from "../calendar/scene.js" */
/** @import { Viewer } from "../lib/view.js" */

const TYPING_PAUSE = 200;

/**
 * @param {Api["Plan"]} plan
 * @param {string} resource
 * @param {Viewer} viewer
 * @param {(marks: Marks, subject?: {start: string, end: string, resource?: string}) => void} mark
 */
export function bookingPanel(plan, resource, viewer, mark) {
  const outcome = h("div", { class: "outcome", role: "status", tabindex: -1 });
  // The first click of a double click may have been answered before the second.
  const click = (/** @type {MouseEvent} */ event) => event.detail > 1 && event.preventDefault();
  const submit = h("button", { class: "primary", click }, "Book");
  const newest = newestOnly();
  /** Whether the outcome is an offer, which is kept current, and not the answer to a booking. */
  let isOffering = false;
  let typing = 0;

  const fields = requestForm(plan, resource, () => {
    isOffering = true;
    clearTimeout(typing);
    typing = setTimeout(offer, TYPING_PAUSE);
  });
  const send = (/** @type {Event} */ event) => {
    event.preventDefault();
    void book(fields.request());
  };
  const form = h("form", { class: "fields", submit: send }, fields.element, submit, outcome);
  const closed = hint("You may look at this plan, but not book in it. Ask its administrators.");

  async function offer() {
    try {
      const isComplete = !form.querySelector(":invalid");
      /** @type {{items?: Api["Offer"][]} | undefined} */
      const answer = await newest(
        isComplete ? call("POST", "v1/offers", { body: fields.request() }) : Promise.resolve({}),
      );
      if (!answer || !isOffering) return;
      const asked = answer.items?.find(({ kind }) => kind === "as_asked");
      mark({ offer: asked });
      if (!answer.items) fill(outcome, hint("Fill in the form to see when it fits."));
      else if (asked) fill(outcome, fits(asked));
      else
        fill(
          outcome,
          notice("warn", h("strong", {}, "It does not fit as asked.")),
          offerList(answer.items, {}),
        );
    } catch (error) {
      if (isOffering) showFailure(error);
    }
  }

  /** @param {Api["Request"]} request */
  async function book(request) {
    if (submit.ariaDisabled) return;
    submit.ariaDisabled = "true";
    isOffering = false;
    try {
      /** @type {Api["Reservation"]} */
      const booked = await change("POST", "reservations", request);
      const link = h("a", { href: `#/reservations/${booked.id}` }, `reservation ${booked.id}`);
      const isWaiting = booked.state === "waiting";
      const headline = h("strong", {}, isWaiting ? "On the waitlist as " : "Booked ", link);
      const detail = isWaiting ? "It gets its slot as soon as room appears." : showSpan(booked);
      fill(outcome, notice("good", headline, h("p", {}, detail)));
      mark({}, booked);
    } catch (error) {
      if (error instanceof Failure && isRefusal(error)) showRefusal(error, request);
      else showFailure(error);
    }
    submit.ariaDisabled = null;
    outcome.focus();
    outcome.scrollIntoView({ block: "nearest" });
  }

  /**
   * @param {Failure} failure
   * @param {Api["Request"]} request
   */
  function showRefusal(failure, request) {
    const { code, shortfall, offers } = failure.problem;
    const marks = { shortfall: shortfall ?? [] };
    const wait = button("Join the waitlist", () =>
      book({ ...request, offered: undefined, if_full: "wait" }),
    );
    const mayWait = code !== "exceeds_capacity" && !request.recurrence;
    outcome.replaceChildren();
    fill(outcome, refusal(failure), offerList(offers ?? [], marks), mayWait && wait);
    mark(marks, marks.shortfall[0]);
  }

  /** @param {unknown} error */
  function showFailure(error) {
    const isInvalid = error instanceof Failure && error.problem.field;
    fill(outcome, isInvalid ? complaint(error) : notice("bad", explain(error)));
    mark({});
  }

  /**
   * @param {Api["Offer"][]} offers
   * @param {Marks} marks
   */
  function offerList(offers, marks) {
    return alternatives(offers, { book, preview: (offer) => mark({ ...marks, offer }) });
  }

  return {
    element: card("Book", mayBook(plan, viewer) ? form : closed),
    refresh: () => void (isOffering && offer()),

    /**
     * @param {Selection} selection
     * @param {string} resource
     */
    take(selection, resource) {
      if (!form.isConnected) return;
      fields.take(selection, resource);
      submit.focus();
    },
  };
}
