// The first screen: how much is open, where, since when, and how much is not scanned at all.

import { chosen, linkTo } from "../shared/address.js";
import { h } from "../shared/dom.js";
import { badgesOf } from "../shared/finding.js";
import { severityTiles } from "../shared/findings.js";
import { card, nothing, severityBar } from "../shared/parts.js";
import { countIn, grouped, remembering } from "../shared/rows.js";
import { DAY, age, counted, date, firstOf, number, shortened } from "../shared/text.js";
import { isInNamespace, isLoading, live } from "./live.js";

/** @import { Counts, Group, Row } from "../shared/rows.js" */
/** @import { Coverage } from "./live.js" */

const CHARTED_DAYS = 30;
const LISTED = { namespaces: 8, oldest: 5, gaps: 200 };

const survey = remembering((/** @type {Row[]} */ rows, /** @type {string} */ namespace, /** @type {number} */ today) => {
  const days = Array.from({ length: CHARTED_DAYS }, (_, index) => ({ day: today + 1 - CHARTED_DAYS + index, new: 0, fixed: 0 }));
  const dayOf = (/** @type {number} */ time) => days[Math.min(today, Math.floor(time / DAY)) - days[0].day];
  /** @type {{ open: Row[], oldest: Row[], severities: Counts }} */
  const { open, oldest, severities } = { open: [], oldest: [], severities: {} };
  for (const row of rows) {
    if ((namespace && row.namespace !== namespace) || row.standing === "gap" || row.standing === "suppressed") continue;
    if (dayOf(row.first)) dayOf(row.first).new++;
    if (dayOf(row.fixed)) dayOf(row.fixed).fixed++;
    if (row.standing !== "open") continue;
    open.push(row);
    countIn(severities, row.severity);
    if (row.first >= (oldest[LISTED.oldest - 1]?.first ?? Infinity)) continue;
    oldest.splice(oldest.findLastIndex((other) => other.first <= row.first) + 1, 0, row);
    oldest.splice(LISTED.oldest);
  }
  return { count: open.length, severities, days, oldest, namespaces: grouped(open, "namespace") };
});

/** @param {string} whenEmpty */
export function overview(whenEmpty) {
  const { count, severities, days, oldest, namespaces } = survey(live.rows, chosen("namespace"), Math.floor(Date.now() / DAY));
  const targets = live.state?.sources.filter(isInNamespace).length ?? 0;
  return [
    h("p.lead", { id: "total" }, `${counted(count, "open finding")} in ${number(targets)} series${isLoading() ? ", and more to load" : ""}`),
    severityTiles(severities, (severity) => linkTo("findings", { severity })),
    h(
      "div.cards",
      {},
      card(`New and fixed in the last ${CHARTED_DAYS} days`, trend(days)),
      card("Open by namespace", namespaces.length ? namespaceBars(namespaces) : nothing(whenEmpty)),
      card("Open the longest", oldest.length ? h("ul.items", { id: "oldest" }, oldest.map(oldFinding)) : nothing(whenEmpty)),
      card("Coverage", coverage(live.state?.coverage.filter(isInNamespace) ?? [])),
    ),
  ];
}

/** @param {{ day: number, new: number, fixed: number }[]} days */
function trend(days) {
  const highest = Math.max(1, ...days.flatMap((day) => [day.new, day.fixed]));
  const key = (/** @type {"new" | "fixed"} */ change, /** @type {string} */ href) =>
    h("a", { href, "data-tone": change }, h("span.dot"), `${number(days.reduce((sum, day) => sum + day[change], 0))} ${change}`);
  const column = (/** @type {(typeof days)[0]} */ day) => {
    const title = `${date(day.day * DAY)}: ${number(day.new)} new, ${number(day.fixed)} fixed`;
    const bar = (/** @type {"new" | "fixed"} */ change) =>
      h("span", { "data-tone": change, "data-is-empty": day[change] === 0, style: { "--share": day[change] / highest } });
    return h("div", { title, role: "img", "aria-label": title, "aria-hidden": day.new + day.fixed === 0 && "true" }, bar("new"), bar("fixed"));
  };
  return [
    h("p.legend", { id: "trend" }, key("new", linkTo("findings", { order: "newest" })), key("fixed", linkTo("findings", { tab: "fixed", order: "newest" }))),
    h("div.trend", {}, h("small.scale", {}, number(highest)), days.map(column)),
    h("p.axis", {}, h("small", {}, date(days[0].day * DAY)), h("small", {}, "today")),
  ];
}

/** @param {Group[]} groups */
function namespaceBars(groups) {
  const listed = groups.slice(0, LISTED.namespaces);
  const largest = Math.max(...listed.map((group) => group.count));
  const line = (/** @type {Group} */ { name, severities, count }) =>
    h("li", { key: name }, h("a", { href: linkTo("findings", { namespace: name }) }, name), severityBar(severities, largest), h("b.count", {}, number(count)));
  return [
    h("ul.bars", { id: "namespaces" }, listed.map(line)),
    groups.length > listed.length && h("p", {}, h("a", { href: linkTo("findings", { by: "namespace" }) }, `All ${number(groups.length)} namespaces`)),
  ];
}

/** @param {Row} row */
const oldFinding = (row) =>
  h(
    "li",
    { key: row.key },
    h("span.marks", {}, badgesOf(row)),
    h(
      "span.name",
      {},
      h("a", { href: linkTo("findings", { order: "oldest", finding: row.key }) }, shortened(row.title, 90)),
      h("small", {}, [row.rule, firstOf(row.targets)].filter(Boolean).join(" · ")),
    ),
    h("span.age", {}, age(row.first)),
  );

/** `NotReached` becomes `not reached`. @param {string} reason */
const inWords = (reason) => reason.replace(/(?<!^)[A-Z]/g, " $&").toLowerCase();

/** @param {Coverage[]} reports */
function coverage(reports) {
  if (live.state?.noCoverage) return [nothing(`Coverage cannot be read: ${live.state.noCoverage}`)];
  if (!reports.length) return [nothing("No discovery policy has a target here, so it is not known what goes unscanned.")];
  const sum = (/** @type {(report: Coverage) => number} */ of) => reports.reduce((total, report) => total + of(report), 0);
  const [scanned, discovered] = [sum((it) => it.scanned), sum((it) => it.discovered)];
  const reasons = [...new Set(reports.flatMap((report) => Object.keys(report.notScanned ?? {})))];
  const halted = new Set(reports.flatMap(({ policy, halted: why }) => (why ? [`The policy ${policy} is halted: ${inWords(why)}.`] : [])));
  const gaps = reports.flatMap((report) => report.gaps ?? []).slice(0, LISTED.gaps);
  return [
    h("p.figure", { id: "coverage" }, h("b", {}, `${number(scanned)} of ${number(discovered)}`), " discovered targets have a whole and fresh result"),
    h("span.bar.whole", {}, h("span", { "data-tone": "done", style: { "--share": scanned / (discovered || 1) } })),
    h("p.muted", {}, reasons.map((reason) => `${number(sum((it) => it.notScanned?.[reason] ?? 0))} ${inWords(reason)}`).join(", ")),
    halted.size > 0 && h("p.notice", { "data-tone": "gap" }, [...halted].join(" ")),
    gaps.length > 0 &&
      h("ul.items.scrolling", { tabindex: 0 }, gaps.map(({ target, reason }) => h("li", {}, h("span.name", {}, target), h("span.muted", {}, inWords(reason))))),
  ];
}
