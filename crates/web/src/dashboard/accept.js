// An opened finding in the dashboard, and the form that accepts it.

import { chosen } from "../shared/address.js";
import { h, redraw } from "../shared/dom.js";
import { findingDetails } from "../shared/finding.js";
import { nothing } from "../shared/parts.js";
import { remembering } from "../shared/rows.js";
import { DAY, date } from "../shared/text.js";
import { ask, causeOf } from "./api.js";
import { act, action, isLoading, live, refreshStateNow } from "./live.js";

/** @import { Row } from "../shared/rows.js" */

const SUGGESTED_DAYS = 30;
const RETRY_FIELDS = 5000;
let fieldsAttempt = 0;

const rowWithKey = remembering((/** @type {Row[]} */ rows, /** @type {string} */ key) => rows.find((row) => row.key === key));

/** The list has only some of a finding's fields. The rest come when it is opened. */
const fieldsOf = remembering((/** @type {Row} */ { source, fingerprint, fixed, copy }, /** @type {number} */ _attempt) => {
  /** @type {{ finding?: Row["finding"], failure?: string }} */
  const fields = {};
  const fetchThem = async () => {
    /** @type {{ rows: Row[], lost: string[] }[]} */
    const [answer] = await ask("findings", { sources: [source], fingerprint }).catch((error) => [{ rows: [], lost: [causeOf(error)] }]);
    fields.finding = answer?.rows.filter((row) => row.fixed === fixed)[copy ?? 0]?.finding;
    fields.failure = answer?.lost[0];
    if (fields.failure) setTimeout(() => fieldsAttempt++, RETRY_FIELDS);
    redraw();
  };
  fetchThem();
  return fields;
});

export function openedFinding() {
  const row = rowWithKey(live.rows, chosen("finding"));
  if (!row) return [nothing(isLoading() ? "Loading…" : "This finding is no longer listed. It may have been fixed.")];
  const { finding, failure } = fieldsOf(row, fieldsAttempt);
  const form = ["open", "excepted"].includes(row.standing) && acceptForm(row);
  return [...findingDetails(row, finding, form), failure && h("p.notice", { "data-tone": "gap" }, failure)];
}

/** @param {string} subject */
export const actionFailure = (subject) =>
  action.subject === subject && action.failure && h("p.notice", { role: "alert", "data-tone": "failed" }, action.failure);

/** @param {HTMLInputElement} input */
const suggestDate = (input) => (input.defaultValue ||= date(Date.now() + SUGGESTED_DAYS * DAY));

/** @param {Row} row */
function acceptForm({ key, source, fingerprint, namespace, standing }) {
  const onsubmit = (/** @type {SubmitEvent & { target: HTMLFormElement }} */ event) => {
    event.preventDefault();
    const [form, folder] = [event.target, event.target.closest("details")];
    act(key, async () => {
      await ask("accept", { source, fingerprint, ...Object.fromEntries(new FormData(form)) });
      folder?.removeAttribute("open");
      folder?.querySelector("summary")?.focus();
      await refreshStateNow();
    });
  };
  const types = [h("option", { value: "AcceptedRisk" }, "Accepted risk"), h("option", { value: "FalsePositive" }, "False positive")];
  const isBusy = action.subject === key && action.isBusy;
  return h(
    "details.accept",
    { key: "accept" },
    h("summary.button", { id: "accept" }, standing === "open" ? "Accept…" : "Accept again…"),
    h(
      "form",
      { onsubmit },
      h("p.muted", {}, `Until the end date, this finding fails no gate and is in no count or message in ${namespace}.`),
      h("label.wide", {}, "Reason", h("input", { name: "reason", required: true, autocomplete: "off" })),
      h("label", {}, "Type", h("select", { name: "type" }, types)),
      h("label", {}, "End date", h("input", { name: "until", type: "date", required: true, min: date(Date.now() + DAY), drawn: suggestDate })),
      actionFailure(key),
      h("button.primary", { "aria-disabled": isBusy && "true" }, isBusy ? "Saving…" : "Save the exception"),
    ),
  );
}
