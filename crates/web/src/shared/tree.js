// Scans in a table, each under the one that started it.

import { h } from "./dom.js";
import { badge, linkedRow } from "./parts.js";
import { shortened } from "./text.js";

/** @import { Child } from "./dom.js" */

/**
 * The report knows only the outline and the namespace.
 * @typedef {{ name: string, scan_type: string, state: string, children: ScanNode[] }} ScanOutline
 * @typedef {{ namespace: string, isIncomplete: boolean, detail: string, created: number, runner: string }} ScanFacts
 * @typedef {ScanOutline & Partial<ScanFacts>} ScanNode
 * @typedef {{ scan: ScanNode, depth: number }} Twig
 */

/** @type {Record<string, string>} */
const PHASES = { Init: "waiting", Done: "done", Errored: "failed" };

/** @param {ScanNode} scan */
export const phaseOf = (scan) => (scan.isIncomplete ? "incomplete" : (PHASES[scan.state] ?? "running"));

/** @param {ScanNode} scan */
export const stateBadge = (scan) => badge(phaseOf(scan), phaseOf(scan) === "running" ? scan.state : undefined);

/** @param {ScanNode[]} scans @returns {Twig[]} */
export const flattened = (scans, depth = 0) =>
  scans.flatMap((scan) => [{ scan, depth }].concat(flattened(scan.children, depth + 1)));

/** @param {Twig} twig @param {string} href @param {Child[]} more */
export const scanRow = ({ scan, depth }, href, ...more) =>
  linkedRow(
    href,
    h("td.marks", {}, stateBadge(scan)),
    h(
      depth ? "td.name.child" : "td.name",
      { style: { "--depth": depth } },
      h("a", { href }, shortened(scan.name)),
      h("small", {}, [scan.namespace, scan.scan_type].filter(Boolean).join(" · ")),
    ),
    ...more,
  );
