// Numbers, times and other systems' words, as a reader sees them.

export const DAY = 86_400_000;
const INVISIBLE = /\p{Bidi_Control}|[^\P{Cc}\t\n\r]/gu;
/** @type {[string, number][]} */
const UNITS = [["d", DAY], ["h", 3_600_000], ["m", 60_000]];

/** Spells out the characters that could hide text or turn it round. @param {string} text */
export const visible = (text) =>
  text.replace(INVISIBLE, (character) => `\\u{${character.charCodeAt(0).toString(16)}}`);

/** @param {number} count */
export const number = (count) => count.toLocaleString("en");

/** @param {number} count @param {string} noun */
export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;

/** @param {string} word */
export const capitalised = (word) => word.charAt(0).toUpperCase() + word.slice(1).toLowerCase();

/** @param {string} text @param {number} [length] */
export const shortened = (text, length = 200) => (text.length > length ? `${text.slice(0, length)}…` : text);

/** The date in UTC, as in 2030-01-31. @param {number} time */
export const date = (time) => new Date(time).toISOString().slice(0, 10);

/** @param {number} time */
export function age(time) {
  const span = Date.now() - time;
  const unit = UNITS.find(([, length]) => span >= length);
  return unit ? `${Math.floor(span / unit[1])}${unit[0]}` : "now";
}

/** @param {number} time */
export const ago = (time) => (age(time) === "now" ? "just now" : `${age(time)} ago`);

/** The first, and how many more there are. @param {string[]} names */
export const firstOf = (names) => (names.length > 1 ? `${names[0]} and ${names.length - 1} more` : (names[0] ?? ""));

/** Whether the text has each word of the search, in any letter case. @param {string} search */
export function matcher(search) {
  const words = search.toLowerCase().split(/\s+/).filter(Boolean);
  return (/** @type {string} */ lowerCase) => words.every((word) => lowerCase.includes(word));
}
