// The Scans screen: what waits, runs and has failed, with the queues and the runners.

import { amended, chosen, filtered } from "../shared/address.js";
import { h } from "../shared/dom.js";
import { card, drawer, nothing, pagedTable, searchBox, tile } from "../shared/parts.js";
import { remembering } from "../shared/rows.js";
import { age, ago, capitalised, counted, matcher, number, shortened } from "../shared/text.js";
import { flattened, phaseOf, scanRow } from "../shared/tree.js";
import { isInNamespace, live } from "./live.js";
import { keyOf, openedScan } from "./scan.js";

/** @import { ScanNode, Twig } from "../shared/tree.js" */
/** @import { Runner } from "./live.js" */

const SHOWN_PHASES = ["waiting", "running", "failed", "incomplete", "done"];

const newestFirst = remembering((/** @type {ScanNode[]} */ scans) =>
  flattened(scans.toSorted((a, b) => (b.created ?? 0) - (a.created ?? 0))),
);

export function scansScreen() {
  const all = live.work ? newestFirst(live.work.scans) : [];
  const opened = drawer("opened", () => openedScan(all.find(({ scan }) => keyOf(scan) === chosen("opened"))?.scan));
  if (!live.work) return [nothing("Loading…"), opened];

  const twigs = all.filter(({ scan }) => isInNamespace(scan));
  const byPhase = Map.groupBy(twigs.map(({ scan }) => scan), phaseOf);
  const phaseTile = (/** @type {string} */ phase) => {
    const isOn = chosen("phase") === phase;
    return tile(phase, capitalised(phase), byPhase.get(phase)?.length ?? 0, filtered({ phase: isOn ? null : phase }), isOn);
  };
  return [
    h("div.tiles", { id: "phases" }, SHOWN_PHASES.map(phaseTile)),
    h("div.cards", {}, card("Queues", queues(byPhase.get("waiting") ?? [])), card("Runners", runners(byPhase.get("running") ?? []))),
    h("section.card.flush", {}, h("div.toolbar", { role: "search" }, searchBox("Search Scans")), scanTable(twigs)),
    opened,
  ];
}

/** @param {Twig[]} twigs */
function scanTable(twigs) {
  const [phase, isFound] = [chosen("phase"), matcher(chosen("q"))];
  const isWanted = (/** @type {Twig} */ { scan }) =>
    (!phase || phaseOf(scan) === phase) && isFound(`${keyOf(scan)} ${scan.scan_type} ${scan.detail ?? ""}`.toLowerCase());
  // A follow-up would seem to belong to whichever Scan was left above it.
  const listed = phase || chosen("q") ? twigs.filter(isWanted).map(({ scan }) => ({ scan, depth: 0 })) : twigs;
  if (!listed.length) return [nothing(twigs.length ? "No Scan matches these filters." : "There are no Scans.")];
  return pagedTable("page", "scans", ["State", "Scan", "Detail", "Age"], listed, (twig) =>
    scanRow(
      twig,
      amended({ opened: keyOf(twig.scan) }),
      h("td.where", {}, shortened(twig.scan.detail ?? "")),
      h("td.age", {}, age(twig.scan.created ?? 0)),
    ),
  );
}

/** @param {string} name @param {string} about @param {string} figure */
const entry = (name, about, figure) =>
  h("li", { key: name }, h("span.name", {}, name, h("small", {}, about)), h("b.count", {}, figure));

/** One for each thing that Scans wait for. @param {ScanNode[]} waiting */
function queues(waiting) {
  const lines = [...Map.groupBy(waiting, (scan) => scan.detail ?? "not yet taken up")]
    .toSorted((a, b) => b[1].length - a[1].length)
    .slice(0, 20)
    .map(([reason, scans]) => {
      const since = scans.reduce((first, scan) => Math.min(first, scan.created ?? first), Date.now());
      return entry(shortened(reason), `The first came ${ago(since)}`, counted(scans.length, "Scan"));
    });
  return lines.length ? h("ul.items.scrolling", { id: "queues", tabindex: 0 }, lines) : nothing("No Scan is waiting.");
}

/** @param {ScanNode[]} running */
function runners(running) {
  if (live.work?.noRunners) return nothing(`Runners cannot be read: ${live.work.noRunners}`);
  const busy = new Set(running.map((scan) => `${scan.namespace}/${scan.runner}`));
  const stateOf = (/** @type {Runner} */ runner) =>
    busy.has(`${runner.namespace}/${runner.name}`) ? "busy" : runner.isReady ? "idle" : "starting";
  const crews = Map.groupBy(live.work?.runners.filter(isInNamespace) ?? [], (it) => `${it.namespace} · ${it.scan_type}`);
  const lines = [...crews].map(([name, crew]) => {
    const states = [...Map.groupBy(crew, stateOf)].map(([state, some]) => `${number(some.length)} ${state}`);
    return entry(name, states.toSorted().join(", "), counted(crew.length, "runner"));
  });
  return lines.length ? h("ul.items.scrolling", { id: "runners", tabindex: 0 }, lines) : nothing("No runner is up.");
}
