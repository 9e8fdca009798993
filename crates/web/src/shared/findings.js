// The list of findings, with its filters and its groups.

import { amended, choices, chosen, currentScreen, filtered, linkTo } from "./address.js";
import { h } from "./dom.js";
import { badgesOf } from "./finding.js";
import { linkedRow, menu, nothing, pagedTable, searchBox, severityBar, tile } from "./parts.js";
import { FIELDS, SEVERITIES, grouped, remembering, select } from "./rows.js";
import { age, capitalised, counted, date, firstOf, number, shortened } from "./text.js";

/** @import { Counts, Field, Group, Row, Tab } from "./rows.js" */

/**
 * With `isPartial`, the rows were filtered before they came, so a severity that they lack may still exist.
 * `whenEmpty` is what to say if the first tab has nothing though no filter is set.
 * @typedef {{ rows: Row[], tabs: Tab[], isPartial?: boolean, whenEmpty: string }} Listing
 */

/** @type {(Field | "target")[]} */
const GROUPINGS = ["rule", "package", "target", "namespace", "category"];
const CHIPS = [...FIELDS, "target"];
const FILTERS = [...CHIPS, "severity", "q"];

const selected = remembering((/** @type {Row[]} */ rows, /** @type {Tab[]} */ tabs, /** @type {string} */ query) =>
  select(rows, tabs, new URLSearchParams(query)),
);
const groupsOf = remembering(grouped);
const outline = remembering((/** @type {Row[]} */ rows) => ({
  severities: new Set(rows.map((row) => row.severity)),
  hasDates: rows.some((row) => row.first),
  hasPackages: rows.some((row) => row.package),
}));

/** @param {Counts} counts @param {(severity: string) => string} href @param {(severity: string) => boolean} [isKnown] */
export function severityTiles(counts, href, isKnown = (severity) => severity !== "UNKNOWN") {
  const tiles = SEVERITIES.filter((severity) => counts[severity] || isKnown(severity)).map((severity) =>
    tile(severity, capitalised(severity), counts[severity] ?? 0, href(severity), chosen("severity") === severity),
  );
  return h("div.tiles", { id: "severities" }, tiles);
}

/** @param {string} severity */
const toggled = (severity) => filtered({ severity: chosen("severity") === severity ? null : severity });

/** @param {Listing} listing */
export function findingList({ rows, tabs, isPartial, whenEmpty }) {
  const query = choices();
  for (const name of ["page", "tree", "finding", "by"]) query.delete(name);
  const [selection, known] = [selected(rows, tabs, query.toString()), outline(rows)];
  const by = GROUPINGS.find((field) => field === chosen("by"));
  const isFiltered = FILTERS.some((name) => query.has(name));

  const tab = (/** @type {Tab} */ { id, label, isOptional }) =>
    (!isOptional || selection.tabs[id] > 0 || id === selection.tab.id) &&
    h(
      "a",
      { key: id, id: `tab-${id}`, href: filtered({ tab: id }), "aria-current": id === selection.tab.id && "true" },
      label,
      h("span.count", {}, number(selection.tabs[id] ?? 0)),
    );
  const chip = (/** @type {string} */ name) =>
    query.has(name) &&
    h(
      "a.chip",
      { key: name, href: filtered({ [name]: null }), title: "Remove this filter" },
      `${capitalised(name)}: ${shortened(chosen(name), 80) || "none"} ×`,
    );
  const none = selection.tab === tabs[0] ? whenEmpty : `There is no ${selection.tab.noun}.`;
  const table = () => (by ? groupTable(groupsOf(selection.rows, by), by, known) : findingTable(selection.rows, known));
  return [
    severityTiles(selection.severities, toggled, isPartial ? (severity) => known.severities.has(severity) : undefined),
    h(
      "section.card.flush",
      {},
      h("nav.tabs", { "aria-label": "Kinds of finding" }, tabs.map(tab)),
      h(
        "div.toolbar",
        { role: "search" },
        searchBox("Search findings"),
        menu("by", "Group by", [["", "No groups"], ...GROUPINGS.map((field) => [field, `By ${field}`])]),
        known.hasDates && !by && menu("order", "Order", [["", "Worst first"], ["oldest", "Oldest first"], ["newest", "Newest first"]]),
      ),
      h(
        "div.summary",
        {},
        h("b", { id: "total" }, counted(selection.rows.length, selection.tab.noun)),
        h("span.chips", {}, ["severity", ...CHIPS].map(chip), query.has("q") && h("span.printed", {}, `Search: ${chosen("q")}`)),
        isFiltered && h("a", { id: "reset", href: linkTo(currentScreen(), { namespace: null, tab: query.get("tab") }) }, "Clear filters"),
      ),
      selection.rows.length ? table() : nothing(FILTERS.some((name) => name !== "namespace" && query.has(name)) ? "No finding matches these filters." : none),
    ),
  ];
}

/** @param {string} text */
const aside = (text) => text && h("small", {}, shortened(text));

/** @param {number} time */
const ageCell = (time) => h("td.age", { title: date(time) }, age(time));

/** @param {Row[]} rows @param {{ hasDates: boolean, hasPackages: boolean }} known */
function findingTable(rows, { hasDates, hasPackages }) {
  const headings = ["Severity", "Finding", hasPackages && "Package", "Where", hasDates && "Age"];
  return pagedTable("page", "findings", headings, rows, (row) => {
    const [href, target] = [amended({ finding: row.key }), firstOf(row.targets)];
    // A workload's name says more than its image's, but a mere series' name says less than the place.
    const [where, more] = target.includes("/") ? [target, row.place] : [row.place, [row.namespace, target].filter(Boolean).join(" / ")];
    return linkedRow(
      href,
      h("td.marks", {}, badgesOf(row)),
      h("td.name", {}, h("a", { href }, shortened(row.title) || "(no name)"), aside(row.rule)),
      hasPackages && h("td.package", {}, shortened(`${row.package} ${row.installed}`.trim()), aside(row.package && row.fix)),
      h("td.where", {}, shortened(where), aside(more)),
      hasDates && ageCell(row.fixed || row.first),
    );
  });
}

/** @param {Group[]} groups @param {Field | "target"} by @param {{ hasDates: boolean }} known */
function groupTable(groups, by, { hasDates }) {
  const largest = groups.reduce((most, group) => Math.max(most, group.count), 0);
  const headings = [capitalised(by), "Worst", "Severities", "Findings", hasDates && "Oldest"];
  return pagedTable("page", "groups", headings, groups, ({ name, sample, severities, count, oldest }) => {
    const href = filtered({ by: null, [by]: name, ...(by === "target" && { namespace: sample.namespace }) });
    const about = { rule: name && sample.title, target: sample.namespace }[/** @type {string} */ (by)];
    const worst = SEVERITIES.find((severity) => severities[severity]) ?? "";
    return linkedRow(
      href,
      h("td.name", {}, h("a", { href }, shortened(name) || `No ${by}`), aside(about ?? "")),
      h("td.marks", {}, badgesOf({ ...sample, severity: worst, change: "", standing: sample.standing === "gap" ? "gap" : "" })),
      h("td.spread", {}, severityBar(severities, largest)),
      h("td.count", {}, number(count)),
      hasDates && ageCell(oldest),
    );
  });
}
