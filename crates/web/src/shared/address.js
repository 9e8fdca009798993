// What the reader has chosen lives in the address, as in #/findings?severity=HIGH. So a reload, Back and a shared
// link all keep it.

import { redraw } from "./dom.js";

/** A `null` takes that choice away. @typedef {Record<string, string | null>} Changes */

export const currentScreen = () => /^#\/([^?]*)/.exec(location.hash)?.[1] ?? "";

export const choices = () => new URLSearchParams(/\?(.*)/.exec(location.hash)?.[1]);

/** @param {string} name */
export const chosen = (name) => choices().get(name) ?? "";

/** @param {string} screen @param {URLSearchParams} query @param {Changes} changes */
function address(screen, query, changes) {
  for (const [name, value] of Object.entries(changes)) {
    if (value === null) query.delete(name);
    else query.set(name, value);
  }
  return `#/${screen}${query.size ? "?" : ""}${query}`;
}

/** This screen with some choices changed. @param {Changes} changes */
export const amended = (changes) => address(currentScreen(), choices(), changes);

/** The same, back on the first page. @param {Changes} changes */
export const filtered = (changes) => amended({ page: null, ...changes });

/** A screen with only these choices, and the namespace. @param {string} screen @param {Changes} [changes] */
export const linkTo = (screen, changes) =>
  address(screen, new URLSearchParams(), { namespace: choices().get("namespace"), ...changes });

/** The page is drawn anew before this returns. @param {string} link @param {boolean} [replaces] */
export function go(link, replaces = false) {
  history[replaces ? "replaceState" : "pushState"](null, "", link);
  redraw();
}
