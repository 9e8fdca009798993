// The report's behaviour. Findings reach the page through textContent only, and one page of rows at a time.

/**
 * @typedef {{ name: string, scan_type: string, state: string, children: ScanNode[] }} ScanNode
 * @typedef {{ title: string, subtitle: string, scans: ScanNode[], caveats: string[], diff: boolean }} About
 * @typedef {"severity" | "category" | "scan" | "change"} Facet
 * @typedef {Record<Facet | "title" | "rule" | "dependency" | "place", string>} Cells
 * @typedef {Cells & { fix: string | null, finding: object, text?: string }} Row
 */

const SEVERITIES = ["CRITICAL", "HIGH", "MEDIUM", "LOW", "INFORMATIONAL"];
// Gaps, and excepted and suppressed findings, are listed, but are no part of the chart's total.
const CHARTED = ["UNKNOWN", ...SEVERITIES];
const ORDER = ["INCOMPLETE", ...CHARTED, "EXCEPTED", "SUPPRESSED"];
const PAGE_SIZE = 100;
const CHARTED_CATEGORIES = 6;
const LISTED_CATEGORIES = 500;
const FIRST_DETAILS = { name: null, description: null, fix: null, mitigation: null, location: null, attributes: null };
const INVISIBLE = /\p{Bidi_Control}|[^\P{Cc}\t\n\r]/gu;

const byId = (/** @type {string} */ id) => /** @type {HTMLInputElement} */ (document.getElementById(id));
const parse = (/** @type {Element} */ block) => JSON.parse(block.textContent ?? "");
const number = (/** @type {number} */ count) => count.toLocaleString("en");
const capitalised = (/** @type {string} */ word) => word[0] + word.slice(1).toLowerCase();
const visible = (/** @type {string} */ text) =>
  text.replace(INVISIBLE, (character) => `\\u{${character.charCodeAt(0).toString(16)}}`);

/** @type {About} */
const about = parse(byId("about"));
/** @type {Row[]} */
const rows = [...document.querySelectorAll("script.findings")].flatMap(parse);
rows.sort((a, b) => ORDER.indexOf(a.severity) - ORDER.indexOf(b.severity));

/** @type {Record<Facet, string>} */
const chosen = { severity: "", category: "", scan: "", change: "" };
const FACETS = /** @type {Facet[]} */ (Object.keys(chosen));
let shown = rows;
let page = 0;

/** @param {string} tag @param {string} className @param {(Node | string)[]} children */
function element(tag, className, ...children) {
  const node = document.createElement(tag);
  node.className = className;
  for (const child of children) node.append(typeof child === "string" ? visible(child) : child);
  return node;
}

/** @param {string} className @param {string} tone @param {string} text */
function toned(className, tone, text) {
  const node = element("span", className, text);
  node.dataset.tone = tone;
  return node;
}

/** The values of a row, without its keys. @param {unknown} value @returns {string} */
function searchable(value) {
  return typeof value === "object" ? Object.values(value ?? {}).map(searchable).join("\n") : String(value);
}

/** Every filter but `except`, so that a chart still shows its other choices.
 * @param {Row} row @param {Facet} [except] */
function passes(row, except) {
  if (row.change === "fixed" && !chosen.change && except !== "change") return false;
  return FACETS.every((facet) => facet === except || !chosen[facet] || row[facet] === chosen[facet]);
}

/** Counts by value, largest first. @param {Row[]} candidates @param {Facet} facet */
function tally(candidates, facet) {
  /** @type {Map<string, number>} */
  const counts = new Map();
  for (const row of candidates) {
    if (passes(row, facet)) counts.set(row[facet], (counts.get(row[facet]) ?? 0) + 1);
  }
  return new Map([...counts].toSorted((a, b) => b[1] - a[1]));
}

/** A button that turns one filter on and off.
 * @param {Facet} facet @param {string} value @param {number} count @param {Node[]} parts */
function choice(facet, value, count, ...parts) {
  const button = element("button", "", ...parts, element("span", "count", number(count)));
  button.id = `${facet}:${value}`;
  button.title = visible(value);
  button.ariaPressed = String(chosen[facet] === value);
  button.addEventListener("click", () => {
    choose(facet, chosen[facet] === value ? "" : value);
    document.getElementById(button.id)?.focus();
  });
  return button;
}

/** @param {Facet} facet @param {string} value */
function choose(facet, value) {
  chosen[facet] = value;
  refresh();
}

/** @param {Map<string, number>} counts */
function drawSeverities(counts) {
  const total = CHARTED.reduce((sum, severity) => sum + (counts.get(severity) ?? 0), 0);
  let before = 0;
  const slices = CHARTED.map((severity) => {
    before += counts.get(severity) ?? 0;
    return `var(--${severity}) 0 ${before / (total || 1)}turn`;
  });
  byId("donut").style.background = `conic-gradient(${slices.join()}, var(--line) 0)`;
  byId("total").textContent = number(total);
  const isListed = (/** @type {string} */ severity) => SEVERITIES.includes(severity) || counts.has(severity);
  const legend = ORDER.filter(isListed).map((severity) => {
    const label = element("span", "label", capitalised(severity));
    return choice("severity", severity, counts.get(severity) ?? 0, toned("dot", severity, ""), label);
  });
  byId("severities").replaceChildren(...legend);
}

