// The pieces that every screen is made of.

import { amended, chosen, filtered, go } from "./address.js";
import { focusOn, h, redraw } from "./dom.js";
import { SEVERITIES } from "./rows.js";
import { capitalised, number } from "./text.js";

/** @import { Child, View } from "./dom.js" */
/** @import { Counts } from "./rows.js" */

const PAGE_SIZE = 50;
// A browser takes minutes to lay out many more.
const PRINTED_ROWS = 10_000;
const LISTED_DOUBTS = 3;
let isPrinting = false;

for (const event of ["beforeprint", "afterprint"]) {
  addEventListener(event, () => {
    isPrinting = event === "beforeprint";
    redraw();
  });
}

export const brand = () => h("span.brand", {}, h("span.mark"), "scanmill");

/** @param {string} tone @param {string} [text] */
export const badge = (tone, text = capitalised(tone)) => h("span.badge", { "data-tone": tone }, text);

/** @param {string} title @param {(Child | Child[])[]} children */
export const card = (title, ...children) => h("section.card", {}, h("h2", {}, title), ...children);

/** @param {string} text */
export const nothing = (text) => h("p.empty", {}, text);

/** @param {string} tone @param {string} label @param {number} count @param {string} href @param {boolean} [isOn] */
export const tile = (tone, label, count, href, isOn) =>
  h(
    count ? "a.tile" : "a.tile.zero",
    { key: tone, href, "data-tone": tone, "aria-current": isOn && "true" },
    h("span.label", {}, label),
    h("b.count", {}, number(count)),
  );

/** A bar with a stretch for each severity. @param {Counts} severities @param {number} scale The count of a full bar. */
export function severityBar(severities, scale) {
  const present = SEVERITIES.filter((severity) => severities[severity]);
  const title = present.map((severity) => `${number(severities[severity])} ${severity.toLowerCase()}`).join(", ");
  const stretch = (/** @type {string} */ severity) =>
    h("span", { "data-tone": severity, style: { "--share": severities[severity] / scale } });
  return h("span.bar", { role: "img", title, "aria-label": title }, present.map(stretch));
}

/** @param {Child[]} items */
const bullets = (items) => h("ul", {}, items.map((item) => h("li", {}, item)));

/** Why findings may be missing. @param {Child[]} reasons */
export function doubtNotice(reasons) {
  const more = reasons.slice(LISTED_DOUBTS);
  return (
    reasons.length > 0 &&
    h(
      "section.notice",
      { id: "doubts", "data-tone": "gap" },
      h("b", {}, "The results are incomplete, so findings may be missing."),
      bullets(reasons.slice(0, LISTED_DOUBTS)),
      more.length > 0 &&
        h("details", { open: isPrinting }, h("summary", {}, `${number(more.length)} more`), bullets(more.slice(0, 200))),
    )
  );
}

/** Back skips over the letters of one search. @param {{ target: HTMLInputElement }} event */
const searchFor = ({ target }) => go(filtered({ q: target.value || null }), chosen("q") !== "" && target.value !== "");

/** @param {string} label */
export const searchBox = (label) =>
  h("input", { id: "search", type: "search", placeholder: label, "aria-label": label, value: chosen("q"), oninput: searchFor });

/** @param {string} name The choice that it sets. @param {string} label @param {string[][]} options Values and texts. */
export function menu(name, label, options) {
  const onchange = (/** @type {{ target: HTMLSelectElement }} */ { target }) =>
    go(filtered({ [name]: target.value || null }));
  const items = options.map(([value, text]) => h("option", { key: value, value }, text));
  return h("select", { id: name, "aria-label": label, value: chosen(name), onchange }, items);
}

/** A row that leads where its link does. @param {string} href @param {Child[]} cells */
export function linkedRow(href, ...cells) {
  const onclick = (/** @type {{ target: Element, currentTarget: Element }} */ { target, currentTarget }) => {
    if (target.closest("a") || getSelection()?.toString()) return;
    currentTarget.querySelector("a")?.focus();
    go(href);
  };
  return h("tr.linked", { key: href, onclick }, cells);
}

/** A table that shows one page of its items.
 * @template Item @param {string} id Of the table, and of its page in the address.
 * @param {string} kind @param {Child[]} headings @param {Item[]} items @param {(item: Item) => View} row */
export function pagedTable(id, kind, headings, items, row) {
  const size = isPrinting ? PRINTED_ROWS : PAGE_SIZE;
  const pages = Math.ceil(items.length / size);
  const page = isPrinting ? 1 : Math.max(1, Math.min(pages, Math.floor(Number(chosen(id))) || 1));
  const [first, end] = [(page - 1) * size, Math.min(items.length, page * size)];
  const turn = (/** @type {string} */ label, /** @type {number} */ to) => {
    const onclick = () => {
      go(amended({ [id]: String(to) }));
      focusOn(id);
    };
    return pages > 1 && h("button", { id: `${id}-${label.toLowerCase()}`, disabled: to < 1 || to > pages, onclick }, label);
  };
  return [
    h(
      `table.${kind}`,
      { id, tabindex: -1 },
      h("thead", {}, h("tr", {}, headings.map((text) => text && h("th", { scope: "col" }, text)))),
      h("tbody", {}, items.slice(first, end).map(row)),
    ),
    h(
      "footer",
      {},
      h("span.muted", { id: `${id}-status`, role: "status" }, `${number(first + 1)}–${number(end)} of ${number(items.length)}`),
      turn("Previous", page - 1),
      turn("Next", page + 1),
    ),
  ];
}

/** A panel over the screen, which is open while the address has the choice `name`.
 * @param {string} name @param {() => Child[]} content */
export function drawer(name, content) {
  const [isOpen, close] = [chosen(name) !== "", () => go(amended({ [name]: null }))];
  const drawn = (/** @type {HTMLDialogElement} */ dialog) => {
    if (isOpen && !dialog.open) dialog.showModal();
    // A button that has done its job may be gone.
    if (isOpen && !dialog.contains(document.activeElement)) dialog.querySelector("button")?.focus();
    if (isOpen || !dialog.open) return;
    dialog.close();
    // The row that opened it may be gone.
    if (!document.activeElement?.closest("main") || dialog.contains(document.activeElement)) focusOn("screen");
  };
  const onclose = (/** @type {{ target: HTMLDialogElement }} */ { target }) => chosen(name) && !target.open && close();
  const oncancel = (/** @type {Event} */ event) => {
    event.preventDefault();
    close();
  };
  const onclick = (/** @type {Event} */ event) => {
    if (event.target === event.currentTarget) close();
  };
  const button = h("button.close", { "aria-label": "Close", onclick: close }, "×");
  return h(
    "dialog",
    { key: name, "aria-labelledby": "subject", drawn, onclose, oncancel, onclick },
    isOpen && h("div.panel", { key: chosen(name) }, button, content()),
  );
}

/** Leaves out those without a value. @param {[string, Child | Child[]][]} facts */
export const factList = (facts) =>
  h("dl", {}, facts.flatMap(([name, value]) => (value ? [h("dt", {}, name), h("dd", {}, value)] : [])));
