// An opened Scan: why it stands where it does, its scanner's output, and what can be done about it.

import { amended, chosen, go, linkTo } from "../shared/address.js";
import { h } from "../shared/dom.js";
import { factList, nothing } from "../shared/parts.js";
import { age } from "../shared/text.js";
import { phaseOf, stateBadge } from "../shared/tree.js";
import { actionFailure } from "./accept.js";
import { ask, causeOf } from "./api.js";
import { act, action, live, refreshScansNow, repeating } from "./live.js";

/** @import { View } from "../shared/dom.js" */
/** @import { ScanNode } from "../shared/tree.js" */

/**
 * As `scanmill explain -o json` prints it.
 * @typedef {{ kind: string, name: string, state: string, notes?: string[], events?: string[], parts?: Account[] }} Account
 */

// In milliseconds. Reading a story lists Jobs and Events, and downloads the log.
const STORY_LASTS = { running: 4000, ended: 30_000 };

/** @type {{ of: string, at: number, state?: string, account?: Account, log?: string[], noLog?: string? }} */
let story = { of: "", at: 0 };
/** @type {ScanNode | undefined} */
let openScan;

/** @param {ScanNode} scan */
export const keyOf = (scan) => `${scan.namespace}/${scan.name}`;
/** A Scan may be deleted and made again under its name. @param {ScanNode} scan */
const identityOf = (scan) => `${keyOf(scan)} ${scan.created}`;
/** @param {ScanNode} scan */
const hasEnded = (scan) => !["waiting", "running"].includes(phaseOf(scan));

const refreshStoryNow = repeating(async () => {
  const scan = openScan;
  if (!scan || keyOf(scan) !== chosen("opened")) return;
  const known = story.of === identityOf(scan) ? story : null;
  if (known?.state === scan.state && Date.now() - known.at < STORY_LASTS[hasEnded(scan) ? "ended" : "running"]) return;
  const told = await ask(`scans/${keyOf(scan)}`).catch((error) => ({ noLog: causeOf(error) }));
  story = { ...known, ...told, of: identityOf(scan), state: scan.state, at: Date.now() };
});

/** @param {Account} account @returns {View[]} */
function explanation({ notes = [], events = [], parts = [] }) {
  const part = (/** @type {Account} */ it) =>
    h("li", {}, h("b", {}, `${it.kind} ${it.name}`), `: ${it.state}`, h("ul", {}, explanation(it)));
  return [...notes.concat(events.map((event) => `Warning ${event}`)).map((line) => h("li", {}, line)), ...parts.map(part)];
}

/** @param {ScanNode} scan */
function buttons(scan) {
  const key = keyOf(scan);
  const rerun = async () => {
    const name = await ask(`scans/${key}/rerun`, {});
    await refreshScansNow();
    go(amended({ opened: keyOf({ ...scan, name }) }));
  };
  const cancel = async () => {
    await ask(`scans/${key}/cancel`, {});
    await refreshScansNow();
  };
  const isBusy = action.subject === key && action.isBusy;
  const button = (/** @type {string} */ id, /** @type {string} */ label, /** @type {() => Promise<void>} */ work) =>
    h("button", { key: id, id, "aria-disabled": isBusy && "true", onclick: () => act(key, work) }, label);
  const isGoingOn = (/** @type {ScanNode} */ it) => !hasEnded(it) || it.children.some(isGoingOn);
  const hasRows = live.rows.some((row) => row.scan === scan.name && row.namespace === scan.namespace);
  return h(
    "p.buttons",
    {},
    hasEnded(scan) && button("rerun", "Run again", rerun),
    isGoingOn(scan) && button("cancel", scan.children.length ? "Cancel, with its follow-ups" : "Cancel this Scan", cancel),
    hasRows && h("a.button", { href: linkTo("findings", { namespace: scan.namespace ?? null, scan: scan.name }) }, "Its findings"),
  );
}

/** @param {ScanNode | undefined} scan */
export function openedScan(scan) {
  const isOther = scan && (!openScan || identityOf(openScan) !== identityOf(scan));
  openScan = scan;
  if (!scan) return [nothing(live.work ? "There is no such Scan." : "Loading…")];
  if (isOther) setTimeout(refreshStoryNow);
  const { account, log, noLog } = story.of === identityOf(scan) ? story : {};
  const [lines, phase] = [account ? explanation(account) : [], phaseOf(scan)];
  const output = log?.length ? h("pre", { id: "log", tabindex: 0 }, log.join("\n")) : null;
  return [
    h("p.badges", {}, stateBadge(scan)),
    h("h2", { id: "subject" }, scan.name),
    scan.detail && h(["failed", "incomplete"].includes(phase) ? "p.notice" : "p.prose", { id: "detail", "data-tone": phase }, scan.detail),
    factList([
      ["Namespace", scan.namespace],
      ["Type", scan.scan_type],
      ["Age", age(scan.created ?? 0)],
      ["Runner", scan.runner],
    ]),
    buttons(scan),
    actionFailure(keyOf(scan)),
    lines.length > 0 && h("section", {}, h("h3", {}, "What the cluster says"), h("ul.account", {}, lines)),
    h("section", {}, h("h3", {}, "The end of the scanner's output"), output ?? h("p.muted", {}, noLog ?? (log ? "There is none." : "Loading…"))),
  ];
}
