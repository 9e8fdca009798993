// Findings as rows: choosing, counting and grouping them. Each function takes one pass, since there may be
// hundreds of thousands.

import { matcher } from "./text.js";

/**
 * `export/row.rs` in the findings crate writes most of these. Times are in milliseconds, or 0 if unknown.
 * @typedef {"rule" | "package" | "category" | "scan" | "namespace"} Field
 * @typedef {"key" | "source" | "fingerprint" | "severity" | "standing" | "change" | "title" | "installed"} Name
 * @typedef {Record<Field | Name | "place" | "fix" | "verdict", string> & Record<"first" | "last" | "fixed", number>} Cells
 * @typedef {Cells & { targets: string[], copy?: number, finding?: Record<string, any>, text?: string }} Row
 * @typedef {{ id: string, label: string, noun: string, isOptional?: boolean, has: (row: Row) => boolean }} Tab
 * @typedef {Record<string, number>} Counts
 * @typedef {{ name: string, sample: Row, severities: Counts, count: number, oldest: number }} Group
 */

// One that has no known severity may be the worst.
export const SEVERITIES = ["UNKNOWN", "CRITICAL", "HIGH", "MEDIUM", "LOW", "INFORMATIONAL"];
/** @type {Field[]} */
export const FIELDS = ["namespace", "rule", "package", "category", "scan"];

/** @param {string} id @param {string} label @param {string} noun @param {boolean} [isOptional] @returns {Tab} */
export const standingTab = (id, label, noun, isOptional) => ({
  id,
  label,
  noun,
  isOptional,
  has: (row) => row.standing === id,
});

export const GAP_TAB = standingTab("gap", "Not scanned", "gap", true);
export const STANDING_TABS = [
  standingTab("open", "Open", "open finding"),
  standingTab("excepted", "Excepted", "excepted finding", true),
  standingTab("suppressed", "Suppressed", "suppressed finding", true),
  GAP_TAB,
];

/** Calls `work` again only when an argument has changed.
 * @template {unknown[]} Given @template Result @param {(...given: Given) => Result} work */
export function remembering(work) {
  /** @type {{ given: Given, result: Result } | undefined} */
  let last;
  return (/** @type {Given} */ ...given) => {
    if (!last?.given.every((argument, index) => argument === given[index])) last = { given, result: work(...given) };
    return last.result;
  };
}

/** @param {Row[]} rows */
export function worstFirst(rows) {
  const bySeverity = Map.groupBy(rows, (row) => row.severity);
  return /** @type {Row[]} */ ([]).concat(...SEVERITIES.map((severity) => bySeverity.get(severity) ?? []));
}

/** @param {Counts} counts @param {string} name */
export function countIn(counts, name) {
  counts[name] = (counts[name] ?? 0) + 1;
}

/** @param {unknown} value @returns {string} */
const valuesOf = (value) =>
  typeof value === "object" ? Object.values(value ?? {}).map(valuesOf).join("\n") : String(value);

/** A report has the whole finding to search in, and the dashboard what the list shows. @param {Row} row */
function searchable(row) {
  const cells = [row.title, row.rule, row.package, row.installed, row.place, row.fix, row.verdict, row.category];
  row.text ??= valuesOf([cells.join("\n"), row.scan, row.fingerprint, row.namespace, row.finding]).toLowerCase();
  return row.text;
}

/** @param {string} search @returns {(row: Row) => boolean} */
function searcher(search) {
  // Many rows share one list of targets, which may be long.
  const tests = search.split(/\s+/).filter(Boolean).map((word) => {
    const [has, known] = [matcher(word), new Map()];
    const inTargets = (/** @type {string[]} */ targets) =>
      known.get(targets) ?? known.set(targets, has(targets.join("\n").toLowerCase())).get(targets);
    return (/** @type {Row} */ row) => has(searchable(row)) || inTargets(row.targets);
  });
  return (row) => tests.every((test) => test(row));
}

/** The rows that a query asks for. A tab's or a severity's count is what a click on it would show.
 * @param {Row[]} rows @param {Tab[]} tabs @param {URLSearchParams} query */
export function select(rows, tabs, query) {
  const tab = tabs.find(({ id }) => id === query.get("tab")) ?? tabs[0];
  const [severity, target, isFound] = [query.get("severity"), query.get("target"), searcher(query.get("q") ?? "")];
  const fields = FIELDS.filter((field) => query.has(field)).map((field) => ({ field, value: query.get(field) }));
  /** @type {{ tab: Tab, rows: Row[], tabs: Counts, severities: Counts }} */
  const selection = { tab, rows: [], tabs: {}, severities: {} };
  for (const row of rows) {
    if (!fields.every(({ field, value }) => row[field] === value)) continue;
    if ((target !== null && !row.targets.includes(target)) || !isFound(row)) continue;
    if (tab.has(row)) countIn(selection.severities, row.severity);
    // What was not scanned might be of any severity.
    if (severity && row.severity !== severity && row.standing !== "gap") continue;
    for (const other of tabs) if (other.has(row)) countIn(selection.tabs, other.id);
    if (tab.has(row)) selection.rows.push(row);
  }
  const direction = { oldest: 1, newest: -1 }[query.get("order") ?? ""];
  if (direction) selection.rows.sort((a, b) => direction * ((a.fixed || a.first) - (b.fixed || b.first)));
  return selection;
}

/** The group with the worst findings comes first. A finding in an image counts for each workload that runs it.
 * @param {Row[]} rows @param {Field | "target"} by @returns {Group[]} */
export function grouped(rows, by) {
  /** @type {Map<string, Group>} */
  const groups = new Map();
  for (const row of rows) {
    for (const name of by === "target" ? row.targets : [row[by]]) {
      const key = by === "target" ? `${row.namespace}/${name}` : name;
      const group = groups.get(key) ?? { name, sample: row, severities: {}, count: 0, oldest: row.first };
      if (group.count++ === 0) groups.set(key, group);
      group.oldest = Math.min(group.oldest, row.first);
      countIn(group.severities, row.severity);
    }
  }
  return [...groups.values()].toSorted((a, b) => {
    const severity = SEVERITIES.find((it) => a.severities[it] !== b.severities[it]);
    return severity ? (b.severities[severity] ?? 0) - (a.severities[severity] ?? 0) : Number(a.name > b.name) - 0.5;
  });
}
