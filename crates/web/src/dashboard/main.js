// The dashboard's frame: its three screens, and what it says of its connection and its progress.

import { choices, chosen, currentScreen, linkTo } from "../shared/address.js";
import { h, mount } from "../shared/dom.js";
import { findingList } from "../shared/findings.js";
import { brand, doubtNotice, drawer, menu } from "../shared/parts.js";
import { STANDING_TABS, standingTab } from "../shared/rows.js";
import { capitalised, number, shortened } from "../shared/text.js";
import { openedFinding } from "./accept.js";
import { awaited, isInNamespace, isLoading, live, refreshScansNow } from "./live.js";
import { overview } from "./overview.js";
import { scansScreen } from "./scans.js";

/** @import { Child } from "../shared/dom.js" */
/** @import { State } from "./live.js" */

const SCREENS = ["overview", "findings", "scans"];
const LIVE_TABS = [...STANDING_TABS, standingTab("fixed", "Fixed", "fixed finding")];
let lastScreen = "";

/** @param {State} state @returns {Child[]} */
function doubtsOf({ doubts, sources }) {
  const own = sources.filter(isInNamespace);
  const lost = own.flatMap(({ id }) => live.loaded.get(id)?.lost ?? []);
  const ofScans = own.flatMap(({ namespace, scan, doubt }) =>
    doubt ? h("a", { href: linkTo("scans", { opened: `${namespace}/${scan}` }) }, shortened(doubt, 300)) : [],
  );
  return [...doubts, ...lost, ...ofScans];
}

/** @param {State} state */
function namespaceMenu({ namespace, sources, coverage }) {
  // A link from somebody else may name another, which must be possible to take back.
  if (namespace && ["", namespace].includes(chosen("namespace"))) return h("span.chip", { title: "Namespace" }, namespace);
  const named = [...sources, ...coverage].map((item) => item.namespace);
  const names = [...new Set([...named, chosen("namespace")])].filter(Boolean).toSorted();
  return menu("namespace", "Namespace", [["", "All namespaces"], ...names.map((name) => [name, name])]);
}

function troubleNotice() {
  const ofCluster = live.state?.trouble && `The cluster cannot be read: ${live.state.trouble}. Trying again.`;
  const trouble = live.failures.state || ofCluster || live.failures.rows;
  const stale = live.state?.isListed && h("b", {}, "What you see may be out of date. ");
  return trouble && h("p.notice", { id: "trouble", role: "alert", "data-tone": "failed" }, stale, trouble);
}

function progress() {
  const total = live.state?.sources.length ?? 0;
  const done = total - awaited();
  const text = total ? `Loading findings: ${number(done)} of ${number(total)} series` : "Reading the cluster…";
  return h("label.progress", { id: "progress" }, text, h("progress", total ? { key: "known", max: total, value: done } : {}));
}

/** @param {string} screen @param {State} state @returns {Child[]} */
function content(screen, state) {
  if (screen === "scans") return scansScreen();
  const doubts = doubtsOf(state);
  const known = doubts.length ? "Nothing to list, but the results are incomplete." : "No open findings.";
  const unknown = isInNamespace({ namespace: state.namespace ?? chosen("namespace") })
    ? "Nothing has been scanned yet."
    : `This dashboard reads only the namespace ${state.namespace}.`;
  const whenEmpty = isLoading() ? "Loading…" : state.sources.some(isInNamespace) ? known : unknown;
  const notices = [doubtNotice(doubts), state.warning && h("p.notice", { "data-tone": "gap" }, `Warning: ${state.warning}`)];
  if (screen === "overview") return [...notices, ...overview(whenEmpty)];
  return [...notices, ...findingList({ rows: live.rows, tabs: LIVE_TABS, whenEmpty }), drawer("finding", openedFinding)];
}

mount(() => {
  const { state } = live;
  const screen = SCREENS.includes(currentScreen()) ? currentScreen() : SCREENS[0];
  const drawn = (/** @type {HTMLElement} */ main) => {
    if (screen === lastScreen) return;
    if (lastScreen && !choices().has("finding") && !choices().has("opened")) main.focus({ preventScroll: true });
    scrollTo(0, 0);
    lastScreen = screen;
    document.title = `${capitalised(screen)} · scanmill`;
    setTimeout(refreshScansNow);
  };
  const link = (/** @type {string} */ name) =>
    h("a", { id: `to-${name}`, href: linkTo(name), "aria-current": name === screen && "page" }, capitalised(name));
  return [
    h(
      "header",
      {},
      brand(),
      h("nav", { "aria-label": "Screens" }, SCREENS.map(link)),
      h("span.end", {}, state?.context && h("span.muted.context", { title: "Kube context" }, state.context), state && namespaceMenu(state)),
    ),
    h(
      "main",
      { key: screen, id: "screen", tabindex: -1, drawn },
      h("div.heading", {}, h("h1", {}, capitalised(screen)), isLoading() && !live.failures.state && progress()),
      troubleNotice(),
      state?.isListed && content(screen, state),
    ),
  ];
});
