// The HTML report: one screen, with the findings that the file holds.

import { chosen, linkTo } from "./shared/address.js";
import { h, mount } from "./shared/dom.js";
import { findingDetails } from "./shared/finding.js";
import { findingList } from "./shared/findings.js";
import { brand, doubtNotice, drawer, nothing, pagedTable } from "./shared/parts.js";
import { GAP_TAB, STANDING_TABS, worstFirst } from "./shared/rows.js";
import { capitalised, number, visible } from "./shared/text.js";
import { flattened, scanRow } from "./shared/tree.js";

/** @import { Row, Tab } from "./shared/rows.js" */
/** @import { ScanNode } from "./shared/tree.js" */

const blocks = (/** @type {string} */ selector) =>
  [...document.querySelectorAll(selector)].flatMap((block) => JSON.parse(block.textContent));

/** @type {{ title: string, subtitle: string, scans: ScanNode[] } & Record<"doubts" | "filters" | "changes", string[]>} */
const about = blocks("#about")[0];
/** @type {Row[]} */
const written = blocks("script.findings");
for (const [index, row] of written.entries()) {
  const { sighting, scan } = row.finding ?? {};
  // A findings file may hold anything in these fields.
  const targets = Array.isArray(sighting?.targets) ? sighting.targets.map(String) : [row.scan];
  Object.assign(row, { key: String(index + 1), namespace: String((sighting ?? scan)?.namespace ?? ""), targets });
}

/** @param {string} id @param {string} noun @param {string[]} changes @returns {Tab} */
const changeTab = (id, noun, changes) => ({
  id,
  label: capitalised(id),
  noun,
  isOptional: id === "unchecked",
  has: (row) => row.standing !== "gap" && changes.includes(row.change),
});

/** A diff opens on what changed, and has no tab for a change that it did not look for. */
function diffTabs() {
  const changes = about.changes.filter((change) => change !== "unchanged");
  const each = about.changes.map((change) => changeTab(change, `${change} finding`, [change]));
  return [...(changes.length > 1 ? [changeTab("changes", "change", changes)] : []), ...each, GAP_TAB];
}

function emptyText() {
  if (about.doubts.length) return "Nothing to list, but the results are incomplete.";
  if (about.filters.length) return "Nothing to list among the findings that this report was made for.";
  if (about.changes.includes("new")) return about.changes.includes("fixed") ? "Nothing has changed." : "Nothing is new.";
  return about.changes.length ? "Nothing was fixed." : "No open findings.";
}

const listing = {
  rows: worstFirst(written),
  tabs: about.changes.length ? diffTabs() : STANDING_TABS,
  isPartial: about.filters.length > 0,
  whenEmpty: emptyText(),
};
const twigs = flattened(about.scans);
const byScan = Map.groupBy(written.filter((row) => row.standing !== "gap"), (row) => `${row.namespace}/${row.scan}`);

function cascade() {
  const table = pagedTable("tree", "scans", ["State", "Scan", "Findings"], twigs, (twig) => {
    const { namespace = "", name, state } = twig.scan;
    const count = byScan.get(`${namespace}/${name}`)?.length ?? 0;
    const cell = h("td.count", {}, count || state === "Done" ? number(count) : "–");
    return scanRow(twig, linkTo("", { namespace, scan: name }), cell);
  });
  return h("section.card.flush", {}, h("h2", {}, "Scans"), table);
}

function opened() {
  const row = written[Number(chosen("finding")) - 1];
  return row ? findingDetails(row, row.finding) : [nothing("This report has no such finding.")];
}

document.title = visible(about.title);
mount(() => [
  h("header", {}, brand(), h("span.muted.end", {}, about.subtitle)),
  h(
    "main",
    { id: "screen", tabindex: -1 },
    h("h1", {}, about.title),
    doubtNotice(about.doubts),
    listing.isPartial &&
      h("p.notice", { id: "filters" }, "This report has only the findings that match ", h("code", {}, about.filters.join(" "))),
    findingList(listing),
    twigs.length > 0 && cascade(),
  ),
  drawer("finding", opened),
]);
