// What the dashboard knows of the cluster, and the loops that keep it up to date.

import { chosen, currentScreen } from "../shared/address.js";
import { redraw } from "../shared/dom.js";
import { countIn, worstFirst } from "../shared/rows.js";
import { ask, causeOf, request } from "./api.js";

/** @import { Counts, Row } from "../shared/rows.js" */
/** @import { ScanNode } from "../shared/tree.js" */

/**
 * The server's `findings.rs` and `scans.rs` write these.
 * @typedef {{ id: string, version: string, namespace: string, targets: string[], scan: string?, doubt: string? }} Source
 * @typedef {{ discovered: number, scanned: number, halted?: string, notScanned?: Record<string, number> }} Tally
 * @typedef {Tally & { namespace: string, policy: string, gaps?: { target: string, reason: string }[] }} Coverage
 * @typedef {Record<"context" | "namespace" | "trouble" | "warning" | "noCoverage", string?>} Remarks
 * @typedef {Remarks & { isListed: boolean, doubts: string[], sources: Source[], coverage: Coverage[] }} State
 * @typedef {{ namespace: string, name: string, scan_type: string, isReady: boolean }} Runner
 * @typedef {{ scans: ScanNode[], runners: Runner[], noRunners: string? }} Work
 * @typedef {{ version: string, rows: Row[], lost: string[], at: number }} Loaded
 */

// In milliseconds.
const POLL = 1500;
const RETRY_LOST = 10_000;
const REDRAW_WHILE_LOADING = 400;
const SOURCES_IN_A_REQUEST = 40;
const REQUESTS_AT_ONCE = 2;

export const live = {
  /** @type {State?} */
  state: null,
  /** @type {Work?} */
  work: null,
  /** Why our own server gives no state, or no findings. */
  failures: { state: "", rows: "" },
  /** By source. @type {Map<string, Loaded>} */
  loaded: new Map(),
  /** Those of all sources. @type {Row[]} */
  rows: [],
};

/** How many sources have not been loaded at all. */
export const awaited = () => live.state?.sources.filter(({ id }) => !live.loaded.has(id)).length ?? 0;

export const isLoading = () => !live.state?.isListed || awaited() > 0;

/** @param {{ namespace?: string }} item */
export const isInNamespace = (item) => !chosen("namespace") || item.namespace === chosen("namespace");

/** @type {Record<string, string>} */
const lastAnswers = {};

/** Gives the old value if the answer is the same, so that nothing is worked out again.
 * @template Value @param {string} path @param {Value?} old @returns {Promise<Value>} */
async function poll(path, old) {
  const text = await request(path);
  const isSame = text === lastAnswers[path];
  lastAnswers[path] = text;
  return old && isSame ? old : JSON.parse(text);
}

function gatherRows() {
  live.rows = worstFirst(live.state?.sources.flatMap(({ id }) => live.loaded.get(id)?.rows ?? []) ?? []);
  redraw();
}

/** @param {Source[]} sources */
async function load(sources) {
  /** @type {{ id: string, rows: Row[], lost: string[] }[]} */
  const answers = await ask("findings", { sources: sources.map(({ id }) => id) });
  for (const { id, version, namespace, targets } of sources) {
    const answer = answers.find((it) => it.id === id);
    if (!answer) continue;
    /** @type {Counts} */
    const copies = {};
    for (const row of answer.rows) {
      // A finding that came back is listed as fixed too, and a report may have the same one twice.
      const name = `${id}/${row.fingerprint}${row.fixed ? `/${row.fixed}` : ""}`;
      const copy = copies[name] ?? 0;
      countIn(copies, name);
      Object.assign(row, { source: id, namespace, targets, copy, key: copy ? `${name}+${copy}` : name });
    }
    // What was known of it is better than nothing, and the notice says that it may be out of date.
    const rows = answer.lost.length && !answer.rows.length ? (live.loaded.get(id)?.rows ?? []) : answer.rows;
    live.loaded.set(id, { version, rows, lost: answer.lost, at: Date.now() });
  }
}

/** @param {Source} source */
function isDue({ id, version }) {
  const loaded = live.loaded.get(id);
  return loaded?.version !== version || (loaded.lost.length > 0 && Date.now() - loaded.at > RETRY_LOST);
}

async function refreshState() {
  const before = live.state;
  live.state = await poll("state", before);
  if (live.state !== before) refreshRowsNow();
}

/** A loop of its own, so that a slow store holds up no news of the cluster. */
async function refreshRows() {
  const { state } = live;
  if (!state) return;
  const due = state.trouble ? [] : state.sources.filter(isDue);
  const listed = new Set(state.sources.map(({ id }) => id));
  const gone = [...live.loaded.keys()].filter((id) => !listed.has(id));
  const isChanged = due.length + gone.length > 0;
  for (const id of gone) live.loaded.delete(id);
  let drawnAt = Date.now();
  /** @returns {Promise<void>} */
  const loadTheRest = async () => {
    if (!due.length || live.state?.trouble) return;
    await load(due.splice(0, SOURCES_IN_A_REQUEST));
    if (Date.now() - drawnAt > REDRAW_WHILE_LOADING) {
      gatherRows();
      drawnAt = Date.now();
    }
    await loadTheRest();
  };
  await Promise.all(Array.from({ length: REQUESTS_AT_ONCE }, loadTheRest)).finally(() => isChanged && gatherRows());
}

async function refreshScans() {
  if (currentScreen() === "scans" && live.state?.isListed) live.work = await poll("scans", live.work);
}

/** Repeats `refresh` while the page is in view. Gives a function that brings the next turn forward.
 * @param {() => Promise<void>} refresh @param {(failure: string) => void} [ended] */
export function repeating(refresh, ended) {
  let [timer, isRunning, isWanted] = [0, false, false];
  const turn = async () => {
    isWanted = isRunning;
    if (isRunning) return;
    clearTimeout(timer);
    isRunning = true;
    if (!document.hidden) {
      const failure = await refresh().then(() => "", causeOf);
      ended?.(failure);
      redraw();
    }
    isRunning = false;
    timer = setTimeout(turn, isWanted ? 0 : live.state?.isListed || live.failures.state ? POLL : POLL / 10);
  };
  timer = setTimeout(turn);
  document.addEventListener("visibilitychange", turn);
  return turn;
}

export const refreshStateNow = repeating(refreshState, (failure) => (live.failures.state = failure));
const refreshRowsNow = repeating(refreshRows, (failure) => (live.failures.rows = failure));
export const refreshScansNow = repeating(refreshScans);

/** What the reader asked for with a button: under way, or how it ended. It holds for one opened finding or Scan. */
export const action = { subject: "", isBusy: false, failure: "" };

/** @param {string} subject @param {() => Promise<void>} work */
export async function act(subject, work) {
  if (action.isBusy && action.subject === subject) return;
  Object.assign(action, { subject, isBusy: true, failure: "" });
  redraw();
  const failure = await work().then(() => "", causeOf);
  Object.assign(action, { subject, isBusy: false, failure });
  redraw();
}
