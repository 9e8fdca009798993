// One finding, opened: what it is, where, and what to do. Its other fields are folded away.

import { h } from "./dom.js";
import { badge, factList } from "./parts.js";
import { ago, date, shortened } from "./text.js";

/** @import { Child, View } from "./dom.js" */
/** @import { Row } from "./rows.js" */

const UNFOLDED = { items: 4, characters: 600 };

/** Its severity, and whatever keeps it from being an ordinary open finding. @param {Row} row */
export function badgesOf({ severity, standing, change }) {
  if (standing === "gap") return [badge("gap", "Not scanned")];
  const marks = new Set([change, standing].filter((mark) => !["", "unchanged", "open"].includes(mark)));
  return [badge(severity, severity === "INFORMATIONAL" ? "Info" : undefined), ...[...marks].map((mark) => badge(mark))];
}

/** Only a web address becomes a link. @param {string} text */
const linked = (text) =>
  /^https?:\/\/[!-~]+$/.test(text) ? h("a", { href: text, rel: "noreferrer", target: "_blank" }, text) : text;

/** @param {string[]} texts */
function foldedList(texts) {
  const lines = texts.map((text) => h("div", {}, linked(text)));
  const more = lines.splice(UNFOLDED.items);
  return lines.length > 0 && [...lines, more.length > 0 && h("details", {}, h("summary", {}, `${more.length} more`), more)];
}

/** Any JSON value, as nested lists. @param {unknown} value @returns {View} */
function describe(value) {
  if (typeof value !== "object" || value === null) return h("div", {}, linked(String(value)));
  if (Array.isArray(value)) return h("div", {}, value.map(describe));
  return factList(Object.entries(value).map(([name, item]) => [name, item !== null && describe(item)]));
}

/** @param {number} time */
const when = (time) => time > 0 && `${date(time)} (${ago(time)})`;

/** @param {Row} row @param {Row["finding"]} finding Its fields, once they are known. @param {Child} [actions] */
export function findingDetails(row, finding, actions) {
  const description = typeof finding?.description === "string" ? finding.description : "";
  const references = Array.isArray(finding?.references) ? finding.references : [];
  return [
    h("p.badges", {}, badgesOf(row)),
    h("h2", { id: "subject" }, shortened(row.title, UNFOLDED.characters) || "(no name)"),
    row.verdict && h("p.notice", { id: "verdict" }, row.verdict),
    description !== row.title && description && h("p.prose", {}, shortened(description, UNFOLDED.characters)),
    actions,
    factList([
      ["Rule", row.rule !== row.category && row.rule],
      ["Package", `${row.package} ${row.installed}`.trim()],
      ["Fix", shortened(row.fix, UNFOLDED.characters)],
      ["Where", linked(row.place)],
      ["Target", foldedList(row.targets)],
      ["Namespace", row.namespace],
      ["First seen", when(row.first)],
      ["Last seen", when(row.last)],
      ["Fixed", when(row.fixed)],
      ["Category", row.category],
      ["Scan", row.scan],
      ["ID", h("code", {}, row.fingerprint)],
      ["References", foldedList(references.map((reference) => String(reference?.value ?? "")).filter(Boolean))],
    ]),
    finding && h("details.fields", {}, h("summary", {}, "All fields"), describe(finding)),
  ];
}
