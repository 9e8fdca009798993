// Requests to the `scanmill dashboard` process, with the key that its link brought.

import { amended, chosen } from "../shared/address.js";

const STORED_KEY = "scanmill-key";

/** Moves the key out of the address, which people share. Storage is for one port alone, unlike a cookie. */
function keepKey() {
  if (!chosen("key")) return;
  localStorage.setItem(STORED_KEY, chosen("key"));
  history.replaceState(null, "", amended({ key: null }));
}

keepKey();
addEventListener("hashchange", keepKey);

/** Gives the answer's text, or throws a sentence for the reader. @param {string} path @param {object} [body] */
export async function request(path, body) {
  const headers = { authorization: `Bearer ${localStorage.getItem(STORED_KEY)}`, "content-type": "application/json" };
  const options = body ? { headers, method: "POST", body: JSON.stringify(body) } : { headers };
  const response = await fetch(`/api/${path}`, options).catch(() => {
    throw new Error("The command scanmill dashboard is no longer running.");
  });
  if (response.status === 401) throw new Error("Open the link that scanmill dashboard printed.");
  if (!response.ok) throw new Error(await response.text());
  return response.text();
}

/** @param {string} path @param {object} [body] */
export const ask = async (path, body) => JSON.parse(await request(path, body));

/** @param {unknown} error */
export const causeOf = (error) => (error instanceof Error ? error.message : String(error));