/** @param {Map<string, number>} counts */
function drawCategories(counts) {
  const top = [...counts].slice(0, CHARTED_CATEGORIES);
  const bars = top.map(([category, count]) => {
    const bar = element("span", "bar");
    bar.style.setProperty("--share", `${(100 * count) / top[0][1]}%`);
    return choice("category", category, count, element("span", "label", category), bar);
  });
  byId("categories").replaceChildren(...bars);
  const listed = new Set(["", chosen.category, ...[...counts.keys()].slice(0, LISTED_CATEGORIES)]);
  const options = [...listed].toSorted().map((name) => new Option(visible(name) || "All categories", name));
  byId("category").replaceChildren(...options);
  byId("category").value = chosen.category;
}

/** @param {Map<string, number>} counts */
function drawChanges(counts) {
  const options = ["new", "fixed", "unchecked", "unchanged"].map(
    (change) => new Option(`${number(counts.get(change) ?? 0)} ${change}`, change),
  );
  byId("change").replaceChildren(new Option("All but fixed", ""), ...options);
  byId("change").value = chosen.change;
}

/** @param {ScanNode[]} scans @param {Map<string, number>} counts @returns {HTMLElement} */
function tree(scans, counts) {
  const list = element("ul", "");
  for (const { name, scan_type, state, children } of scans) {
    const label = element("span", "label", name, " ", element("small", "muted", scan_type));
    const button = choice("scan", name, counts.get(name) ?? 0, label, toned("badge", state, state));
    list.append(element("li", "", button, tree(children, counts)));
  }
  return list;
}

/** Any JSON value, as nested definition lists. @param {unknown} value @returns {HTMLElement} */
function describe(value) {
  if (typeof value !== "object" || value === null) {
    const text = String(value);
    if (!/^https?:\/\/[!-~]+$/.test(text)) return element("div", "", text);
    const link = Object.assign(element("a", "", text), { href: text, rel: "noreferrer", target: "_blank" });
    return element("div", "", link);
  }
  const list = element(Array.isArray(value) ? "div" : "dl", "");
  for (const [key, item] of Object.entries(value)) {
    if (Array.isArray(value)) list.append(describe(item));
    else if (item !== null) list.append(element("dt", "", key), element("dd", "", describe(item)));
  }
  return list;
}

/** @param {Row} row */
function drawRow({ severity, change, title, rule, dependency, place, fix, finding }) {
  const changed = change && change !== "unchanged" ? [toned("badge", change, change)] : [];
  const summary = element(
    "summary",
    "row",
    element("span", "", toned("badge", severity, capitalised(severity))),
    element("span", "name", ...changed, title),
    element("span", "muted rule", rule),
    element("span", "muted package", dependency),
    element("span", "muted location", place),
  );
  const details = element("details", "", summary);
  const open = () => details.append(describe({ ...FIRST_DETAILS, fix, ...finding }));
  summary.addEventListener("click", open, { once: true });
  return details;
}

/** @param {number} wanted */
function turnTo(wanted) {
  page = wanted;
  const [first, end] = [page * PAGE_SIZE, Math.min(shown.length, (page + 1) * PAGE_SIZE)];
  byId("findings").replaceChildren(...shown.slice(first, end).map(drawRow));
  const none = about.caveats.length ? "Nothing to list, but the results are not complete." : "No findings.";
  const nothing = rows.length ? "No finding matches." : none;
  byId("status").textContent = end ? `${number(first + 1)}–${number(end)} of ${number(shown.length)}` : nothing;
  byId("previous").disabled = page === 0;
  byId("next").disabled = end === shown.length;
}

function refresh() {
  const words = byId("search").value.toLowerCase().split(/\s+/).filter(Boolean);
  const found = rows.filter((row) =>
    words.every((word) => (row.text ??= searchable(row).toLowerCase()).includes(word)),
  );
  shown = found.filter((row) => passes(row));
  drawSeverities(tally(found, "severity"));
  drawCategories(tally(found, "category"));
  if (about.diff) drawChanges(tally(found, "change"));
  byId("tree").replaceChildren(tree(about.scans, tally(found, "scan")));
  turnTo(0);
}

document.title = byId("title").textContent = visible(about.title);
byId("subtitle").textContent = visible(about.subtitle);
byId("warning").textContent = about.caveats.map((caveat) => `Incomplete: ${visible(caveat)}`).join("\n");
byId("warning").hidden = about.caveats.length === 0;
byId("cascade").hidden = about.scans.length === 0;
byId("change").hidden = !about.diff;
byId("search").addEventListener("input", refresh);
byId("category").addEventListener("change", () => choose("category", byId("category").value));
byId("change").addEventListener("change", () => choose("change", byId("change").value));
for (const [id, step] of Object.entries({ previous: -1, next: 1 })) {
  byId(id).addEventListener("click", () => {
    turnTo(page + step);
    byId("search").scrollIntoView({ block: "nearest" });
  });
}
byId("reset").addEventListener("click", () => {
  byId("search").value = "";
  for (const facet of FACETS) chosen[facet] = "";
  refresh();
});
refresh();
